//! `forecourt backtest`.

use chrono::Days;
use itertools::Itertools;
use serde_json::json;

use super::outcome::merged;
use super::{Outcome, Session, dealer_rules};
use crate::compute::dealer_rules::backtest::Backtest;
use crate::error::{Error, Kind, Result};
use crate::model::{Asset, Day, parse_day, words};
use crate::output::terminal;

const DEFAULT_DAYS: u64 = 30;

#[derive(clap::Args)]
#[command(after_help = "--date is the day whose rules are scored, so it must have later days.")]
pub struct Args {
    /// The last day of inventory to score on [default: up to 30 days after --date]
    #[arg(long, value_name = "YYYY-MM-DD", value_parser = parse_day)]
    until: Option<Day>,
}

pub async fn run(session: &Session, args: &Args) -> Result<Outcome> {
    let (day, until) = (session.day, args.until.unwrap_or(session.day + Days::new(DEFAULT_DAYS)));
    if until <= day {
        return Err(Error::invalid(format!("--until, {until}, must be after the day whose rules are scored, {day}")));
    }
    let inventory = session.lake.table(&Asset::INVENTORY).await?;
    let later = session
        .lake
        .days(&Asset::INVENTORY)
        .await?
        .into_iter()
        .filter(|&other| day < other && other <= until)
        .collect_vec();
    let Some(&until) = later.last() else {
        return Err(Error::new(
            Kind::LateInput,
            format!("{inventory} has no rows after {day} to score its rules on; choose an earlier --date"),
        ));
    };

    let inference = dealer_rules::infer(session).await?;
    let mut backtest = Backtest::new(&inference);
    for &day in &later {
        backtest.observe(session.lake.read(Backtest::selects(), day).await?, &session.warnings)?;
    }
    let outcome = backtest.outcome()?;
    Outcome::of(
        session,
        "backtest",
        merged([json!({"until": until, "days_read": later.len()}), json!(outcome)]),
        |page| {
            page.line(format!(
                "Dealers took in {} in the {} up to {until}.",
                words::count(outcome.vehicles, "vehicle"),
                words::count(later.len(), "day")
            ));
            terminal::rules::backtest(page, &outcome);
        },
    )
}
