//! How one set of rules differs from another: the what-if of a dry run, the churn from day to day, and the flips that
//! the audit counts.

use std::cell::LazyCell;
use std::ops::AddAssign;

use foldhash::HashSet;
use itertools::{EitherOrBoth, Itertools};
use rayon::prelude::*;
use serde::Serialize;

use super::Rule;
use super::inference::Inference;
use super::stored::{Stored, StoredRule};
use super::summary::Verdicts;
use super::vocabulary::{Attribute, Vocabulary};
use crate::model::number::{BaseModel, Dealer};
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
    /// As if the settings had been the same.
    #[serde(skip)]
    causes: Causes,
}

/// The changed cells by their cause, as far as the rules on the two sides can tell.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Causes {
    /// On one side the dealer has no rule at all on that path of the base model.
    pub observations: u64,
    /// None of the others.
    pub rate: u64,
    /// A must-not-have for a code that no dealer has a rule for on the other side.
    pub eligibility: u64,
    pub settings: u64,
}

/// What one side has rules for, within a base model.
struct Reach {
    /// Each dealer, with whether the path is that of the option codes.
    pairs: HashSet<(Dealer, bool)>,
    attributes: HashSet<Attribute>,
}

impl Reach {
    fn of<'a>(rules: impl Iterator<Item = &'a StoredRule> + Clone) -> Self {
        let pairs = rules.clone().map(|rule| (rule.dealer, rule.attribute.is_option())).dedup().collect();
        Self { pairs, attributes: rules.map(|rule| rule.attribute).collect() }
    }

    /// The count for a rule that only the other side has.
    fn cause_of_lack<'a>(&self, rule: &StoredRule, causes: &'a mut Causes) -> &'a mut u64 {
        if !self.pairs.contains(&(rule.dealer, rule.attribute.is_option())) {
            &mut causes.observations
        } else if rule.verdict == Verdict::MustNotHave && !self.attributes.contains(&rule.attribute) {
            &mut causes.eligibility
        } else {
            &mut causes.rate
        }
    }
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
fn cells(before: impl Iterator<Item = StoredRule>, after: impl Iterator<Item = StoredRule>) -> Vec<Cell> {
    let cell = |rule: &StoredRule| (rule.dealer, rule.attribute);
    // The stable sort is the one that profits from the long runs that rules come in.
    before.sorted().merge_join_by(after.sorted(), |old, new| cell(old).cmp(&cell(new))).collect()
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
        let of_base = |base| Self::of(&cells(before.of_base(base), after.of_base(base)));
        vocabulary.bases.numbers().par_bridge().map(of_base).reduce(Self::default, Self::plus)
    }

    /// A change of settings takes all the blame: only a second inference could tell its share.
    pub fn causes(&self, settings_differ: bool) -> Causes {
        let settings = self.added + self.flipped + self.dropped;
        if settings_differ { Causes { settings, ..Causes::default() } } else { self.causes }
    }

    fn of(cells: &[Cell]) -> Self {
        let before = LazyCell::new(|| Reach::of(cells.iter().filter_map(|cell| cell.as_ref().left())));
        let after = LazyCell::new(|| Reach::of(cells.iter().filter_map(|cell| cell.as_ref().right())));
        let mut churn = Self::default();
        for cell in cells {
            let (count, cause) = match cell {
                Cell::Both(old, new) if old == new => continue,
                Cell::Both(..) => (&mut churn.flipped, &mut churn.causes.rate),
                Cell::Left(old) => (&mut churn.dropped, after.cause_of_lack(old, &mut churn.causes)),
                Cell::Right(new) => (&mut churn.added, before.cause_of_lack(new, &mut churn.causes)),
            };
            *count += 1;
            *cause += 1;
        }
        churn
    }

    fn plus(self, other: Self) -> Self {
        Self {
            added: self.added + other.added,
            flipped: self.flipped + other.flipped,
            dropped: self.dropped + other.dropped,
            causes: Causes {
                observations: self.causes.observations + other.causes.observations,
                rate: self.causes.rate + other.causes.rate,
                eligibility: self.causes.eligibility + other.causes.eligibility,
                settings: 0,
            },
        }
    }
}

impl Changes {
    /// What one base model's new `rules` would do to the `stored` ones.
    pub fn of(inference: &Inference, base: BaseModel, rules: &[Rule], stored: &Stored) -> Self {
        let cells = cells(stored.of_base(base), rules.iter().map(StoredRule::from));
        let samples = [Change::Added, Change::Dropped, Change::Flipped].into_iter().flat_map(|kind| {
            let of_kind = cells.iter().filter(move |cell| change(cell) == Some(kind)).take(SAMPLES_OF_EACH_KIND);
            of_kind.map(move |cell| Sample::of(inference, base, kind, cell.clone()))
        });
        let unchanged = cells.iter().filter(|cell| change(cell).is_none()).count() as u64;
        Self { churn: Churn::of(&cells), unchanged, samples: samples.collect() }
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
