//! Must-have and must-not-have rules from take rates.
//!
//! Rows are grouped by model as they stream in, as small integers. After that, base models share nothing: each is
//! counted, classified and handed on by one thread, so the rules of a whole market are never in memory at once.

mod attributes;
pub mod backtest;
mod build;
mod catalog;
pub mod changes;
mod classify;
mod demand;
pub mod explain;
mod features;
mod fingerprints;
mod inference;
mod lookback;
mod option_codes;
mod overrides;
mod profile;
#[cfg(test)]
mod properties;
mod stock;
mod stored;
pub mod story;
pub mod sufficiency;
mod summary;
pub mod table;
mod vin;
mod vocabulary;

pub use classify::Class;
pub use fingerprints::Fingerprints;
pub use inference::Inference;
pub use stored::{BaseRules, Stored, StoredRule};
pub use summary::{Summary, Verdicts};
pub use vocabulary::{Attribute, Vocabulary};

use crate::model::Verdict;
use crate::model::number::Dealer;

/// One rule of some base model.
#[derive(Clone, Copy, Debug)]
pub struct Rule {
    pub dealer: Dealer,
    pub attribute: Attribute,
    pub verdict: Verdict,
    /// `None` for an override.
    pub evidence: Option<Evidence>,
}

/// What a cell is classified on.
#[derive(Clone, Copy, Debug)]
pub struct Evidence {
    pub demand_rate: f64,
    pub nobs: f64,
}

/// Where a rule comes from, as the rules table spells it.
#[derive(Clone, Copy, Debug, serde::Serialize, strum::VariantNames)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Source {
    Inferred,
    Override,
}

impl Rule {
    fn source(&self) -> Source {
        if self.evidence.is_some() { Source::Inferred } else { Source::Override }
    }
}
