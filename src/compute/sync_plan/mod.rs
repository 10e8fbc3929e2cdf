//! Compares the documents that a collection should have with those that it has, before anything is written.

mod dealer;
mod document;
mod guards;
mod identities;
mod wanted;

use std::iter::Sum;

use itertools::Itertools;
use serde::Serialize;

pub use dealer::{Action, Change, DealerPlan};
pub use document::{DocumentId, Live, Shape, field, id_from_bson, id_to_bson, to_json};
pub use guards::{Allowances, Refusal, Situation};
pub use identities::Identities;
pub use wanted::{Key, Wanted};

use crate::model::Id;

const MOST_AFFECTED: usize = 10;
const SAMPLES_OF_EACH_KIND: usize = 5;

pub struct Plan<'a> {
    pub wanted: &'a Wanted,
    pub dealers: Vec<DealerPlan<'a>>,
    /// Our dealers' ids that the collection holds in another BSON type.
    pub mistyped_dealers: Vec<Id>,
}

/// The first four add up to the wanted documents.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, serde::Deserialize)]
pub struct Tally {
    pub inserted: u64,
    pub updated: u64,
    pub unchanged: u64,
    pub skipped_locked: u64,
    pub retired: u64,
}

impl Tally {
    pub fn wanted(&self) -> u64 {
        self.inserted + self.updated + self.unchanged + self.skipped_locked
    }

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

#[derive(Serialize)]
pub struct Affected {
    pub dealer_id: Id,
    pub inserted: u64,
    pub updated: u64,
    pub retired: u64,
}

/// What a sync did, or would do.
#[derive(Serialize)]
pub struct Overview {
    pub name: String,
    pub collection: String,
    #[serde(flatten)]
    pub tally: Tally,
    pub refusals: Vec<Refusal>,
    pub most_affected: Vec<Affected>,
    pub samples: Vec<Change>,
}

impl<'a> Plan<'a> {
    /// The plan for an empty collection. Observing live documents corrects it.
    pub fn new(wanted: &'a Wanted) -> Self {
        let dealers =
            wanted.dealers.iter().map(|(id, documents)| DealerPlan::new(wanted, id.clone(), documents)).collect();
        Self { wanted, dealers, mistyped_dealers: Vec::new() }
    }

    pub fn tally(&self) -> Tally {
        self.dealers.iter().map(DealerPlan::tally).sum()
    }

    pub fn changes(&self) -> impl Iterator<Item = Change> {
        self.dealers.iter().flat_map(|dealer| dealer.inserts().chain(dealer.updates()).chain(dealer.retirements()))
    }

    pub fn overview(&self, refusals: Vec<Refusal>) -> Overview {
        let affected = self.dealers.iter().map(|dealer| (dealer, dealer.tally())).map(
            |(dealer, Tally { inserted, updated, retired, .. })| Affected {
                dealer_id: dealer.id.clone(),
                inserted,
                updated,
                retired,
            },
        );
        let size = |dealer: &Affected| dealer.inserted + dealer.updated + dealer.retired;
        let affected =
            affected.filter(|dealer| size(dealer) > 0).sorted_by_key(|dealer| std::cmp::Reverse(size(dealer)));
        let dealers = || self.dealers.iter();
        let samples = itertools::chain!(
            dealers().flat_map(DealerPlan::inserts).take(SAMPLES_OF_EACH_KIND),
            dealers().flat_map(DealerPlan::updates).take(SAMPLES_OF_EACH_KIND),
            dealers().flat_map(DealerPlan::retirements).take(SAMPLES_OF_EACH_KIND),
        );
        let settings = &self.wanted.settings;
        Overview {
            name: settings.name.clone(),
            collection: settings.collection.clone(),
            tally: self.tally(),
            refusals,
            most_affected: affected.take(MOST_AFFECTED).collect(),
            samples: samples.collect(),
        }
    }
}
