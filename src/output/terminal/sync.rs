//! What a sync did, or would do.

use serde_json::Value;

use super::{Page, Tone, row};
use crate::compute::sync_plan::Overview;
use crate::model::words::number;
use crate::output::prose::sync::tally;

/// Only a sync that was not carried out gets the detail.
pub fn overview(page: &mut Page, overview: &Overview, applied: bool, refused: bool) {
    let (tone, word, caveat) = match (applied, refused) {
        (true, _) => (Tone::Good, "SYNCED", ""),
        (false, false) => (Tone::Quiet, "PLANNED", " (nothing was written)"),
        (false, true) => (Tone::Bad, "REFUSED", " (nothing was written)"),
    };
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
