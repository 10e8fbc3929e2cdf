//! How many candidates are enough.

use std::fmt;

use itertools::Itertools;

use super::Model;
use crate::model::settings::{CheckName, CoverageSettings, Factor};

/// Everything that moves a floor. A check's days can be compared only while this stays the same.
#[derive(Clone, Debug)]
pub struct Calibration {
    pub absolute_floor: u64,
    pub factor: Option<Factor>,
    menus: Vec<String>,
}

impl Calibration {
    pub fn of(check: CheckName, settings: &CoverageSettings) -> Self {
        match check {
            CheckName::ModelsHaveCandidates => Self { absolute_floor: 1, factor: None, menus: Vec::new() },
            CheckName::ModelsMeetCandidateFloor => Self {
                absolute_floor: settings.min_candidates_per_model.into(),
                factor: settings.candidate_coverage_factor,
                menus: settings.mutually_inclusive_attribute_types.iter().cloned().sorted().dedup().collect(),
            },
        }
    }

    pub fn with_factor(&self, factor: Factor) -> Self {
        Self { factor: Some(factor), ..self.clone() }
    }

    pub fn catalog_term(&self, model: &Model) -> Option<u64> {
        Some(self.factor?.times(model.widest_choice_axis()?.width))
    }

    pub fn floor(&self, model: &Model) -> u64 {
        self.catalog_term(model).unwrap_or(0).max(self.absolute_floor)
    }
}

/// History stores this text and compares it, so rewording it would restart every series.
impl fmt::Display for Calibration {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "at least {}", self.absolute_floor)?;
        match (self.factor, self.menus.join(", ")) {
            (None, _) => Ok(()),
            (Some(factor), menus) if menus.is_empty() => write!(f, ", and {factor} × the widest axis"),
            (Some(factor), menus) => write!(f, ", and {factor} × the widest axis (menus: {menus})"),
        }
    }
}
