//! The settings of `coverage-check`.

use rust_decimal::Decimal;
use serde::Serialize;

use crate::model::{Day, Expression};

/// `coverage_check` of the `CandidatesOutputComponent`.
#[derive(Clone, Debug, Serialize)]
pub struct CoverageSettings {
    pub start_date: Option<Day>,
    pub orderable_models_filter: Option<Expression>,
    pub active_model_years: u32,
    pub candidate_coverage_factor: Option<Factor>,
    pub mutually_inclusive_attribute_types: Vec<String>,
    pub min_candidates_per_model: u32,
    /// The names of the checks that halt the DAG when they fail.
    pub blocking: Vec<&'static str>,
    pub max_breakdown_rows: u32,
}

/// Candidates wanted for each value of a choice axis. It is a decimal because 2.2 × 25 is above 55 in binary.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Factor(Decimal);

impl Factor {
    /// The whole numbers above this factor, without end.
    pub fn next_whole_numbers(self) -> impl Iterator<Item = Self> {
        (1_u32..).map(move |step| Self(self.0.floor() + Decimal::from(step)))
    }

    /// The largest factor, to four places, that asks no more than `candidates` of an axis of `width`.
    pub fn met_by(candidates: u64, width: u32) -> Self {
        let ten_thousandths = i128::from(candidates) * 10_000 / i128::from(width.max(1));
        Self(Decimal::from_i128_with_scale(ten_thousandths, 4).normalize())
    }

    /// `ceil(factor × width)`.
    pub fn times(self, width: u32) -> u64 {
        u64::try_from((self.0 * Decimal::from(width)).ceil()).unwrap_or(u64::MAX)
    }
}

impl std::str::FromStr for Factor {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.trim().parse::<Decimal>() {
            Ok(factor) if factor > Decimal::ZERO && factor <= Decimal::from(1_000_000) => Ok(Self(factor.normalize())),
            _ => Err(format!("expected a number above 0 and up to a million, such as 5 or 2.5; found `{text}`")),
        }
    }
}

impl std::fmt::Display for Factor {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.0.fmt(f)
    }
}

impl Serialize for Factor {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.to_string().parse::<serde_json::Number>().map_err(serde::ser::Error::custom)?.serialize(serializer)
    }
}
