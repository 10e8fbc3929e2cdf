//! The report's headlines, for a terminal with no browser.

use super::{Page, Tone, sync};
use crate::model::words::count;
use crate::output::report::Report;

pub fn report(page: &mut Page, report: &Report) {
    for (name, day) in report.checks.iter().filter_map(|series| Some((series.name, series.days.last()?))) {
        let (tone, word) = if day.passed { (Tone::Good, "PASS") } else { (Tone::Bad, "FAIL") };
        let (short, models) = (day.counts.models_below_floor, count(day.counts.models_in_scope, "model"));
        page.status(tone, word, format!("{name} on {}: {short} of {models} fell short", day.partition));
    }
    let rules = report.rules.last().map(|day| {
        format!("{} on {}", count(day.verdicts.must_have + day.verdicts.must_not_have, "rule"), day.partition)
    });
    let syncs = report.syncs.iter().map(|last| {
        ("last sync", Some(format!("{} to {}: {}", last.partition, last.collection, sync::tally(&last.tally))))
    });
    page.facts(&std::iter::once(("rules", rules)).chain(syncs).collect::<Vec<_>>());
}
