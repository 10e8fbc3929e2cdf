//! Numbers for feature ids. The inventory holds tens of millions of them, so this is the step's hottest lookup.

use std::sync::{PoisonError, RwLock};

use arrow::array::{Array, StringArray};
use xxhash_rust::xxh3::xxh3_128;

use crate::model::{Labels, Names};

/// Nothing ever needs an id's text back, so its 128-bit hash stands in, and a lookup follows no pointer.
#[derive(Default)]
pub struct FeatureIds(RwLock<foldhash::HashMap<[u8; 16], u32>>);

/// The numbers of the last dictionary that a thread met. A row group's batches all share one.
#[derive(Default)]
pub struct LastDictionary(Option<(StringArray, Vec<u32>)>);

impl FeatureIds {
    pub fn number_all(&self, labels: &Labels) -> Vec<u32> {
        let hashes = hashes(labels.dictionary());
        let mut known = self.0.write().unwrap_or_else(PoisonError::into_inner);
        let number = |hash| {
            let next = known.len() as u32;
            *known.entry(hash).or_insert(next)
        };
        labels.spread(Names::NONE, &hashes.into_iter().map(number).collect::<Vec<_>>())
    }

    pub fn find_all(&self, labels: &Labels, last: &mut LastDictionary) -> Vec<u32> {
        let dictionary = labels.dictionary();
        last.0.take_if(|(other, _)| !other.to_data().ptr_eq(&dictionary.to_data()));
        let (_, numbers) = last.0.get_or_insert_with(|| {
            let known = self.0.read().unwrap_or_else(PoisonError::into_inner);
            (
                dictionary.clone(),
                hashes(dictionary).iter().map(|hash| known.get(hash).copied().unwrap_or(Names::NONE)).collect(),
            )
        });
        labels.spread(Names::NONE, numbers)
    }
}

/// Hashing first leaves the lookups a loop whose cache misses overlap.
fn hashes(ids: &StringArray) -> Vec<[u8; 16]> {
    ids.iter().map(|id| xxh3_128(id.unwrap_or_default().as_bytes()).to_ne_bytes()).collect()
}
