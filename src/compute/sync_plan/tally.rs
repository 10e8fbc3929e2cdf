//! What became of the documents, in five counts.

use std::iter::Sum;

use serde::{Deserialize, Serialize};

/// The first four add up to the wanted documents.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Tally {
    pub inserted: u64,
    pub updated: u64,
    pub unchanged: u64,
    pub skipped_locked: u64,
    pub retired: u64,
}

impl Tally {
    /// The documents that the collection should have.
    pub fn wanted(&self) -> u64 {
        self.inserted + self.updated + self.unchanged + self.skipped_locked
    }

    /// Each count under its name.
    pub fn outcomes(&self) -> [(&'static str, u64); 5] {
        let Self { inserted, updated, unchanged, skipped_locked, retired } = *self;
        [
            ("inserted", inserted),
            ("updated", updated),
            ("unchanged", unchanged),
            ("skipped_locked", skipped_locked),
            ("retired", retired),
        ]
    }
}

impl Sum for Tally {
    fn sum<I: Iterator<Item = Self>>(tallies: I) -> Self {
        tallies.fold(Self::default(), |a, b| Self {
            inserted: a.inserted + b.inserted,
            updated: a.updated + b.updated,
            unchanged: a.unchanged + b.unchanged,
            skipped_locked: a.skipped_locked + b.skipped_locked,
            retired: a.retired + b.retired,
        })
    }
}
