//! `forecourt report`: what is red, and since when?

use std::path::PathBuf;

use chrono::Days;
use itertools::Itertools;
use serde::Serialize;

use crate::compute::dealer_rules::Vocabulary;
use crate::compute::dealer_rules::changes::Churn;
use crate::compute::sync_plan::journal;
use crate::error::{Context, Error, Kind, Result};
use crate::model::settings::Step;
use crate::model::words::count;
use crate::model::{Asset, Day};
use crate::output::html::{Dashboard, LastSync, Refusal, RulesDay};
use crate::output::terminal::{Page, Tone};
use crate::output::{Report, prose};
use crate::steps::{AnyStep, Session, coverage_check, dealer_rules, mongo_sync};

/// The command's flags.
#[derive(clap::Args)]
pub struct Options {
    /// Where to write the page
    #[arg(long, default_value = "forecourt-report.html", value_name = "FILE")]
    pub output: PathBuf,
    /// How many days to show, up to the partition
    #[arg(long, default_value_t = 30, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1000))]
    pub days: u16,
}

/// What the page shows, and where it is.
#[derive(Serialize)]
pub struct Answer {
    output: String,
    #[serde(flatten)]
    pub(super) dashboard: Dashboard,
}

/// Gathers the days up to the session's, and writes the page.
pub async fn answer(session: &Session, options: &Options) -> Result<Answer> {
    let (first, last) = (session.day - Days::new(u64::from(options.days) - 1), session.day);
    let mut records = Vec::new();
    for &day in session.lake.trusted_days(&Asset::HISTORY).await?.range(first..=last) {
        records.extend(coverage_check::records(session, day).await?);
    }
    let mut dashboard = Dashboard::new(&records, rules_by_day(session, first).await?, last_syncs(session).await?);
    dashboard.journal = mongo_sync::journal::read(session, first..=last, journal::endings).await;
    dashboard.refusals = refusals(session, &dashboard).await;
    if records.is_empty() && dashboard.rules.is_empty() {
        session.warnings.add(format!(
            "there is no history and there are no rules from {first} to {last}; \
             run the steps first, or choose another --date"
        ));
    }

    let directory = session.directory_for(&dashboard).await?;
    let html = dashboard.html(&session.settings.name(), last, &session.warnings.all(), directory)?;
    let output = options.output.display().to_string();
    std::fs::write(&options.output, html).or_invalid(format!("--output: cannot write {output}"))?;
    Ok(Answer { output, dashboard })
}

/// Holds two days at a time.
async fn rules_by_day(session: &Session, first: Day) -> Result<Vec<RulesDay>> {
    let (vocabulary, mut previous, mut days) = (Vocabulary::default(), None, Vec::<RulesDay>::new());
    for (&day, record) in session.lake.records(&Asset::RULES).await?.range(first..=session.day) {
        let stored = dealer_rules::stored(&Session { day, ..session.clone() }, &vocabulary, |_| true).await?;
        let churn = previous.as_ref().map(|previous| Churn::between(previous, &stored, &vocabulary));
        let records = days.last().and_then(|before| before.record.as_ref()).zip(record.as_ref());
        let causes = churn.map(|churn| churn.causes(records.is_some_and(|(old, new)| old.settings != new.settings)));
        days.push(RulesDay { partition: day, verdicts: stored.verdicts(), churn, causes, record: record.clone() });
        previous = Some(stored);
    }
    Ok(days)
}

async fn last_syncs(session: &Session) -> Result<Vec<LastSync>> {
    let Some(table) = session.lake.find(&Asset::HISTORY).await? else { return Ok(Vec::new()) };
    let syncs = &session.settings.components.syncs;
    let notes = syncs.iter().filter_map(|sync| table.property(&LastSync::property(&sync.name)));
    notes.map(|note| serde_json::from_str(note).or_invalid(format!("{table}: the note of the last sync"))).collect()
}

/// A refused night writes nothing, not even its reason. So a step that has left no trace is planned again.
async fn refusals(session: &Session, dashboard: &Dashboard) -> Vec<Refusal> {
    let (day, settings) = (session.day, &session.settings);
    let behind: Vec<_> = dashboard.steps_behind(settings, day).collect();
    let has_rules = dashboard.rules.last().is_some_and(|rules| rules.partition == day);
    let can_plan = |&step: &Step| step != Step::MongoSync || has_rules && settings.mongo.uri.is_some();
    let mut refusals = Vec::new();
    // A sync that cannot be planned from here may have left its reason in the journal.
    if behind.iter().any(|step| !can_plan(step)) {
        let tonight = dashboard.journal.iter().rev().filter(|ending| ending.partition == day);
        let reasons = tonight.unique_by(|ending| &ending.name).filter_map(|ending| ending.reason.clone()).unique();
        refusals.extend(reasons.map(|message| Refusal { step: Step::MongoSync, message }));
    }
    for step in behind.into_iter().filter(can_plan) {
        let message = match AnyStep::dry_run(step).run(&session.aside(day), &mut None).await {
            Ok(printed) => printed.failure.filter(|failure| failure.kind != Kind::CheckFailed),
            // Input that has not come is no refusal, and the page says already that the day is missing.
            Err(error) => Some(error).filter(|error| matches!(error.kind, Kind::Invalid | Kind::Refused)),
        };
        refusals.extend(message.map(|Error { message, .. }| Refusal { step, message }));
    }
    refusals
}

impl Report for Answer {
    fn render(&self, page: &mut Page) {
        let Dashboard { checks, rules, syncs, refusals, .. } = &self.dashboard;
        for Refusal { step, message } in refusals {
            page.status(Tone::Bad, "REFUSED", format!("{step}: {message}"));
        }
        for (name, day) in checks.iter().filter_map(|series| Some((series.name, series.days.last()?))) {
            let (tone, word) = if day.passed { (Tone::Good, "PASS") } else { (Tone::Bad, "FAIL") };
            let (short, models) = (day.counts.models_below_floor, count(day.counts.models_in_scope, "model"));
            page.status(tone, word, format!("{name} on {}: {short} of {models} fell short", day.partition));
        }
        let rules = rules.last().map(|day| format!("{} on {}", count(day.verdicts.total(), "rule"), day.partition));
        let mut facts = vec![("rules", rules)];
        for LastSync { partition, collection, tally, .. } in syncs {
            facts.push(("last sync", Some(format!("{partition} to {collection}: {}", prose::sync::tally(tally)))));
        }
        page.facts(&facts).gap().line(format!("Wrote {}", self.output));
    }

    fn summary(&self) -> String {
        format!("wrote {}", self.output)
    }
}
