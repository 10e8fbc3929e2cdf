//! `forecourt calibrate`: which coverage factor would the past have passed?

use chrono::Days;
use serde::Serialize;

use crate::compute::coverage::calibrate::{self, Advice, Sighting};
use crate::error::{Error, Kind, Result};
use crate::model::settings::Factor;
use crate::model::{Asset, Day, parse_day, words};
use crate::output::Report;
use crate::output::terminal::{self, Page};
use crate::steps::{Session, coverage_check};

const DEFAULT_DAYS: u64 = 30;

/// The command's flags.
#[derive(clap::Args)]
pub struct Options {
    /// The first day [default: 29 days before the last]
    #[arg(long, value_name = "YYYY-MM-DD", value_parser = parse_day)]
    from: Option<Day>,
    /// The last day [default: the partition]
    #[arg(long, value_name = "YYYY-MM-DD", value_parser = parse_day)]
    to: Option<Day>,
    /// The factors to try [default: the configured ones, and the next five whole numbers]
    #[arg(long, value_delimiter = ',', value_name = "FACTOR,...")]
    factors: Vec<Factor>,
}

/// The advice, and the days that it rests on.
#[derive(Serialize)]
pub struct Answer {
    markets: Vec<String>,
    from: Day,
    pub to: Day,
    days_read: usize,
    #[serde(flatten)]
    advice: Advice,
}

/// Surveys each market on every day of the range, which ends by default on `day`.
pub async fn answer(markets: &[Session], day: Day, options: &Options) -> Result<Answer> {
    let to = options.to.unwrap_or(day);
    let from = options.from.unwrap_or(to - Days::new(DEFAULT_DAYS - 1));
    if from > to {
        return Err(Error::invalid(format!("--from, {from}, is after --to, {to}; swap them")));
    }
    let mut days = Vec::new();
    for session in markets {
        days.extend(sightings_by_day(session, from, to).await?);
    }
    if days.is_empty() {
        return Err(Error::late(format!(
            "no day from {from} to {to} has all its inputs; choose others with --from and --to"
        )));
    }
    let markets = markets.iter().map(|session| session.settings.name()).collect();
    Ok(Answer { markets, from, to, days_read: days.len(), advice: calibrate::advise(&days.concat(), &options.factors) })
}

async fn sightings_by_day(session: &Session, from: Day, to: Day) -> Result<Vec<Vec<Sighting>>> {
    let (market, settings) = (session.settings.name(), session.settings.components.coverage()?);
    if settings.orderable_models_filter.is_none() {
        session.warnings.add(format!("{market}: orderable_models_filter is not set, so nothing is in scope"));
    }
    session.lake.table(&Asset::CANDIDATES).await?;
    let whole_table = session.settings.table(&Asset::CANDIDATES).partition_column.is_none();
    let days = if whole_table { [to].into() } else { session.lake.days(&Asset::CANDIDATES).await? };
    let mut sightings = Vec::new();
    for &day in days.range(from..=to) {
        match coverage_check::survey(&Session { day, ..session.clone() }, true, true).await {
            // A day that was never fully loaded says nothing about what was enough.
            Err(late) if late.kind == Kind::LateInput => {
                session.warnings.add(format!("left out {day} of {market}: {late}"));
            }
            survey => sightings.push(Sighting::all(&market, &survey?.population, settings)),
        }
    }
    Ok(sightings)
}

impl Report for Answer {
    fn render(&self, page: &mut Page) {
        let Self { markets, from, to, days_read, advice } = self;
        let (days, markets) = (words::count(*days_read, "day"), words::some_of(markets));
        page.line(format!("Read {days} of {markets}, between {from} and {to}. This is advice: nothing was changed."));
        terminal::coverage::advice(page.gap(), advice);
    }
}
