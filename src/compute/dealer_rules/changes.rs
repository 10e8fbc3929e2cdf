//! How one set of rules differs from another: the what-if of a dry run, and the churn from day to day.

use itertools::{EitherOrBoth, Itertools};
use rayon::prelude::*;
use serde::Serialize;

use super::{Inference, Stored, StoredRule, Summary, Vocabulary};
use crate::error::Result;
use crate::model::{Id, Verdict};

const SAMPLES_OF_EACH_KIND: usize = 5;

#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Churn {
    pub added: u64,
    pub flipped: u64,
    pub dropped: u64,
}

#[derive(Debug, Default, Serialize)]
pub struct Changes {
    #[serde(flatten)]
    pub churn: Churn,
    pub unchanged: u64,
    pub samples: Vec<Sample>,
}

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Sample {
    pub change: &'static str,
    pub dealer_id: Id,
    pub base_model_id: Id,
    pub attribute_type: String,
    pub attribute_code: String,
    pub from: Option<Verdict>,
    pub to: Option<Verdict>,
}

/// A cell whose verdict differs: the rule on either side, the verdict before, and the verdict after.
type Difference = (StoredRule, Option<Verdict>, Option<Verdict>);

impl Changes {
    /// What writing `inference` would do to `stored`.
    pub fn of(inference: &Inference, stored: &Stored) -> Result<(Self, Summary)> {
        let names = &inference.vocabulary;
        let of_base = |base| {
            let (rules, summary) = inference.rules(base)?;
            let rules = rules.iter().map(|rule| StoredRule {
                dealer: rule.dealer,
                attribute: rule.attribute,
                verdict: rule.verdict,
            });
            let (mut changes, examples) = Self::between(stored.of_base(base), rules.collect());
            let sample = |(change, (rule, from, to)): (&'static str, Difference)| Sample {
                change,
                dealer_id: inference.dealer_type.id(&names.dealers.name(rule.dealer)),
                base_model_id: inference.base_type.id(&names.bases.name(base)),
                attribute_type: names.types.name(rule.attribute.kind).to_string(),
                attribute_code: names.codes.name(rule.attribute.code).to_string(),
                from,
                to,
            };
            changes.samples = examples.into_iter().map(sample).collect();
            Ok((changes, summary))
        };
        let add = |(changes, mut summary): (Self, Summary), (more, other)| {
            summary += other;
            Ok((changes.plus(more), summary))
        };
        inference.bases().into_par_iter().map(of_base).try_reduce(Default::default, add)
    }

    fn between(mut before: Vec<StoredRule>, mut after: Vec<StoredRule>) -> (Self, Vec<(&'static str, Difference)>) {
        // The stable sort is the one that profits from the long runs that rules come in.
        before.sort();
        after.sort();
        let (mut changes, mut examples) = (Self::default(), Vec::new());
        for pair in before
            .into_iter()
            .merge_join_by(after, |old, new| (old.dealer, old.attribute).cmp(&(new.dealer, new.attribute)))
        {
            let (change, count, difference) = match pair {
                EitherOrBoth::Both(old, new) if old == new => {
                    changes.unchanged += 1;
                    continue;
                }
                EitherOrBoth::Both(old, new) => {
                    ("flipped", &mut changes.churn.flipped, (new, Some(old.verdict), Some(new.verdict)))
                }
                EitherOrBoth::Left(old) => ("dropped", &mut changes.churn.dropped, (old, Some(old.verdict), None)),
                EitherOrBoth::Right(new) => ("added", &mut changes.churn.added, (new, None, Some(new.verdict))),
            };
            *count += 1;
            examples.extend((*count <= SAMPLES_OF_EACH_KIND as u64).then_some((change, difference)));
        }
        (changes, examples)
    }

    fn plus(self, other: Self) -> Self {
        let (ours, theirs) = (self.churn, other.churn);
        let by_kind = self.samples.into_iter().chain(other.samples).sorted().chunk_by(|sample| sample.change);
        Self {
            churn: Churn {
                added: ours.added + theirs.added,
                flipped: ours.flipped + theirs.flipped,
                dropped: ours.dropped + theirs.dropped,
            },
            unchanged: self.unchanged + other.unchanged,
            samples: by_kind.into_iter().flat_map(|(_, samples)| samples.take(SAMPLES_OF_EACH_KIND)).collect(),
        }
    }
}

impl Churn {
    pub fn between(before: &Stored, after: &Stored, vocabulary: &Vocabulary) -> Self {
        let of_base = |base| Changes::between(before.of_base(base), after.of_base(base)).0;
        (0..vocabulary.bases.count()).into_par_iter().map(of_base).reduce(Changes::default, Changes::plus).churn
    }
}
