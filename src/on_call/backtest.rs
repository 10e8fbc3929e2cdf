//! `forecourt backtest`: were a day's rules right?

use chrono::Days;
use itertools::Itertools;
use serde::Serialize;

use crate::compute::dealer_rules::backtest::{self, Backtest};
use crate::error::{Error, Result};
use crate::model::{Asset, Day, parse_day, words};
use crate::output::Report;
use crate::output::terminal::{self, Page};
use crate::steps::{Session, dealer_rules};

const DEFAULT_DAYS: u64 = 30;

/// The command's flags.
#[derive(clap::Args)]
#[command(after_help = "--date is the day whose rules are scored, so it must have later days.")]
pub struct Options {
    /// The last day of inventory to score on [default: up to 30 days after --date]
    #[arg(long, value_name = "YYYY-MM-DD", value_parser = parse_day)]
    until: Option<Day>,
}

/// The scores, and the days that they were taken on.
#[derive(Serialize)]
pub struct Answer {
    until: Day,
    days_read: usize,
    #[serde(flatten)]
    scores: backtest::Outcome,
}

/// Infers the session's day, and scores it on the days after.
pub async fn answer(session: &Session, options: &Options) -> Result<Answer> {
    let (day, until) = (session.day, options.until.unwrap_or(session.day + Days::new(DEFAULT_DAYS)));
    if until <= day {
        return Err(Error::invalid(format!("--until, {until}, must be after the day whose rules are scored, {day}")));
    }
    let inventory = session.lake.table(&Asset::INVENTORY).await?;
    let days = session.lake.days(&Asset::INVENTORY).await?;
    let later = days.into_iter().filter(|&other| day < other && other <= until).collect_vec();
    let Some(&until) = later.last() else {
        return Err(Error::late(format!(
            "{inventory} has no rows after {day} to score its rules on; choose an earlier --date"
        )));
    };

    let inference = dealer_rules::infer(session).await?;
    let mut backtest = Backtest::new(&inference);
    for &day in &later {
        backtest.observe(session.lake.read(Backtest::selects(), day).await?, &session.warnings)?;
    }
    Ok(Answer { until, days_read: later.len(), scores: backtest.outcome()? })
}

impl Report for Answer {
    fn render(&self, page: &mut Page) {
        let (vehicles, days) = (words::count(self.scores.vehicles, "vehicle"), words::count(self.days_read, "day"));
        page.line(format!("Dealers took in {vehicles} in the {days} up to {}.", self.until));
        terminal::rules::backtest(page, &self.scores);
    }
}
