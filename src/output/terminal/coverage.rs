//! The checks, and the commands that draw on them.

use std::collections::BTreeMap;

use itertools::Itertools;

use super::{Page, Tone, row};
use crate::compute::coverage::calibrate::{Advice, Sighting};
use crate::compute::coverage::explain::Explanation;
use crate::compute::coverage::onboard::Onboarding;
use crate::compute::coverage::{Check, Severity};
use crate::model::settings::CheckName;
use crate::model::words::{self, count, number};

/// One line: is it red, and how badly?
pub fn verdict(Check { name, passed, metadata, .. }: &Check) -> String {
    let models = count(metadata.models_in_scope, "model");
    let what = match (name, passed) {
        _ if metadata.models_in_scope == 0 => "nothing is in scope".into(),
        (CheckName::ModelsHaveCandidates, true) => format!("all of {models} in scope have candidates"),
        (CheckName::ModelsMeetCandidateFloor, true) => format!("all of {models} in scope meet their floor"),
        (CheckName::ModelsHaveCandidates, false) => {
            format!("no candidates for {} of {models} in scope", metadata.models_below_floor)
        }
        (CheckName::ModelsMeetCandidateFloor, false) => {
            format!("below the floor for {} of {models} in scope", metadata.models_below_floor)
        }
    };
    format!("{name}: {what}")
}

pub fn checks(page: &mut Page, checks: &[Check; 2]) {
    for check in checks {
        let tone = if check.severity == Severity::Error { Tone::Bad } else { Tone::Warn };
        let (tone, word) = if check.passed { (Tone::Good, "PASS") } else { (tone, "FAIL") };
        let weight = format!(" [{}{}]", check.severity, if check.blocking { ", blocking" } else { "" });
        page.status(tone, word, verdict(check) + if check.passed { "" } else { &weight });
        if let Some(since) = check.since_previous.as_ref().filter(|since| !check.passed || !since.resolved.is_empty()) {
            page.line(format!(
                "     since {}: {} new, {} continuing, {} resolved",
                since.partition,
                since.new.len(),
                since.continuing.len(),
                since.resolved.len()
            ));
        }
    }

    // A model with no candidates is also below its floor, so one table serves both checks unless the cap hides some.
    let [empty, floor] = checks;
    let listed = |check: &Check, id| check.metadata.below_floor_breakdown.iter().any(|short| short.model_id == id);
    if !empty.metadata.below_floor_breakdown.iter().all(|short| listed(floor, short.model_id.clone())) {
        shortfalls(page.heading("Without candidates"), empty);
    }
    if !floor.passed {
        shortfalls(page.heading("Below the floor, worst first"), floor);
        let reasons =
            floor.metadata.shortfall_reasons.iter().map(|(reason, models)| row![reason, models, reason.meaning()]);
        page.gap().table(&["reason", ">models", "meaning"], reasons);
    }

    let metadata = &floor.metadata;
    let by_year =
        metadata.out_of_scope_stocked_by_year.iter().map(|(year, models)| format!("{models} of {year}")).join(", ");
    let excluded = if by_year.is_empty() {
        String::new()
    } else {
        format!("; excluded by the filter, yet stocked and below the floor: {by_year}")
    };
    page.gap().facts(&[
        ("floor", Some(floor.calibration.clone())),
        (
            "in scope",
            Some(format!(
                "{}, {} with a catalog floor",
                count(metadata.models_in_scope, "model"),
                metadata.models_with_catalog_floor
            )),
        ),
        (
            "model years",
            metadata
                .model_year_window
                .filter(|years| years.first <= years.last)
                .map(|years| format!("{} to {}", years.first, years.last)),
        ),
        ("out of scope", Some(format!("{}{excluded}", count(metadata.models_out_of_scope, "model")))),
        (
            "to see why",
            metadata
                .below_floor_breakdown
                .first()
                .map(|worst| format!("forecourt explain --model {}", words::shell(&worst.model_id))),
        ),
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

pub fn explanation(
    page: &mut Page,
    Explanation { grade, why, why_this_floor, inventory_rows, axes, .. }: &Explanation,
    known_as: &BTreeMap<String, String>,
) {
    let standing = format!(
        "{}: {} against a floor of {}",
        grade.model_id,
        count(grade.candidates, "candidate"),
        number(grade.floor)
    );
    match (grade.in_scope, grade.reason) {
        (false, _) => page.status(Tone::Quiet, "NOT GRADED", standing),
        (true, None) => page.status(Tone::Good, "PASS", standing),
        (true, Some(_)) => page.status(Tone::Bad, "FAIL", standing),
    };
    page.facts(&[
        (
            "model",
            Some(
                std::iter::once(format!("model_year {}", grade.model_year))
                    .chain(known_as.iter().map(|(column, value)| format!("{column} {value}")))
                    .join(", "),
            ),
        ),
        (if grade.in_scope { "in scope" } else { "out of scope" }, Some(why.clone())),
        ("floor", Some(why_this_floor.clone())),
        ("inventory", Some(count(*inventory_rows, "row"))),
        ("reason", grade.reason.map(|reason| format!("{reason} ({})", reason.meaning()))),
    ]);
    let kind = |menu| if menu { "menu, ignored" } else { "choice axis" };
    page.gap().table(
        &["attribute type", ">width", "kind"],
        axes.iter().map(|axis| row![axis.attribute_type, axis.width, kind(axis.menu)]),
    );
}

pub fn onboarding(page: &mut Page, onboarding: &Onboarding) {
    let flags = onboarding
        .model_years
        .iter()
        .take(1)
        .flat_map(|year| year.flags.keys())
        .map(|flag| format!(">{flag}"))
        .collect_vec();
    let headings = [">model year", ">models"].into_iter().chain(flags.iter().map(String::as_str)).collect_vec();
    let years = onboarding.model_years.iter().map(|year| {
        row![year.model_year, year.models].into_iter().chain(year.flags.values().map(i64::to_string)).collect()
    });
    page.heading("Model years and source groups").table(&headings, years).gap();
    page.facts(&[
        ("predicate", Some(onboarding.predicate.clone().unwrap_or("leave it unset".into()))),
        ("why", Some(onboarding.why.clone())),
    ]);
    let types = onboarding.attribute_types.iter();
    let types = types.map(|kind| {
        row![
            kind.attribute_type,
            kind.max_width,
            kind.median_width,
            if kind.likely_menu { "menu" } else { "choice axis" }
        ]
    });
    page.heading("Attribute types").table(&["attribute type", ">widest", ">median", "likely"], types);
    page.line("  A menu is a type that one car can carry several values of. These are guesses, from names and widths.");
    page.heading("To paste under `components`").line(onboarding.configuration.trim_end());
    page.gap().line("For the other two components, copy from the forecourt.yaml that `forecourt demo` writes.");
}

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
    let hopeless = Some(advice.failing_at_any_factor).filter(|&models| models > 0);
    page.facts(&[
        (
            "largest passing factor",
            Some(
                advice
                    .largest_passing_factor
                    .map_or("none: no model in scope has candidates and a choice axis".into(), |factor| {
                        factor.to_string()
                    }),
            ),
        ),
        ("bound by", binding),
        (
            "left out",
            hopeless.map(|models| {
                format!(
                    "{}, on the days when they were below the absolute floor and so failed at any factor",
                    count(models, "model")
                )
            }),
        ),
    ]);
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
