//! What a sync did, or would do.

use itertools::Itertools;
use serde_json::Value;

use super::{Page, Tone, row};
use crate::compute::sync_plan::{Overview, Tally};
use crate::model::words::number;

pub fn tally(tally: &Tally) -> String {
    tally
        .outcomes()
        .iter()
        .map(|(outcome, documents)| format!("{} {}", number(*documents), outcome.replace("_locked", " (locked)")))
        .join(", ")
}

/// Only a sync that was not carried out gets the detail.
pub fn overview(page: &mut Page, overview: &Overview, applied: bool) {
    let (tone, word) = match applied {
        true => (Tone::Good, "SYNCED"),
        false if overview.refusals.is_empty() => (Tone::Quiet, "PLANNED"),
        false => (Tone::Bad, "REFUSED"),
    };
    let caveat = if applied { "" } else { " (nothing was written)" };
    page.status(tone, word, format!("{}{caveat}: {}", overview.collection, tally(&overview.tally)));
    if applied || overview.samples.is_empty() {
        return;
    }
    let dealers = overview
        .most_affected
        .iter()
        .map(|dealer| row![dealer.dealer_id, number(dealer.inserted), number(dealer.updated), number(dealer.retired)]);
    page.gap().table(&["most affected dealers", ">insert", ">update", ">retire"], dealers);
    let plain = |value: &Value| {
        if value.is_null() { "-".into() } else { value.as_str().map_or_else(|| value.to_string(), str::to_owned) }
    };
    let samples = overview.samples.iter().map(|change| {
        row![
            change.change,
            change.dealer_id,
            change.model_key,
            change.attribute_code,
            plain(&change.from),
            plain(&change.to)
        ]
    });
    page.gap().table(&["for example", "dealer", "model_key", "code", "from", "to"], samples).gap();
}
