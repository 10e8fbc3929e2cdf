//! The inventory, grouped by model, with each row's feature ids already turned into option codes.

use std::sync::Arc;

use arrow::array::RecordBatch;
use xxhash_rust::xxh3::xxh3_64;

use super::build::{Build, Builds, Place};
use super::catalog::Lineup;
use super::features::{Meaning, OptionCatalog};
use super::vin::Vin;
use super::vocabulary::Vocabulary;
use crate::compute::audit::Join;
use crate::error::Result;
use crate::model::number::{Dealer, Model};
use crate::model::{Asset, ColumnKind, Gathered, Groups, Labels, Memo, Rows, Select, Warnings, words};

/// A row of the inventory. With no VIN, it is a vehicle of its own.
#[derive(Clone, Copy)]
#[repr(Rust, packed(4))]
pub struct Vehicle {
    pub dealer: Dealer,
    vin: Option<Vin>,
}

impl Vehicle {
    /// A vehicle at a dealer.
    pub fn new(dealer: Dealer, vin: Option<Vin>) -> Self {
        Self { dealer, vin }
    }

    /// A copy, since a packed field cannot be borrowed.
    pub fn vin(self) -> Option<Vin> {
        self.vin
    }
}

/// What the inventory's rows are looked up in.
#[derive(Clone, Copy)]
pub struct Lookups<'a> {
    pub lineup: &'a Lineup,
    pub options: &'a OptionCatalog,
    pub vocabulary: &'a Vocabulary,
}

/// One day's inventory.
pub struct Stock {
    counted: Gathered<Model, Builds<Vehicle>>,
    /// Rows whose build is unknown.
    uncounted: Vec<Vehicle>,
    pub dealers: Vec<Stockist>,
    pub seen: Seen,
}

/// A dealer that has inventory.
pub struct Stockist {
    pub number: Dealer,
    pub id: Arc<str>,
    pub rows: u64,
}

/// What was noticed of the rows as they went by, for the audit. Each join has the rows that passed the one before.
#[derive(Default)]
pub struct Seen {
    pub in_models: Join,
    pub in_features: Join,
    pub feature_ids: Join,
    pub rows_with_codes: u64,
    /// A sum over the rows, so their order makes no difference.
    pub fingerprint: u64,
}

/// What one thread has read.
#[derive(Default)]
struct Part {
    counted: Groups<Model, Builds<Vehicle>>,
    uncounted: Vec<Vehicle>,
    rows_by_dealer: Groups<Dealer, u64>,
    seen: Seen,
    meanings: Memo<Meaning>,
    models: Memo<Option<Model>>,
    model_hashes: Memo<u64>,
    dealer_hashes: Memo<u64>,
}

impl Stock {
    /// The columns to read.
    pub fn select() -> Select {
        Select::stream(Asset::INVENTORY)
            .ids(["dealer_id", "model_id"])
            .column("vin", ColumnKind::Id)
            .column("feature_ids", ColumnKind::ListOf("feature_id"))
    }

    /// Decodes every row's build.
    pub fn read(rows: Rows, lookups: Lookups, warnings: &Warnings) -> Result<Self> {
        let table = rows.table.clone();
        let parts = rows.fold(|part: &mut Part, batch| part.add(batch, lookups))?;
        let stock = Self::of_parts(parts, lookups.vocabulary);

        let Join { rows, matched, .. } = stock.seen.in_models;
        if matched < rows {
            let rows = words::count(rows - matched, "row");
            warnings.add(format!("{table}: left out {rows} whose model_id is not in {}", Asset::MODELS));
        }
        if stock.seen.rows_with_codes == 0 {
            let features = Asset::FEATURES;
            warnings.add(format!(
                "{table}: no vehicle carries a feature that {features} knows, so no option code has a rule"
            ));
        }
        Ok(stock)
    }

    /// A model's counted rows.
    pub fn of_model(&self, model: Model) -> impl Iterator<Item = (Vehicle, Build<'_>)> {
        self.counted.parts(model).flat_map(Builds::iter)
    }

