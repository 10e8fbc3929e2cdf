//! The coverage checks. Each asks that every model in scope reach some floor of candidates.
//!
//! To add one, write a file like `have_candidates.rs` and list it in [`ALL`]. The step, `blocking`, the history, the
//! metrics and the report all follow that list.

mod calibration;
mod have_candidates;
mod meet_floor;

use serde::Serialize;

pub use calibration::Calibration;

use super::settings::CoverageSettings;

/// Every check, in the order of the result.
pub const ALL: &[&Definition] = &[&have_candidates::CHECK, &meet_floor::CHECK];

/// The check whose floors `explain`, `calibrate` and the report show.
pub const FLOOR: &Definition = &meet_floor::CHECK;

/// What a check asks, and the words for its verdict. It serialises as its name.
#[derive(Debug, Serialize)]
#[serde(transparent)]
pub struct Definition {
    pub name: &'static str,
    #[serde(skip)]
    pub title: &'static str,
    /// Unless it is blocking, which is always `ERROR`.
    #[serde(skip)]
    pub severity: Severity,
    #[serde(skip)]
    pub calibration: fn(&CoverageSettings) -> Calibration,
    /// Completes "all of 12 models in scope ...".
    #[serde(skip)]
    pub when_passed: &'static str,
    /// Completes "... for 3 of 12 models in scope".
    #[serde(skip)]
    pub when_failed: &'static str,
}

/// Dagster's two levels.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, strum::Display)]
#[serde(rename_all = "UPPERCASE")]
#[strum(serialize_all = "UPPERCASE")]
pub enum Severity {
    Error,
    Warn,
}
