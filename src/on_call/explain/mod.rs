//! `forecourt explain`: why is this model red, or why does this dealer have this rule?

mod model;
mod rule;

use crate::error::Result;
use crate::model::{Outcome, clean};
use crate::output::Printed;
use crate::steps::Session;

const EXAMPLES: &str = "\
Examples:
  forecourt explain --model RIDGE-TRAIL-2028
  forecourt explain --dealer 01007 --model RIDGE_TRAIL --code TOW";

/// The command's flags.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Options {
    /// A model_id; with --dealer, also a model key as the app has it, or a base_model_id
    #[arg(long)]
    model: String,
    /// The dealer's own code, or its dealer_id
    #[arg(long, requires = "code")]
    dealer: Option<String>,
    /// An option code, or an attribute's code
    #[arg(long, requires = "dealer")]
    code: Option<String>,
    /// The code's attribute type, if several types have that code
    #[arg(long = "type", requires = "code", value_name = "TYPE")]
    attribute_type: Option<String>,
}

/// Answers whichever of the two questions the flags ask.
pub async fn answer(session: &Session, options: &Options) -> Result<Printed> {
    let model = clean(&options.model);
    let Some((dealer, code)) = options.dealer.as_deref().zip(options.code.as_deref()) else {
        return session.print("explain", Outcome::success(model::answer(session, model).await?));
    };
    let attribute_type = options.attribute_type.as_deref().map(clean);
    let question = rule::Question { dealer: clean(dealer), model, attribute_type, code: clean(code) };
    session.print("explain", Outcome::success(rule::answer(session, question).await?))
}
