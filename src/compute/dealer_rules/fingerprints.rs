//! Churn between days that were inferred apart, and so share no vocabulary.

use std::collections::BTreeMap;
use std::hash::BuildHasher;
use std::sync::Arc;

use foldhash::quality::FixedState;
use itertools::{EitherOrBoth, Itertools};
use rayon::prelude::*;

use super::Rule;
use super::inference::Inference;
use crate::error::Result;
use crate::model::number::Number;

/// One day's option-code rules by `base_model_id`, in order. Each is a hash of its cell, with its verdict in the last
/// bit.
pub struct Fingerprints(BTreeMap<Arc<str>, Vec<u64>>);

impl Fingerprints {
    /// Infers them.
    pub fn of(inference: &Inference) -> Result<Self> {
        let (names, hasher) = (&inference.vocabulary, FixedState::default());
        let [dealers, codes] =
            [names.dealers.all(), names.codes.all()].map(|all| all.iter().map(|it| hasher.hash_one(it)).collect_vec());
        let fingerprint = |rule: &Rule| {
            hasher.hash_one((dealers[rule.dealer.index()], codes[rule.attribute.code.index()])) << 1
                | rule.verdict as u64
        };
        let of_base = |base| {
            let (rules, _) = inference.rules(base)?;
            let options = rules.iter().filter(|rule| rule.attribute.is_option());
            Ok((names.bases.name(base), options.map(fingerprint).sorted_unstable().collect()))
        };
        inference.bases().map(of_base).collect::<Result<_>>().map(Self)
    }

    /// How many cells differ on `later`, and how many have a rule on either day.
    pub fn changed(&self, later: &Self) -> (usize, usize) {
        let (mut changed, mut cells) = (0, 0);
        for base in self.0.keys().merge(later.0.keys()).dedup() {
            let [old, new] = [self, later].map(|day| day.0.get(base).into_iter().flatten());
            for cell in old.merge_join_by(new, |&old, &new| (old >> 1).cmp(&(new >> 1))) {
                changed += usize::from(!matches!(cell, EitherOrBoth::Both(old, new) if old == new));
                cells += 1;
            }
        }
        (changed, cells)
    }
}
