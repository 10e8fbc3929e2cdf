//! Rules counted by path and verdict.

use std::ops::{AddAssign, Index};

use serde::Serialize;

use super::Rule;
use super::option_codes::Counts;
use crate::model::Verdict;

#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Verdicts {
    pub must_have: u64,
    pub must_not_have: u64,
}

impl Verdicts {
    pub fn count(&mut self, verdict: Verdict) {
        self.must_have += u64::from(verdict == Verdict::MustHave);
        self.must_not_have += u64::from(verdict == Verdict::MustNotHave);
    }
}

impl Index<Verdict> for Verdicts {
    type Output = u64;

    fn index(&self, verdict: Verdict) -> &u64 {
        match verdict {
            Verdict::MustHave => &self.must_have,
            Verdict::MustNotHave => &self.must_not_have,
        }
    }
}

impl AddAssign for Verdicts {
    fn add_assign(&mut self, other: Self) {
        self.must_have += other.must_have;
        self.must_not_have += other.must_not_have;
    }
}

#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct PathCounts {
    #[serde(flatten)]
    pub verdicts: Verdicts,
    /// Eligible cells with too few observations, or a rate that is not finite.
    pub no_signal: u64,
}

#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct ByPath {
    pub attribute: PathCounts,
    pub option_code: PathCounts,
    pub r#override: Verdicts,
}

#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Summary {
    pub rules: u64,
    pub counts: ByPath,
    /// Inferred option must-not-haves for a code that only one dealer carries on that base model.
    pub single_dealer_must_not_haves: u64,
}

impl Summary {
    pub(super) fn add_rules(&mut self, rules: &[Rule], options: &Counts) {
        let rare: foldhash::HashSet<_> = options
            .codes
            .iter()
            .zip(&options.dealers_carrying)
            .filter(|&(_, &dealers)| dealers == 1)
            .map(|(&code, _)| code)
            .collect();
        self.rules += rules.len() as u64;
        for rule in rules {
            match rule.evidence {
                None => self.counts.r#override.count(rule.verdict),
                Some(_) if !rule.attribute.is_option() => self.counts.attribute.verdicts.count(rule.verdict),
                Some(_) => {
                    self.counts.option_code.verdicts.count(rule.verdict);
                    self.single_dealer_must_not_haves +=
                        u64::from(rule.verdict == Verdict::MustNotHave && rare.contains(&rule.attribute.code));
                }
            }
        }
    }

    /// Each path's name, its rules and, if it infers them, its cells with no signal.
    pub fn paths(&self) -> [(&'static str, Verdicts, Option<u64>); 3] {
        let ByPath { attribute, option_code, r#override } = self.counts;
        [
            ("attribute", attribute.verdicts, Some(attribute.no_signal)),
            ("option_code", option_code.verdicts, Some(option_code.no_signal)),
            ("override", r#override, None),
        ]
    }
}

impl AddAssign for Summary {
    fn add_assign(&mut self, other: Self) {
        self.rules += other.rules;
        self.single_dealer_must_not_haves += other.single_dealer_must_not_haves;
        self.counts.r#override += other.counts.r#override;
        for (ours, theirs) in [
            (&mut self.counts.attribute, other.counts.attribute),
            (&mut self.counts.option_code, other.counts.option_code),
        ] {
            ours.verdicts += theirs.verdicts;
            ours.no_signal += theirs.no_signal;
        }
    }
}
