//! What an audit found.

use super::{Page, Tone, row};
use crate::compute::audit::Audit;
use crate::output::prose::audit::{figure, profile};

/// The figures that moved, if any did, and then the whole profile.
pub fn audit(page: &mut Page, audit: &Audit) {
    if audit.refused {
        page.gap().status(Tone::Bad, "REFUSED", "the inputs are unlike the last that were accepted");
    }
    let rows = audit.moves.iter().map(|moved| row![moved.figure, figure(moved.from), figure(moved.to)]);
    page.table(&["figure", ">accepted", ">now"], rows).gap().facts(&[
        ("inputs", Some(profile(&audit.profile))),
        ("audited against", Some(audit.baseline.map_or("no earlier day".into(), |day| day.to_string()))),
    ]);
}
