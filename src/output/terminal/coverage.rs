//! The checks, and the commands that draw on them.

use itertools::Itertools;

use super::{Page, Tone, row};
use crate::compute::coverage::calibrate::{Advice, Sighting};
use crate::compute::coverage::{Check, Comparison, Metadata};
use crate::model::checks::{self, Severity};
use crate::model::words::{self, count, number};
use crate::output::prose::coverage::{meaning, verdict};

/// Every verdict, and then the detail of the floor's.
pub fn checks(page: &mut Page, checks: &[Check]) {
    checks.iter().for_each(|check| headline(page, check));
    let Some(floor) = checks.iter().find(|check| check.definition.name == checks::FLOOR.name) else { return };

    // A model that fails another check is mostly below its floor too, so one table serves unless the cap hides some.
    let listed = floor.metadata.below_floor_breakdown.iter().map(|short| &short.model_id).collect_vec();
    for check in checks {
        if !check.metadata.below_floor_breakdown.iter().all(|short| listed.contains(&&short.model_id)) {
            shortfalls(page.heading(format!("Models with {}", check.definition.when_failed)), check);
        }
    }
    if !floor.passed {
        shortfalls(page.heading("Below the floor, worst first"), floor);
        let reasons = floor.metadata.shortfall_reasons.iter();
        let reasons = reasons.map(|(&reason, models)| row![reason, models, meaning(reason)]);
        page.gap().table(&["reason", ">models", "meaning"], reasons);
    }
    scope(page.gap(), &floor.calibration, &floor.metadata);
}

fn headline(page: &mut Page, check: &Check) {
    if check.passed {
        page.status(Tone::Good, "PASS", verdict(check));
    } else {
        let tone = if check.severity == Severity::Error { Tone::Bad } else { Tone::Warn };
        let blocking = if check.blocking { ", blocking" } else { "" };
        page.status(tone, "FAIL", format!("{} [{}{blocking}]", verdict(check), check.severity));
    }
    if let Some(Comparison { partition, new, continuing, resolved, left_scope }) = &check.since_previous
        && (!check.passed || !resolved.is_empty() || !left_scope.is_empty())
    {
        let (new, continuing, resolved) = (new.len(), continuing.len(), resolved.len());
        let left = if left_scope.is_empty() { String::new() } else { format!(", {} left the scope", left_scope.len()) };
        page.line(format!("     since {partition}: {new} new, {continuing} continuing, {resolved} resolved{left}"));
    }
}

fn scope(page: &mut Page, calibration: &str, metadata: &Metadata) {
    let in_scope = count(metadata.models_in_scope, "model");
    let years = metadata.model_year_window.filter(|years| years.first <= years.last);
    let mut out_of_scope = count(metadata.models_out_of_scope, "model");
    if metadata.out_of_scope_stocked_below_floor > 0 {
        let mut by_year = metadata.out_of_scope_stocked_by_year.iter().map(|(year, n)| format!("{n} of {year}"));
        out_of_scope += &format!("; excluded by the filter, yet stocked and below the floor: {}", by_year.join(", "));
    }
    let worst = metadata.below_floor_breakdown.first();
    page.facts(&[
        ("floor", Some(calibration.to_owned())),
        ("in scope", Some(format!("{in_scope}, {} with a catalog floor", metadata.models_with_catalog_floor))),
        ("model years", years.map(|years| format!("{} to {}", years.first, years.last))),
        ("out of scope", Some(out_of_scope)),
        ("to see why", worst.map(|worst| format!("forecourt explain --model {}", page.argument(&worst.model_id)))),
    ]);
}

fn shortfalls(page: &mut Page, Check { metadata, since_previous, .. }: &Check) {
    let rows = metadata.below_floor_breakdown.iter().map(|short| {
        let since = since_previous
            .as_ref()
            .map_or("", |since| if since.new.contains(&short.model_id) { "new" } else { "continuing" });
        row![
            short.model_id,
            short.model_year,
            number(short.candidates),
            number(short.floor),
            number(short.floor - short.candidates),
            short.reason,
            since
        ]
    });
    page.table(&["model", ">year", ">candidates", ">floor", ">short by", "reason", ""], rows);
    let hidden = metadata.models_below_floor - metadata.below_floor_breakdown.len();
    if hidden > 0 {
        page.line(format!("  and {hidden} more; raise max_breakdown_rows to list them"));
    }
}

/// What `calibrate` found.
pub fn advice(page: &mut Page, advice: &Advice) {
    let binding = advice.binding.as_ref().map(|seen| {
        format!(
            "{} in {} on {}: {} for an axis of {}",
            seen.model_id,
            seen.market,
            seen.partition,
            count(seen.candidates, "candidate"),
            seen.widest_axis
        )
    });
    let largest = match advice.largest_passing_factor {
        Some(factor) => factor.to_string(),
        None => "none: no model in scope has candidates and a choice axis".into(),
    };
    let left_out = (advice.failing_at_any_factor > 0).then(|| {
        let models = count(advice.failing_at_any_factor, "model");
        format!("{models}, on the days when they were below the absolute floor and so failed at any factor")
    });
    page.facts(&[("largest passing factor", Some(largest)), ("bound by", binding), ("left out", left_out)]);
    if !advice.distribution.is_empty() {
        let rows = advice.distribution.iter().map(|at| row![format!("{}%", at.percentile), at.factor]);
        page.heading("One model sets that. How the others stand, each on its worst day")
            .table(&[">of the models", ">pass no factor above"], rows);
    }
    let names = |models: &[Sighting]| words::first_of(3, models.iter().map(|seen| &seen.model_id));
    if !advice.factors.is_empty() {
        let rows = advice.factors.iter().map(|trial| row![trial.factor, trial.models_flagged, names(&trial.models)]);
        page.heading("What each factor would have flagged, besides any left out")
            .table(&[">factor", ">models", "tightest first"], rows);
    }
    if !advice.fewer_candidates_than_axis.is_empty() {
        let rows = advice
            .fewer_candidates_than_axis
            .iter()
            .map(|seen| row![seen.market, seen.model_id, seen.partition, seen.candidates, seen.widest_axis]);
        page.heading("Fewer candidates than the widest axis has values")
            .table(&["market", "model", "worst day", ">candidates", ">axis"], rows);
        page.line("  A factor that passes these cannot detect a gap of any size.");
    }
}