    /// Every row, counted or not.
    pub fn all(&self) -> impl Iterator<Item = Vehicle> {
        let counted = self.counted.all_parts().flat_map(Builds::iter).map(|(vehicle, _)| vehicle);
        counted.chain(self.uncounted.iter().copied())
    }

    /// How many models have a counted row.
    pub fn models(&self) -> usize {
        self.counted.numbers().filter(|&model| self.of_model(model).next().is_some()).count()
    }

    fn of_parts(parts: Vec<Part>, vocabulary: &Vocabulary) -> Self {
        let (mut counted, mut uncounted, mut seen) = (Vec::new(), Vec::new(), Seen::default());
        let mut rows_by_dealer = Groups::<Dealer, u64>::default();
        for part in parts {
            counted.push(part.counted);
            uncounted.extend(part.uncounted);
            part.rows_by_dealer.iter().for_each(|(dealer, rows)| *rows_by_dealer.entry(dealer) += rows);
            seen.in_models += part.seen.in_models;
            seen.in_features += part.seen.in_features;
            seen.feature_ids += part.seen.feature_ids;
            seen.rows_with_codes += part.seen.rows_with_codes;
            seen.fingerprint = seen.fingerprint.wrapping_add(part.seen.fingerprint);
        }
        let dealers = rows_by_dealer.iter().filter(|&(_, &rows)| rows > 0);
        let dealers = dealers.map(|(number, &rows)| Stockist { number, id: vocabulary.dealers.name(number), rows });
        Self { counted: counted.into(), uncounted, dealers: dealers.collect(), seen }
    }
}

impl Part {
    fn add(&mut self, batch: &RecordBatch, Lookups { lineup, options, vocabulary }: Lookups) -> Result<()> {
        let (vins, model_ids) = (Labels::of(batch, "vin")?, Labels::of(batch, "model_id")?);
        let models = lineup.find_all(&model_ids, vocabulary, &mut self.models);
        let decoder = options.decoder(batch, &mut self.meanings)?;
        let dealer_hashes = self.dealer_hashes.hashes(&Labels::of(batch, "dealer_id")?);
        let model_hashes = self.model_hashes.hashes(&model_ids);

        let (seen, mut places) = (&mut self.seen, Vec::<Place>::new());
        for (row, dealer) in vocabulary.dealers.number_column(batch, "dealer_id")?.into_iter().enumerate() {
            let (vehicle, model) = (Vehicle::new(dealer, vins.get(row).and_then(Vin::of)), models.get(row));
            let with_options = model.filter(|&model| !options.codes(model).is_empty());
            let model_id = || model_ids.get(row).unwrap_or_default();
            *self.rows_by_dealer.entry(dealer) += 1;
            seen.in_models.add(1, model.is_some(), model_id);
            seen.in_features.add(model.is_some().into(), model == with_options, model_id);

            places.clear();
            if let Some((model, ids)) = with_options.zip(decoder.lists.of_row(row)) {
                let known = decoder.decode(model, ids.clone(), &mut places);
                self.counted.entry(model).add(vehicle, &places);
                seen.rows_with_codes += u64::from(known > 0);
                seen.feature_ids.rows += ids.len() as u64;
                seen.feature_ids.matched += known as u64;
                if known < ids.len() && seen.feature_ids.wants_samples() {
                    seen.feature_ids.samples.extend(decoder.unknown(model, ids).map(str::to_owned));
                }
            } else {
                self.uncounted.push(vehicle);
            }
            let vin = vehicle.vin().map_or(0, |vin| vin.0.get());
            let identity = vin ^ dealer_hashes.get(row) ^ model_hashes.get(row).rotate_left(32);
            let identity = identity.wrapping_add(places.len() as u64);
            seen.fingerprint = seen.fingerprint.wrapping_add(xxh3_64(&identity.to_le_bytes()));
        }
        Ok(())
    }
}
