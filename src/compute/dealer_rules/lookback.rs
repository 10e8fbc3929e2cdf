//! The inventory of the days before the partition. Most vehicles stay for weeks, so a row that has been seen already
//! is only counted, and never decoded or kept.

use std::hash::BuildHasher;
use std::sync::{Mutex, PoisonError};

use arrow::array::RecordBatch;
use foldhash::HashMap;
use foldhash::quality::FixedState;

use super::build::{Build, Builds};
use super::features::{FeatureLists, Meaning};
use super::stock::{Lookups, Vehicle};
use super::vin::Vin;
use crate::error::Result;
use crate::model::number::Model;
use crate::model::{Gathered, Groups, Labels, Memo, Rows};

/// A hash of all that a row says. Within one model, 64 bits are as good as the row. In halves, it needs no padding.
type RowHash = (u32, u32);
/// How often each row has been seen.
type Copies = Groups<Model, HashMap<RowHash, u32>>;

/// The distinct counted rows of earlier days.
#[derive(Default)]
pub struct Lookback {
    rows: Gathered<Model, Builds<(Vehicle, RowHash)>>,
    copies: Copies,
}

/// What one thread was the first to see.
#[derive(Default)]
struct Part {
    rows: Groups<Model, Builds<(Vehicle, RowHash)>>,
    meanings: Memo<Meaning>,
    models: Memo<Option<Model>>,
    dealer_hashes: Memo<u64>,
    feature_hashes: Memo<u64>,
}

/// A counted row of the batch in hand.
struct Sighting {
    row: usize,
    model: Model,
    hash: RowHash,
}

impl Lookback {
    /// Adds the rows of one or more days.
    pub fn add(&mut self, inventory: Rows, lookups: Lookups) -> Result<()> {
        let copies = Mutex::new(&mut self.copies);
        let parts = inventory.fold(|part: &mut Part, batch| {
            let mut sightings = part.sightings(batch, lookups)?;
            keep_the_first(&mut sightings, &mut copies.lock().unwrap_or_else(PoisonError::into_inner));
            part.keep(&sightings, batch, lookups)
        })?;
        self.rows.extend(parts.into_iter().map(|part| part.rows));
        Ok(())
    }

    /// A model's distinct rows, each with the number of times that it was seen.
    pub fn of_model(&self, model: Model) -> impl Iterator<Item = (Vehicle, Build<'_>, u32)> {
        self.copies.get(model).into_iter().flat_map(move |copies| {
            self.rows
                .parts(model)
                .flat_map(Builds::iter)
                .map(|((vehicle, hash), build)| (vehicle, build, copies[&hash]))
        })
    }

    /// Every distinct row.
    pub fn all(&self) -> impl Iterator<Item = Vehicle> {
        self.rows.all_parts().flat_map(Builds::iter).map(|((vehicle, _), _)| vehicle)
    }
}

/// Counts every sighting, and leaves those of rows that are new.
fn keep_the_first(sightings: &mut Vec<Sighting>, copies: &mut Copies) {
    // The table is far larger than the cache. In a loop that only reads, the waits for it overlap.
    let is_known = |new: &&Sighting| copies.get(new.model).is_some_and(|known| known.contains_key(&new.hash));
    std::hint::black_box(sightings.iter().filter(is_known).count());
    sightings.retain(|sighting| {
        let count = copies.entry(sighting.model).entry(sighting.hash).or_default();
        *count += 1;
        *count == 1
    });
}

impl Part {
    fn sightings(&mut self, batch: &RecordBatch, lookups: Lookups) -> Result<Vec<Sighting>> {
        let (vins, lists) = (Labels::of(batch, "vin")?, FeatureLists::of(batch)?);
        let models = lookups.lineup.find_all(&Labels::of(batch, "model_id")?, lookups.vocabulary, &mut self.models);
        let dealers = self.dealer_hashes.hashes(&Labels::of(batch, "dealer_id")?);
        let features = self.feature_hashes.hashes(&lists.ids);
        let sighting = |row| {
            let model = models.get(row).filter(|&model| !lookups.options.codes(model).is_empty())?;
            // A sum, since a feed may list the same features in another order.
            let build = features.range(lists.of_row(row)?).fold(0, u64::wrapping_add);
            let hash = FixedState::default().hash_one((dealers.get(row), vins.get(row).and_then(Vin::of), build));
            Some(Sighting { row, model, hash: (hash as u32, (hash >> 32) as u32) })
        };
        Ok((0..batch.num_rows()).filter_map(sighting).collect())
    }

    fn keep(&mut self, new: &[Sighting], batch: &RecordBatch, lookups: Lookups) -> Result<()> {
        let (vins, dealers) = (Labels::of(batch, "vin")?, Labels::of(batch, "dealer_id")?);
        let dealers = lookups.vocabulary.dealers.number_all(new.iter().filter_map(|new| dealers.get(new.row)));
        let (decoder, mut places) = (lookups.options.decoder(batch, &mut self.meanings)?, Vec::new());
        for (&Sighting { row, model, hash }, dealer) in new.iter().zip(dealers) {
            decoder.decode(model, decoder.lists.of_row(row).unwrap_or_default(), &mut places);
            self.rows.entry(model).add((Vehicle::new(dealer, vins.get(row).and_then(Vin::of)), hash), &places);
        }
        Ok(())
    }
}
