//! Churn between days that were inferred apart, and so share no vocabulary.

use std::hash::BuildHasher;

use foldhash::quality::FixedState;
use itertools::{EitherOrBoth, Itertools};
use rayon::prelude::*;

use super::Rule;
use super::inference::Inference;
use crate::error::Result;
use crate::model::Verdict;

/// One day's option-code rules, each as a hash of its cell, in order.
pub struct Fingerprints(Vec<(u64, Verdict)>);

impl Fingerprints {
    /// Infers them.
    pub fn of(inference: &Inference) -> Result<Self> {
        let names = &inference.vocabulary;
        let of_base = |base| {
            let cell = |rule: &Rule| {
                (names.dealers.name(rule.dealer), names.bases.name(base), names.codes.name(rule.attribute.code))
            };
            let options = inference.rules(base)?.0.into_iter().filter(|rule| rule.attribute.is_option());
            Ok(options.map(|rule| (FixedState::default().hash_one(cell(&rule)), rule.verdict)).collect_vec())
        };
        let mut all = inference.bases().map(of_base).collect::<Result<Vec<_>>>()?.concat();
        all.par_sort_unstable();
        Ok(Self(all))
    }

    /// How many cells differ on `later`, and how many have a rule on either day.
    pub fn changed(&self, later: &Self) -> (usize, usize) {
        let cells = self.0.iter().merge_join_by(&later.0, |old, new| old.0.cmp(&new.0));
        let is_changed = |cell: &EitherOrBoth<_>| !matches!(cell, EitherOrBoth::Both(old, new) if old == new);
        (cells.clone().filter(is_changed).count(), cells.count())
    }
}
