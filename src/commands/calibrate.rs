//! `forecourt calibrate`.

use chrono::Days;
use serde_json::json;

use super::outcome::merged;
use super::{Context, Outcome, coverage_check};
use crate::compute::coverage::calibrate::{self, Sighting};
use crate::error::{Error, Kind, Result};
use crate::model::settings::Factor;
use crate::model::{Asset, Day, parse_day, words};
use crate::output::terminal;

const DEFAULT_DAYS: u64 = 30;

#[derive(clap::Args)]
pub struct Args {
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

pub async fn run(context: &Context, args: &Args) -> Result<Outcome> {
    let last = context.session()?;
    let to = args.to.unwrap_or(last.day);
    let from = args.from.unwrap_or(to - Days::new(DEFAULT_DAYS - 1));
    if from > to {
        return Err(Error::invalid(format!("--from, {from}, is after --to, {to}; swap them")));
    }
    let others: Vec<_> =
        context.common.config.iter().rev().skip(1).map(|path| context.session_of(path)).collect::<Result<_>>()?;

    let (mut sightings, mut days_read, mut markets) = (Vec::new(), 0, Vec::new());
    for session in others.iter().rev().chain([&last]) {
        let (market, settings) = (session.settings.name(), session.settings.coverage()?);
        if settings.orderable_models_filter.is_none() {
            session.warnings.add(format!("{market}: orderable_models_filter is not set, so nothing is in scope"));
        }
        session.lake.table(&Asset::CANDIDATES).await?;
        let whole_table = session.settings.table(&Asset::CANDIDATES).partition_column.is_none();
        let days = if whole_table { [to].into() } else { session.lake.days(&Asset::CANDIDATES).await? };
        for &day in days.range(from..=to) {
            // A day that was never fully loaded says nothing about what was enough.
            match coverage_check::survey(session, settings, day, true, true).await {
                Err(late) if late.kind == Kind::LateInput => {
                    session.warnings.add(format!("left out {day} of {market}: {late}"))
                }
                survey => {
                    sightings.extend(Sighting::all(&market, day, survey?, settings));
                    days_read += 1;
                }
            }
        }
        markets.push(market);
    }
    if days_read == 0 {
        return Err(Error::new(
            Kind::LateInput,
            format!("no day from {from} to {to} has all its inputs; choose others with --from and --to"),
        ));
    }

    let advice = calibrate::advise(&sightings, &args.factors);
    let result = merged([json!({"markets": markets, "from": from, "to": to, "days_read": days_read}), json!(advice)]);
    Outcome::of(&last, "calibrate", result, |page| {
        page.line(format!(
            "Read {} of {}, between {from} and {to}. This is advice: nothing was changed.",
            words::count(days_read, "day"),
            words::some_of(&markets)
        ));
        terminal::coverage::advice(page.gap(), &advice);
    })
}
