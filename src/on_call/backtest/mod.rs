//! `forecourt backtest`: were a day's rules right, and were its candidates enough?

mod candidates;
mod compare;
mod rules;

use chrono::Days;
use itertools::Itertools;

use crate::error::{Error, Result};
use crate::model::{Asset, Day, Outcome, parse_day};
use crate::output::Printed;
use crate::steps::Session;

const DEFAULT_DAYS: u64 = 30;

/// The command's flags.
#[derive(clap::Args)]
#[command(after_help = "--date is the day that is scored, so it must have later days.")]
pub struct Options {
    /// The last day of inventory to score on [default: up to 30 days after --date]
    #[arg(long, value_name = "YYYY-MM-DD", value_parser = parse_day)]
    until: Option<Day>,
    /// Score several values of a rules' setting side by side, with their churn, as in lookback_days=1,7,28
    #[arg(long, value_name = "SETTING=VALUE,...")]
    compare: Option<String>,
    /// Score the day's candidates instead: how many later arrivals were among them?
    #[arg(long, conflicts_with = "compare")]
    candidates: bool,
}

/// `with` opens the same market under one more assignment.
pub async fn answer(session: &Session, options: &Options, with: impl Fn(&str) -> Result<Session>) -> Result<Printed> {
    let later = later_days(session, options).await?;
    let title = "backtest";
    match &options.compare {
        Some(values) => session.print(title, Outcome::success(compare::answer(values, &later, with).await?)).await,
        None if options.candidates => {
            session.print(title, Outcome::success(candidates::answer(session, &later).await?)).await
        }
        None => session.print(title, Outcome::success(rules::answer(session, &later).await?)).await,
    }
}

/// There is at least one.
async fn later_days(session: &Session, options: &Options) -> Result<Vec<Day>> {
    let (day, until) = (session.day, options.until.unwrap_or(session.day + Days::new(DEFAULT_DAYS)));
    if until <= day {
        return Err(Error::invalid(format!("--until, {until}, must be after the day whose rules are scored, {day}")));
    }
    let inventory = session.lake.table(&Asset::INVENTORY).await?;
    let days = session.lake.days(&Asset::INVENTORY).await?;
    let later = days.into_iter().filter(|&other| day < other && other <= until).collect_vec();
    if later.is_empty() {
        return Err(Error::late(format!(
            "{inventory} has no rows after {day} to score its rules on; choose an earlier --date"
        )));
    }
    Ok(later)
}
