//! Does every orderable model have a candidate? No setting moves this, so all of its history is comparable.

use super::{Calibration, Definition, Severity};

/// `models_have_candidates`.
pub const CHECK: Definition = Definition {
    name: "models_have_candidates",
    title: "Models have candidates",
    severity: Severity::Error,
    calibration: |_| Calibration { absolute_floor: 1, factor: None, menus: Vec::new() },
    when_passed: "have candidates",
    when_failed: "no candidates",
};
