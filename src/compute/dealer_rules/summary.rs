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

#[derive(Debug, Default, Serialize)]
pub struct Summary {
    pub rules: u64,
    pub counts: ByPath,
    #[serde(rename = "single_dealer_must_not_haves")]
    pub codes: CodeSpread,
}

/// For each option code: its dealer, if the whole market has only one that carries it, and its inferred must-not-haves.
#[derive(Debug, Default)]
pub struct CodeSpread(foldhash::HashMap<u32, (Option<u32>, u64)>);

impl CodeSpread {
    pub fn single_dealer_must_not_haves(&self) -> u64 {
        self.0.values().filter(|(dealer, _)| dealer.is_some()).map(|(_, rules)| rules).sum()
    }

    fn add(&mut self, code: u32, dealer: Option<u32>, must_not_haves: u64) {
        let (only, rules) = self.0.entry(code).or_insert((dealer, 0));
        *only = only.filter(|_| *only == dealer);
        *rules += must_not_haves;
    }
}

impl Serialize for CodeSpread {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_u64(self.single_dealer_must_not_haves())
    }
}

impl Summary {
    pub(super) fn add_rules(&mut self, rules: &[Rule], options: &Counts) {
        options.carried_codes().for_each(|(code, only_dealer)| self.codes.add(code, only_dealer, 0));
        self.rules += rules.len() as u64;
        for rule in rules {
            match rule.evidence {
                None => self.counts.r#override.count(rule.verdict),
                Some(_) if !rule.attribute.is_option() => self.counts.attribute.verdicts.count(rule.verdict),
                Some(_) => {
                    self.counts.option_code.verdicts.count(rule.verdict);
                    self.codes
                        .0
                        .entry(rule.attribute.code)
                        .and_modify(|(_, rules)| *rules += u64::from(rule.verdict == Verdict::MustNotHave));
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
        other.codes.0.into_iter().for_each(|(code, (dealer, rules))| self.codes.add(code, dealer, rules));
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
