//! Rules counted by path and verdict.

use std::ops::{AddAssign, Index};

use serde::Serialize;

use super::Rule;
use super::option_codes::Counts;
use super::profile::Observed;
use crate::model::Verdict;
use crate::model::number::{Code, Dealer};

/// A count for each verdict.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Verdicts {
    pub must_have: u64,
    pub must_not_have: u64,
}

impl Verdicts {
    /// Counts one more.
    pub fn count(&mut self, verdict: Verdict) {
        match verdict {
            Verdict::MustHave => self.must_have += 1,
            Verdict::MustNotHave => self.must_not_have += 1,
        }
    }

    /// Both together.
    pub fn total(self) -> u64 {
        self.must_have + self.must_not_have
    }
}

impl FromIterator<Verdict> for Verdicts {
    fn from_iter<I: IntoIterator<Item = Verdict>>(verdicts: I) -> Self {
        let mut counts = Self::default();
        verdicts.into_iter().for_each(|verdict| counts.count(verdict));
        counts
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

/// What one path of inference found.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct PathCounts {
    #[serde(flatten)]
    pub verdicts: Verdicts,
    /// Eligible cells with too few observations, or a rate that is not finite.
    pub no_signal: u64,
}

/// The two paths, and the overrides.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct ByPath {
    pub attribute: PathCounts,
    pub option_code: PathCounts,
    pub r#override: Verdicts,
}

/// The rules of one base model or, added up, of a market.
#[derive(Debug, Default, Serialize)]
pub struct Summary {
    pub rules: u64,
    pub counts: ByPath,
    #[serde(rename = "single_dealer_must_not_haves")]
    pub codes: CodeSpread,
    #[serde(skip)]
    pub(super) observed: Observed,
}

/// How widely each option code is carried in the whole market.
#[derive(Debug, Default)]
pub struct CodeSpread(foldhash::HashMap<Code, Spread>);

#[derive(Debug)]
struct Spread {
    only_dealer: Option<Dealer>,
    inferred_must_not_haves: u64,
}

impl CodeSpread {
    /// Rules against a code that may be just one dealer's own accessory.
    pub fn single_dealer_must_not_haves(&self) -> u64 {
        let single = self.0.values().filter(|spread| spread.only_dealer.is_some());
        single.map(|spread| spread.inferred_must_not_haves).sum()
    }

    fn add(&mut self, code: Code, only_dealer: Option<Dealer>, must_not_haves: u64) {
        let spread = self.0.entry(code).or_insert(Spread { only_dealer, inferred_must_not_haves: 0 });
        if spread.only_dealer != only_dealer {
            spread.only_dealer = None;
        }
        spread.inferred_must_not_haves += must_not_haves;
    }
}

impl Serialize for CodeSpread {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_u64(self.single_dealer_must_not_haves())
    }
}

impl Summary {
    /// Counts one base model's.
    pub(super) fn add_rules(&mut self, rules: &[Rule], options: &Counts) {
        options.carried_codes().for_each(|(code, only_dealer)| self.codes.add(code, only_dealer, 0));
        self.rules += rules.len() as u64;
        for rule in rules {
            match rule.evidence {
                None => self.counts.r#override.count(rule.verdict),
                Some(_) if !rule.attribute.is_option() => self.counts.attribute.verdicts.count(rule.verdict),
                Some(_) => {
                    self.counts.option_code.verdicts.count(rule.verdict);
                    if rule.verdict == Verdict::MustNotHave
                        && let Some(spread) = self.codes.0.get_mut(&rule.attribute.code)
                    {
                        spread.inferred_must_not_haves += 1;
                    }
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
        self.observed += other.observed;
        for (code, spread) in other.codes.0 {
            self.codes.add(code, spread.only_dealer, spread.inferred_must_not_haves);
        }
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
