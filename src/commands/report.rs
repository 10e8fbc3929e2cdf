//! `forecourt report`.

use std::path::PathBuf;

use chrono::Days;
use serde_json::json;

use super::outcome::merged;
use super::{Outcome, Session, coverage_check, dealer_rules};
use crate::compute::dealer_rules::Vocabulary;
use crate::compute::dealer_rules::changes::Churn;
use crate::error::{Context, Result};
use crate::model::{Asset, Day};
use crate::output::report::{LastSync, Report, RulesDay};
use crate::output::terminal;

#[derive(clap::Args)]
pub struct Args {
    /// Where to write the page
    #[arg(long, default_value = "forecourt-report.html", value_name = "FILE")]
    pub output: PathBuf,
    /// How many days to show, up to the partition
    #[arg(long, default_value_t = 30, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1000))]
    pub days: u16,
}

pub async fn run(session: &Session, args: &Args) -> Result<Outcome> {
    let first = session.day - Days::new(u64::from(args.days) - 1);
    let mut records = Vec::new();
    for &day in session.lake.days(&Asset::HISTORY).await?.range(first..=session.day) {
        records.extend(coverage_check::records(session, day).await?);
    }
    let report = Report::new(&records, rules_by_day(session, first).await?, last_syncs(session).await?);
    if records.is_empty() && report.rules.is_empty() {
        session.warnings.add(format!("there is no history and there are no rules from {first} to {}; run the steps first, or choose another --date", session.day));
    }

    let warnings = session.warnings.take();
    let html = report.html(&session.settings.name(), session.day, &warnings)?;
    warnings.into_iter().for_each(|warning| session.warnings.add(warning));
    let output = args.output.display();
    std::fs::write(&args.output, html).or_invalid(format!("--output: cannot write {output}"))?;
    let result = merged([json!({"output": output.to_string()}), json!(report)]);
    Ok(Outcome::of(session, "report", result, |page| {
        terminal::report(page, &report);
        page.gap().line(format!("Wrote {output}"));
    })?
    .summarised(format!("wrote {output}")))
}

/// Holds two days at a time.
async fn rules_by_day(session: &Session, first: Day) -> Result<Vec<RulesDay>> {
    let (vocabulary, mut previous, mut days) = (Vocabulary::default(), None, Vec::new());
    for &partition in session.lake.days(&Asset::RULES).await?.range(first..=session.day) {
        let stored = dealer_rules::stored(session, partition, &vocabulary).await?;
        let churn = previous.as_ref().map(|previous| Churn::between(previous, &stored, &vocabulary));
        days.push(RulesDay { partition, verdicts: stored.verdicts(), churn });
        previous = Some(stored);
    }
    Ok(days)
}

async fn last_syncs(session: &Session) -> Result<Vec<LastSync>> {
    let Some(table) = session.lake.find(&Asset::HISTORY).await? else { return Ok(Vec::new()) };
    let notes = session.settings.syncs.iter().filter_map(|sync| table.property(&LastSync::property(&sync.name)));
    notes.map(|note| serde_json::from_str(note).or_invalid(format!("{table}: the note of the last sync"))).collect()
}
