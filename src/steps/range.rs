//! `forecourt run --from --to`: a backfill, in one process.

use itertools::Itertools;
use serde::Serialize;

use super::night::{self, Night};
use super::{NightOptions, Session};
use crate::error::{Error, Result};
use crate::model::settings::Step;
use crate::model::{Asset, Day, Outcome, parse_day, words};
use crate::output::Report;
use crate::output::terminal::{Page, Tone};

/// More is a mistyped year.
const MAX_DAYS: usize = 366;

/// The flags of `run`.
#[derive(clap::Args)]
pub struct Options {
    #[command(flatten)]
    pub night: NightOptions,
    /// Run every day from this one to --to, in order; only the last can be synced
    #[arg(long, value_name = "YYYY-MM-DD", value_parser = parse_day)]
    pub from: Option<Day>,
    /// The last day of the range [default: the partition]
    #[arg(long, requires = "from", value_name = "YYYY-MM-DD", value_parser = parse_day)]
    pub to: Option<Day>,
}

/// How each night of a range ended.
#[derive(Serialize)]
pub struct Range {
    market: String,
    from: Day,
    to: Day,
    warnings: Vec<String>,
    nights: Vec<Ending>,
}

#[derive(Serialize)]
struct Ending {
    #[serde(flatten)]
    night: Night,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<Error>,
}

/// A day that fails does not stop the next, since each stands alone. The failure is the first day's that has one.
pub async fn run(session: &Session, from: Day, options: &Options) -> Result<Outcome<Range>> {
    let to = options.to.unwrap_or(session.day);
    let days = from.iter_days().take_while(|&day| day <= to).take(MAX_DAYS + 1).collect_vec();
    if days.is_empty() {
        return Err(Error::invalid(format!("--from, {from}, is after --to, {to}; swap them")));
    }
    if days.len() > MAX_DAYS {
        return Err(Error::invalid(format!("{from} to {to} is over the limit of {MAX_DAYS} days; run it in parts")));
    }
    let all = night::configured(&session.settings, options.night)?;
    let unsynced = all.iter().filter(|step| step.step() != Step::MongoSync).cloned().collect_vec();
    let newer = session.lake.trusted_days(&Asset::RULES).await?.pop_last().filter(|&newest| newest > to);
    let held_back = newer.filter(|_| unsynced.len() < all.len());
    let warnings = held_back.map(|newest| format!("{to} is not synced, since the rules table has {newest}"));

    let mut nights = Vec::new();
    for (&day, number) in days.iter().zip(1..) {
        session.progress.set_prefix(format!("{day} ({number} of {}) ", days.len()));
        let steps = if day == to && newer.is_none() { &all } else { &unsynced };
        let Outcome { report, failure } = night::run(&session.on(day)?, steps).await?;
        tracing::info!("finished {day}, {number} of {}", days.len());
        nights.push(Ending { night: report, error: failure });
    }
    let failure = days.iter().zip(&nights).find_map(|(day, ending)| Some(ending.error.clone()?.at(day)));
    let report = Range { market: session.settings.name(), from, to, warnings: warnings.into_iter().collect(), nights };
    Ok(Outcome { report, failure })
}

impl Report for Range {
    fn render(&self, page: &mut Page) {
        page.heading(format!("run  {}  {} to {}", self.market, self.from, self.to)).gap();
        for (day, Ending { night, error }) in self.from.iter_days().zip(&self.nights) {
            match error {
                Some(error) => page.status(Tone::Bad, "FAILED", format!("{day}  {error}")),
                None if night.is_red() => page.status(Tone::Warn, "red", format!("{day}  {}", night.summary())),
                None => page.status(Tone::Good, "done", format!("{day}  {}", night.summary())),
            };
        }
        for warning in self.warnings() {
            page.status(Tone::Warn, "warning:", warning);
        }
    }

    fn summary(&self) -> String {
        let failed = self.nights.iter().filter(|ending| ending.error.is_some()).count();
        format!("ran {}, of which {failed} failed", words::count(self.nights.len(), "day"))
    }

    fn warnings(&self) -> Vec<String> {
        let of_nights = self.nights.iter().flat_map(|ending| ending.night.warnings());
        of_nights.chain(self.warnings.clone()).unique().collect()
    }

    fn is_red(&self) -> bool {
        self.nights.iter().any(|ending| ending.night.is_red())
    }
}
