//! A step's inputs, summed up in a few figures.

use std::collections::BTreeSet;
use std::ops::AddAssign;

use serde::Serialize;

use crate::model::{Asset, StoredProfile};

const SAMPLES: usize = 3;
/// Below this share, a join is worth a warning even with no earlier night to compare with.
const WEAK_JOIN: f64 = 0.5;

/// What a figure measures, which decides how far it may move.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Measure {
    /// It is shown, and never judged.
    Context,
    /// Vehicles, or rows of statistics.
    Volume,
    Dealers,
    /// Dealers that use the app, which any number may join.
    ActiveDealers,
    /// Models, or the values that they offer, of which one model has up to `each`. A catalog may grow at will.
    Catalog {
        each: u32,
    },
    /// Models that the predicate is true for. They leave the order books in batches.
    Orderable,
    /// The share of `of` rows that find their partner in another table.
    Partnered {
        of: u64,
    },
    /// The share of `of` rows that have some value.
    Filled {
        of: u64,
    },
    /// An average over `of` rows.
    Mean {
        of: u64,
    },
}

/// One named number.
#[derive(Clone, Debug)]
pub(super) struct Figure {
    pub name: String,
    pub value: f64,
    pub measure: Measure,
}

/// How many rows found their partner in another table.
#[derive(Clone, Debug, Default)]
pub struct Join {
    pub rows: u64,
    pub matched: u64,
    /// A few of the keys that found none.
    pub samples: BTreeSet<String>,
}

impl Join {
    /// Counts `rows` that have one key. The key is asked for only if it is needed as a sample.
    pub fn add<K: ToString>(&mut self, rows: u64, matched: bool, key: impl FnOnce() -> K) {
        self.rows += rows;
        if matched {
            self.matched += rows;
        } else if self.wants_samples() {
            self.samples.insert(key().to_string());
        }
    }

    /// Whether there is room for another sample.
    pub fn wants_samples(&self) -> bool {
        self.samples.len() < SAMPLES
    }
}

impl AddAssign for Join {
    fn add_assign(&mut self, other: Self) {
        self.rows += other.rows;
        self.matched += other.matched;
        self.samples = self.samples.union(&other.samples).take(SAMPLES).cloned().collect();
    }
}

/// A join that matched little or nothing.
#[derive(Clone, Debug)]
pub struct WeakJoin {
    pub from: Asset,
    pub key: &'static str,
    pub to: Asset,
    pub join: Join,
}

/// It serialises as a map of names to numbers.
#[derive(Clone, Debug, Default)]
pub struct Profile {
    pub(super) figures: Vec<Figure>,
    pub weak_joins: Vec<WeakJoin>,
    /// See [`StoredProfile::basis`].
    pub basis: String,
    /// See [`StoredProfile::fingerprint`].
    pub fingerprint: Option<String>,
}

impl Profile {
    /// Adds a count.
    pub fn count(&mut self, name: impl Into<String>, count: impl TryInto<u64>, measure: Measure) {
        self.figures.push(Figure { name: name.into(), value: count.try_into().unwrap_or(0) as f64, measure });
    }

    /// Adds a share or a mean. With no rows to take it over, there is no figure.
    pub fn ratio(&mut self, name: &str, total: f64, measure: Measure) {
        if let Measure::Partnered { of } | Measure::Filled { of } | Measure::Mean { of } = measure
            && of > 0
        {
            let value = (total / of as f64 * 1e4).round() / 1e4;
            self.figures.push(Figure { name: name.into(), value, measure });
        }
    }

    /// Adds the share of a join that found its partner, and notes the join if it is weak.
    pub fn join(&mut self, name: &str, join: &Join, from: &Asset, key: &'static str, to: &Asset) {
        self.ratio(name, join.matched as f64, Measure::Partnered { of: join.rows });
        self.note_if_weak(join, from, key, to);
    }

    /// For a join that gets a warning, and is not audited.
    pub fn note_if_weak(&mut self, join: &Join, from: &Asset, key: &'static str, to: &Asset) {
        if (join.matched as f64) < WEAK_JOIN * join.rows as f64 {
            self.weak_joins.push(WeakJoin { from: from.clone(), key, to: to.clone(), join: join.clone() });
        }
    }

    /// Each figure's name and value.
    pub fn figures(&self) -> impl Iterator<Item = (&str, f64)> {
        self.figures.iter().map(|figure| (figure.name.as_str(), figure.value))
    }

    /// The part that is kept for later nights.
    pub fn stored(&self) -> StoredProfile {
        let number = |value: f64| match value.fract() {
            0.0 => Some((value as u64).into()),
            _ => serde_json::Number::from_f64(value),
        };
        StoredProfile {
            figures: self.figures().filter_map(|(name, value)| Some((name.to_owned(), number(value)?))).collect(),
            basis: self.basis.clone(),
            fingerprint: self.fingerprint.clone(),
        }
    }
}

impl Serialize for Profile {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.stored().figures.serialize(serializer)
    }
}
