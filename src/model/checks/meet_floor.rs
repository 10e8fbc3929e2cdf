//! Does every orderable model have enough candidates? That is a judgement, so it only warns.

use itertools::Itertools;

use super::{Calibration, Definition, Severity};

/// `models_meet_candidate_floor`.
pub const CHECK: Definition = Definition {
    name: "models_meet_candidate_floor",
    title: "Models meet their floor",
    severity: Severity::Warn,
    calibration: |settings| Calibration {
        absolute_floor: settings.min_candidates_per_model.into(),
        factor: settings.candidate_coverage_factor,
        menus: settings.mutually_inclusive_attribute_types.iter().cloned().sorted().dedup().collect(),
    },
    when_passed: "meet their floor",
    when_failed: "below the floor",
};
