//! `forecourt explain`: why is this model red, what does this dealer have and why, and where do dealers overrule us?

mod dealer;
mod locks;
mod model;
mod rule;

use crate::error::{Error, Result};
use crate::model::{Directory, Outcome, clean};
use crate::output::{Printed, Report};
use crate::steps::Session;

const EXAMPLES: &str = "\
Examples:
  forecourt explain --model RIDGE_TRAIL-2028
  forecourt explain --dealer 01007
  forecourt explain --dealer 01007 --model RIDGE_TRAIL --code TOW
  forecourt explain --locks";

/// The command's flags.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
#[command(group = clap::ArgGroup::new("question").args(["model", "dealer", "locks"]).multiple(true).required(true))]
pub struct Options {
    /// A model as KEY-YEAR, or its model_id; with --dealer, also its key alone, or a base_model_id
    #[arg(long)]
    model: Option<String>,
    /// The dealer's own code, or its dealer_id; alone, it lists the dealer's rules, locks and recent changes
    #[arg(long)]
    dealer: Option<String>,
    /// An option code, or an attribute's code
    #[arg(long, requires_all = ["dealer", "model"])]
    code: Option<String>,
    /// The code's attribute type, if several types have that code
    #[arg(long = "type", requires = "code", value_name = "TYPE")]
    attribute_type: Option<String>,
    /// With --dealer, how far back to look for changes
    #[arg(long, default_value_t = 14, value_name = "N", value_parser = clap::value_parser!(u16).range(..=1000))]
    days: u16,
    /// Count the dealers' locks that agree with the rules, disagree, or have no rule
    #[arg(long, conflicts_with_all = ["model", "dealer"])]
    locks: bool,
}

/// Answers whichever question the flags ask.
pub async fn answer(session: &Session, options: &Options) -> Result<Printed> {
    let [model, dealer, code, attribute_type] =
        [&options.model, &options.dealer, &options.code, &options.attribute_type].map(|it| it.as_deref().map(clean));
    let (mut names, days) = (Directory::default(), options.days);
    if model.is_some() {
        names = session.lake.model_names(session.day).await;
    }
    match (model.map(|name| names.id(name)), dealer, code) {
        (None, None, _) => print(session, locks::answer(session).await?).await,
        (None, Some(dealer), _) => print(session, dealer::answer(session, dealer, days).await?).await,
        (Some(model), None, _) => print(session, model::answer(session, model, &names).await?).await,
        (Some(model), Some(dealer), Some(code)) => {
            let question = rule::Question { dealer, model, attribute_type, code, days };
            print(session, rule::answer(session, question).await?).await
        }
        (Some(_), Some(_), None) => Err(Error::invalid("add --code to explain one rule, or leave --model out")),
    }
}

async fn print(session: &Session, answer: impl Report) -> Result<Printed> {
    session.print("explain", Outcome::success(answer)).await
}
