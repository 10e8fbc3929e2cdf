//! Numbers for feature ids. The inventory holds tens of millions of them, so this is the step's hottest lookup.

use std::sync::{PoisonError, RwLock};

use arrow::array::{Array, StringArray};
use xxhash_rust::xxh3::xxh3_128;

use crate::model::Labels;
use crate::model::number::{Feature, Number};

/// Nothing ever needs an id's text back, so its 128-bit hash stands in, and a lookup follows no pointer.
#[derive(Default)]
pub struct FeatureIds(RwLock<foldhash::HashMap<[u8; 16], Feature>>);

/// The numbers of the last dictionary that a thread met. A row group's batches all share one.
#[derive(Default)]
pub struct LastDictionary(Option<(StringArray, Vec<Option<Feature>>)>);

impl FeatureIds {
    /// The number of every row of a key column, which has no nulls.
    pub fn number_all(&self, labels: &Labels) -> Vec<Feature> {
        let hashes = hashes(labels.dictionary());
        let mut known = self.0.write().unwrap_or_else(PoisonError::into_inner);
        let number = |hash| {
            let next = Feature::at(known.len());
            *known.entry(hash).or_insert(next)
        };
        labels.spread(Feature::at(0), &hashes.into_iter().map(number).collect::<Vec<_>>())
    }

    /// `None` for a null, and for an id that the catalog lacks.
    pub fn find_all(&self, labels: &Labels, last: &mut LastDictionary) -> Vec<Option<Feature>> {
        let dictionary = labels.dictionary();
        last.0.take_if(|(other, _)| !other.to_data().ptr_eq(&dictionary.to_data()));
        let (_, numbers) = last.0.get_or_insert_with(|| {
            let known = self.0.read().unwrap_or_else(PoisonError::into_inner);
            let numbers = hashes(dictionary).iter().map(|hash| known.get(hash).copied()).collect();
            (dictionary.clone(), numbers)
        });
        labels.spread(None, numbers)
    }
}

/// Hashing first leaves the lookups a loop whose cache misses overlap.
fn hashes(ids: &StringArray) -> Vec<[u8; 16]> {
    ids.iter().map(|id| xxh3_128(id.unwrap_or_default().as_bytes()).to_ne_bytes()).collect()
}
