//! The one classifier.

use super::demand::Demand;
use super::vocabulary::Attribute;
use super::{Evidence, Rule};
use crate::model::Verdict;
use crate::model::number::Number;
use crate::model::settings::Thresholds;

/// What becomes of a cell.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    Rule(Verdict),
    /// Between the thresholds.
    Neutral,
    /// High enough for must-have, but the code stands for absence.
    Sentinel,
    TooFewObservations,
    RateNotFinite,
}

/// One path's thresholds.
pub struct Classifier<'a> {
    pub thresholds: Thresholds,
    pub nobs_min: f64,
    /// By the index of the code.
    pub sentinels: &'a [bool],
}

impl Classifier<'_> {
    /// The first arm that fits decides.
    pub fn classify(&self, attribute: Attribute, Evidence { demand_rate, nobs }: Evidence) -> Class {
        match demand_rate {
            _ if !self.clears_minimum(nobs) => Class::TooFewObservations,
            rate if !rate.is_finite() => Class::RateNotFinite,
            rate if rate <= self.thresholds.must_not_have => Class::Rule(Verdict::MustNotHave),
            rate if rate < self.thresholds.must_have => Class::Neutral,
            _ if self.sentinels[attribute.code.index()] => Class::Sentinel,
            _ => Class::Rule(Verdict::MustHave),
        }
    }

    /// Appends the rules, and returns how many cells had no signal.
    pub fn classify_all(&self, demand: &Demand, rules: &mut Vec<Rule>) -> u64 {
        let mut no_signal = 0;
        for pair in &demand.pairs {
            // Most pairs are this small, and no cell of theirs has a larger count.
            if !self.clears_minimum(pair.nobs) {
                no_signal += demand.eligible.len() as u64;
                continue;
            }
            for (attribute, evidence) in demand.cells(pair) {
                match self.classify(attribute, evidence) {
                    Class::Rule(verdict) => {
                        rules.push(Rule { dealer: pair.dealer, attribute, verdict, evidence: Some(evidence) })
                    }
                    Class::TooFewObservations | Class::RateNotFinite => no_signal += 1,
                    Class::Neutral | Class::Sentinel => {}
                }
            }
        }
        no_signal
    }

    /// NaN, an unknown count, does not.
    fn clears_minimum(&self, nobs: f64) -> bool {
        nobs >= self.nobs_min
    }
}
