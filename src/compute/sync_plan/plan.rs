//! The plan for one collection: a part for each dealer.

use std::cmp::Reverse;
use std::sync::Arc;

use itertools::{Itertools, chain};
use serde::Serialize;

use super::dealer::{Change, DealerPlan};
use super::tally::Tally;
use super::wanted::Wanted;
use crate::model::Id;

const MOST_AFFECTED: usize = 10;
const SAMPLES_OF_EACH_KIND: usize = 5;

/// What would make one collection right.
pub struct Plan {
    pub wanted: Arc<Wanted>,
    pub dealers: Vec<DealerPlan>,
    /// Our dealers' ids that the collection holds in another BSON type.
    pub mistyped_dealers: Vec<Id>,
    /// Documents that could be this market's, of dealers that it does not know. They are counted only if the plan
    /// [finds few of its keys](Self::finds_few_keys).
    pub unknown_dealers_documents: u64,
}

/// One dealer's changes, counted.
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
    pub most_affected: Vec<Affected>,
    pub samples: Vec<Change>,
}

impl Plan {
    /// The plan for an empty collection. Observing live documents corrects it.
    pub fn new(wanted: Arc<Wanted>, restamps: bool) -> Self {
        let dealers = wanted.dealers.keys().map(|id| DealerPlan::new(wanted.clone(), id.clone(), restamps)).collect();
        Self { wanted, dealers, mistyped_dealers: Vec::new(), unknown_dealers_documents: 0 }
    }

    /// The counts of every dealer, added up.
    pub fn tally(&self) -> Tally {
        self.dealers.iter().map(DealerPlan::tally).sum()
    }

    /// A count of each dealer's, added up.
    pub fn total(&self, count: impl Fn(&DealerPlan) -> u64) -> u64 {
        self.dealers.iter().map(count).sum()
    }

    /// Whether fewer than a tenth of the wanted documents exist.
    pub fn finds_few_keys(&self) -> bool {
        let tally = self.tally();
        (tally.wanted() - tally.inserted) * 10 < tally.wanted()
    }

    /// Every insert, update and retirement, dealer by dealer.
    pub fn changes(&self) -> impl Iterator<Item = Change> {
        self.dealers.iter().flat_map(|dealer| chain!(dealer.inserts(), dealer.updates(), dealer.retirements()))
    }

    /// The counts, with enough detail to judge them by.
    pub fn overview(&self) -> Overview {
        let affected = self.dealers.iter().map(|dealer| {
            let Tally { inserted, updated, retired, .. } = dealer.tally();
            Affected { dealer_id: dealer.id.clone(), inserted, updated, retired }
        });
        let size = |dealer: &Affected| dealer.inserted + dealer.updated + dealer.retired;
        let affected = affected.filter(|dealer| size(dealer) > 0).sorted_by_key(|dealer| Reverse(size(dealer)));
        let dealers = || self.dealers.iter();
        let samples = chain!(
            dealers().flat_map(DealerPlan::inserts).take(SAMPLES_OF_EACH_KIND),
            dealers().flat_map(DealerPlan::updates).take(SAMPLES_OF_EACH_KIND),
            dealers().flat_map(DealerPlan::retirements).take(SAMPLES_OF_EACH_KIND),
        );
        let settings = &self.wanted.settings;
        Overview {
            name: settings.name.clone(),
            collection: settings.collection.clone(),
            tally: self.tally(),
            most_affected: affected.take(MOST_AFFECTED).collect(),
            samples: samples.collect(),
        }
    }
}
