//! How one set of rules differs from another: the what-if of a dry run, the churn from day to day, and the flips that
//! the audit counts.

use std::hash::BuildHasher;
use std::ops::AddAssign;

use foldhash::HashSet;
use foldhash::quality::FixedState;
use itertools::{EitherOrBoth, Itertools};
use rayon::prelude::*;
use serde::Serialize;

use super::Rule;
use super::inference::Inference;
use super::stored::{Stored, StoredRule};
use super::summary::Verdicts;
use super::vocabulary::Vocabulary;
use crate::error::Result;
use crate::model::number::BaseModel;
use crate::model::{Id, Verdict};

const SAMPLES_OF_EACH_KIND: usize = 5;

/// What became of a cell's rule.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Change {
    Added,
    Dropped,
    Flipped,
}

/// How many cells changed in each way.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Churn {
    pub added: u64,
    pub flipped: u64,
    pub dropped: u64,
}

/// What writing some rules would do to the stored ones.
#[derive(Debug, Default, Serialize)]
pub struct Changes {
    #[serde(flatten)]
    pub churn: Churn,
    pub unchanged: u64,
    pub samples: Vec<Sample>,
}

/// One changed cell, by name.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Sample {
    pub change: Change,
    pub dealer_id: Id,
    pub base_model_id: Id,
    pub attribute_type: String,
    pub attribute_code: String,
    pub from: Option<Verdict>,
    pub to: Option<Verdict>,
}

/// A cell's rule before and after. It has at least one.
type Cell = EitherOrBoth<StoredRule>;

/// Every cell of one base model that has a rule on either side.
fn cells(
    before: impl Iterator<Item = StoredRule>,
    after: impl Iterator<Item = StoredRule>,
) -> impl Iterator<Item = Cell> {
    // The stable sort is the one that profits from the long runs that rules come in.
    before
        .sorted()
        .merge_join_by(after.sorted(), |old, new| (old.dealer, old.attribute).cmp(&(new.dealer, new.attribute)))
}

fn change(cell: &Cell) -> Option<Change> {
    match cell {
        Cell::Both(old, new) if old == new => None,
        Cell::Both(..) => Some(Change::Flipped),
        Cell::Left(_) => Some(Change::Dropped),
        Cell::Right(_) => Some(Change::Added),
    }
}

impl Churn {
    /// Between two days that were read with one vocabulary.
    pub fn between(before: &Stored, after: &Stored, vocabulary: &Vocabulary) -> Self {
        let of_base = |base| {
            let mut churn = Self::default();
            for change in cells(before.of_base(base), after.of_base(base)).filter_map(|cell| change(&cell)) {
                *churn.count_of(change) += 1;
            }
            churn
        };
        vocabulary.bases.numbers().par_bridge().map(of_base).reduce(Self::default, Self::plus)
    }

    fn count_of(&mut self, change: Change) -> &mut u64 {
        match change {
            Change::Added => &mut self.added,
            Change::Dropped => &mut self.dropped,
            Change::Flipped => &mut self.flipped,
        }
    }

    fn plus(self, other: Self) -> Self {
        Self {
            added: self.added + other.added,
            flipped: self.flipped + other.flipped,
            dropped: self.dropped + other.dropped,
        }
    }
}

/// One day's option-code rules, in a form that compares with a day that was inferred apart.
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

impl Changes {
    /// What one base model's new `rules` would do to the `stored` ones.
    pub fn of(inference: &Inference, base: BaseModel, rules: &[Rule], stored: &Stored) -> Self {
        let mut changes = Self::default();
        for cell in cells(stored.of_base(base), rules.iter().map(StoredRule::from)) {
            let Some(change) = change(&cell) else {
                changes.unchanged += 1;
                continue;
            };
            let count = changes.churn.count_of(change);
            *count += 1;
            if *count <= SAMPLES_OF_EACH_KIND as u64 {
                changes.samples.push(Sample::of(inference, base, change, cell));
            }
        }
        changes
    }
}

impl AddAssign for Changes {
    fn add_assign(&mut self, other: Self) {
        self.churn = self.churn.plus(other.churn);
        self.unchanged += other.unchanged;
        let by_kind = self.samples.drain(..).chain(other.samples).sorted().chunk_by(|sample| sample.change);
        self.samples = by_kind.into_iter().flat_map(|(_, samples)| samples.take(SAMPLES_OF_EACH_KIND)).collect();
    }
}

impl Sample {
    fn of(inference: &Inference, base: BaseModel, change: Change, cell: Cell) -> Self {
        let names = &inference.vocabulary;
        let (from, to) = cell.clone().map_any(|old| old.verdict, |new| new.verdict).left_and_right();
        let rule = cell.into_left();
        Self {
            change,
            dealer_id: inference.dealer_type.id(&names.dealers.name(rule.dealer)),
            base_model_id: inference.base_type.id(&names.bases.name(base)),
            attribute_type: names.types.name(rule.attribute.kind).to_string(),
            attribute_code: names.codes.name(rule.attribute.code).to_string(),
            from,
            to,
        }
    }
}

/// Counts one base model's rules that have flipped, by the verdict that they had. It runs every night, so it sorts
/// nothing: one side of a flip is always a must-have, and those are few.
pub fn flips(before: impl Iterator<Item = StoredRule> + Clone, after: &[Rule]) -> Verdicts {
    let after = after.iter().map(StoredRule::from);
    Verdicts {
        must_have: must_haves_opposed(before.clone(), after.clone()),
        must_not_have: must_haves_opposed(after, before),
    }
}

/// How many must-haves among `ours` are must-not-haves among `theirs`.
fn must_haves_opposed(ours: impl Iterator<Item = StoredRule>, theirs: impl Iterator<Item = StoredRule>) -> u64 {
    let cell = |rule: StoredRule| (rule.dealer, rule.attribute);
    let must_haves: HashSet<_> = ours.filter(|rule| rule.verdict == Verdict::MustHave).map(cell).collect();
    theirs.filter(|&rule| rule.verdict == Verdict::MustNotHave && must_haves.contains(&cell(rule))).count() as u64
}
