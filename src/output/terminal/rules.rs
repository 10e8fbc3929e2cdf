//! The rules, and the commands that draw on them.

use super::{Page, Tone, or_dash, row};
use crate::compute::dealer_rules::Summary;
use crate::compute::dealer_rules::backtest::{Outcome, Score, Scores};
use crate::compute::dealer_rules::changes::{Causes, Changes};
use crate::compute::dealer_rules::explain::Explanation;
use crate::model::words::{count, number, percent, rounded};
use crate::model::{Day, OPTION_CODE};
use crate::output::mongo::Found;
use crate::output::prose;

/// The rules by path and verdict.
pub fn summary(page: &mut Page, summary: &Summary) {
    let rows = summary.paths().map(|(path, verdicts, no_signal)| {
        row![path, number(verdicts.must_have), number(verdicts.must_not_have), or_dash(no_signal.map(number))]
    });
    page.table(&["path", ">must_have", ">must_not_have", ">cells with no signal"], rows);
    let (rare, all) = (summary.codes.single_dealer_must_not_haves(), summary.counts.option_code.verdicts.must_not_have);
    if rare > 0 {
        page.gap().line(format!(
            "  {} of the inferred option must-not-haves ({} of {}) are for codes that only one dealer carries;\n  \
             min_national_dealers raises that bar.",
            percent(rare as f64, all as f64),
            number(rare),
            number(all)
        ));
    }
}

/// The what-if of a dry run.
pub fn changes(page: &mut Page, Changes { churn, unchanged, samples }: &Changes, causes: &Causes, against: Day) {
    page.heading(format!("Against the stored rules of {against}"));
    page.line(format!(
        "  {} added, {} flipped, {} dropped, {} unchanged",
        number(churn.added),
        number(churn.flipped),
        number(churn.dropped),
        number(*unchanged)
    ));
    let Causes { observations, rate, eligibility, settings } = *causes;
    let all = [
        (observations, "too few observations"),
        (rate, "the rate"),
        (eligibility, "eligibility"),
        (settings, "settings"),
    ];
    let found = all.iter().filter(|(count, _)| *count > 0).map(|(count, cause)| format!("{cause} {}", number(*count)));
    page.facts(&[("by cause", Some(found.collect::<Vec<_>>().join(", ")).filter(|text| !text.is_empty()))]);
    let rows = samples.iter().map(|sample| {
        row![
            sample.change,
            sample.dealer_id,
            sample.base_model_id,
            sample.attribute_type,
            sample.attribute_code,
            or_dash(sample.from),
            or_dash(sample.to)
        ]
    });
    page.gap().table(&["for example", "dealer", "model", "type", "code", "from", "to"], rows);
}

/// `asked` is the dealer and the model as the user named them.
pub fn explanation(page: &mut Page, asked: (&str, &str), cell: &Explanation, documents: Option<&[Found]>) {
    let place =
        format!("{} {}, for dealer {} and model {}", cell.attribute_type, cell.attribute_code, asked.0, asked.1);
    match cell.rule {
        Some(verdict) => page.status(Tone::Good, &format!("{verdict}:"), place),
        None => page.status(Tone::Quiet, "no rule:", place),
    };
    let carrying = cell
        .carrying
        .zip(cell.nobs)
        .map(|(carrying, nobs)| format!(", from {carrying} of {nobs} vehicles"))
        .unwrap_or_default();
    let carriers =
        cell.national_dealers.map(|dealers| format!(", carried by {}", count(dealers, "dealer"))).unwrap_or_default();
    page.facts(&[
        ("why", Some(prose::rules::why(cell))),
        ("rate", cell.demand_rate.map(|rate| format!("{}{carrying}", rounded(rate)))),
        ("observations", cell.nobs.map(|nobs| format!("{}, where nobs_min is {}", rounded(nobs), cell.nobs_min))),
        (
            "thresholds",
            Some(format!(
                "must_have from {}, must_not_have up to {}",
                cell.thresholds.must_have, cell.thresholds.must_not_have
            )),
        ),
        ("eligible", Some(format!("{}{carriers}", if cell.eligible { "yes" } else { "no" }))),
        (
            "in the app",
            documents
                .is_none()
                .then(|| "unknown: looking it up needs a working MongoDB URI".to_owned())
                .filter(|_| cell.attribute_type == OPTION_CODE),
        ),
    ]);
    page.line_with_ids(format!("  stored as     dealer_id {}, base_model_id {}", cell.dealer_id, cell.base_model_id));
    for Found { collection, exists, locked, rule } in documents.into_iter().flatten() {
        let state = match (exists, locked) {
            (false, _) => "no document".into(),
            (true, true) => format!("{rule}, locked by the dealer, so the sync leaves it alone"),
            (true, false) => format!("{rule}, not locked"),
        };
        page.facts(&[("in the app  ", Some(format!("{collection}: {state}")))]);
    }
}

/// The scores, in a table for each verdict.
pub fn backtest(page: &mut Page, outcome: &Outcome) {
    if outcome.vehicles == 0 {
        page.line("With no new VIN at any dealer, there is nothing to score.");
        return;
    }
    let share = percent(outcome.covered as f64, outcome.vehicles as f64);
    page.line(format!("For {} of them ({share}), the dealer had rules for the base model.", number(outcome.covered)));
    scores(page.heading("Must-haves: how often the code was present"), &outcome.must_have, "at least");
    scores(page.heading("Must-not-haves: how often the code was absent"), &outcome.must_not_have, "at most");
    page.gap()
        .line("  A trial is one rule and one new vehicle. `national` is what the code's national rate alone predicts.");
}

fn scores(page: &mut Page, scores: &Scores, bound: &str) {
    let rate = |rate: Option<f64>| or_dash(rate.map(|rate| format!("{:.1}%", rate * 100.0)));
    let row = |label: String, score: &Score| {
        row![label, number(score.rules), number(score.trials), rate(score.hit_rate), rate(score.national_rate)]
    };
    let by_threshold = scores.by_threshold.iter().enumerate().map(|(rung, at)| {
        row(format!("rate {bound} {}{}", at.threshold, if rung == 0 { " (all)" } else { "" }), &at.score)
    });
    let by_nobs = scores.by_nobs.iter().map(|band| {
        row(
            band.to.map_or(format!("{} or more observations", band.from), |to| {
                format!("{} to {to} observations", band.from)
            }),
            &band.score,
        )
    });
    page.table(&["rules with", ">rules", ">trials", ">hit rate", ">national"], by_threshold.chain(by_nobs));
}
