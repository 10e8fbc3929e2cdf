//! The inventory, grouped by model, with each row's feature ids already turned into option codes.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{Array, AsArray, RecordBatch};
use foldhash::HashSet;
use itertools::Itertools;
use xxhash_rust::xxh3::xxh3_64;

use super::catalog::{Lineup, ModelOptions, OptionCatalog, Place};
use super::features::LastDictionary;
use super::vin::Vin;
use super::vocabulary::Vocabulary;
use crate::compute::audit::Join;
use crate::error::Result;
use crate::model::number::{Dealer, Feature, Model};
use crate::model::{Asset, ColumnKind, Gathered, Groups, Labels, Rows, Select, Warnings, words};

/// A row of the inventory. With no VIN, it is a vehicle of its own.
#[derive(Clone, Copy)]
pub struct Vehicle {
    pub dealer: Dealer,
    pub vin: Option<Vin>,
}

/// One day's inventory.
pub struct Stock {
    counted: Gathered<Model, ModelStock>,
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

#[derive(Default)]
struct ModelStock {
    rows: Vec<Row>,
    /// The codes of all the rows, end to end.
    places: Vec<Place>,
}

struct Row {
    dealer: Dealer,
    vin: Option<Vin>,
    codes: u32,
}

/// What one thread has read.
#[derive(Default)]
struct Part {
    counted: Groups<Model, ModelStock>,
    uncounted: Vec<Vehicle>,
    rows_by_dealer: Groups<Dealer, u64>,
    seen: Seen,
    dictionary: LastDictionary,
}

/// What every thread looks rows up in.
struct Lookups<'a> {
    known_models: HashSet<Model>,
    options: &'a OptionCatalog,
    vocabulary: &'a Vocabulary,
}

impl Stock {
    /// The columns to read.
    pub fn select() -> Select {
        Select::stream(Asset::INVENTORY)
            .ids(["dealer_id", "model_id"])
            .column("vin", ColumnKind::Id)
            .column("feature_ids", ColumnKind::ListOf("feature_id"))
    }

    /// Decodes every row's build by `options`.
    pub fn read(
        rows: Rows,
        lineup: &Lineup,
        options: &OptionCatalog,
        vocabulary: &Vocabulary,
        warnings: &Warnings,
    ) -> Result<Self> {
        let table = rows.table.clone();
        let lookups = Lookups { known_models: lineup.all_models().collect(), options, vocabulary };
        let parts = rows.fold(|part: &mut Part, batch| part.add(batch, &lookups))?;
        let stock = Self::of_parts(parts, vocabulary);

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

    /// A model's counted rows, each with the places of its codes.
    pub fn of_model(&self, model: Model) -> impl Iterator<Item = (Vehicle, &[Place])> {
        self.counted.parts(model).flat_map(|stock| {
            let mut rest = &stock.places[..];
            stock.rows.iter().map(move |row| {
                let own;
                (own, rest) = rest.split_at(row.codes as usize);
                (Vehicle { dealer: row.dealer, vin: row.vin }, own)
            })
        })
    }

    /// Every row, counted or not.
    pub fn all(&self) -> impl Iterator<Item = Vehicle> {
        let counted = self.counted.all_parts().flat_map(|stock| &stock.rows);
        counted.map(|row| Vehicle { dealer: row.dealer, vin: row.vin }).chain(self.uncounted.iter().copied())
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

/// The feature ids of a whole batch, end to end.
struct Builds<'a> {
    texts: Labels<'a>,
    numbers: Vec<Option<Feature>>,
}

impl Part {
    fn add(&mut self, batch: &RecordBatch, lookups: &Lookups) -> Result<()> {
        let lists = batch["feature_ids"].as_list::<i32>();
        let texts = Labels::new(lists.values())?;
        let builds = Builds { numbers: lookups.options.features.find_all(&texts, &mut self.dictionary), texts };
        let (vins, model_ids) = (Labels::of(batch, "vin")?, Labels::of(batch, "model_id")?);
        let dealers = lookups.vocabulary.dealers.number_column(batch, "dealer_id")?;
        let models = lookups.vocabulary.models.find_all(&model_ids);
        // Numbers depend on the order of reading, so the fingerprint is of the texts.
        let dealer_hashes = Labels::of(batch, "dealer_id")?.map(0, |id| xxh3_64(id.as_bytes()));
        let model_hashes = model_ids.map(0, |id| xxh3_64(id.as_bytes()));

        for (row, (&start, &end)) in lists.offsets().iter().tuple_windows().enumerate() {
            let vehicle = Vehicle { dealer: dealers[row], vin: vins.get(row).and_then(Vin::of) };
            let model = models[row].filter(|model| lookups.known_models.contains(model));
            let options = model.and_then(|model| lookups.options.model(model));
            let model_id = || model_ids.get(row).unwrap_or_default();
            *self.rows_by_dealer.entry(vehicle.dealer) += 1;
            self.seen.in_models.add(1, model.is_some(), model_id);
            self.seen.in_features.add(model.is_some().into(), model.is_none() || options.is_some(), model_id);

            let mut codes = 0;
            match model.zip(options).filter(|_| lists.is_valid(row)) {
                Some((model, options)) => {
                    codes = self.count(vehicle, model, options, &builds, start as usize..end as usize);
                }
                None => self.uncounted.push(vehicle),
            }
            let vin = vehicle.vin.map_or(0, |vin| vin.0.get());
            let identity = (vin ^ dealer_hashes[row] ^ model_hashes[row].rotate_left(32)).wrapping_add(codes.into());
            self.seen.fingerprint = self.seen.fingerprint.wrapping_add(xxh3_64(&identity.to_le_bytes()));
        }
        Ok(())
    }

    /// Keeps a row whose build is known, and returns its number of codes.
    fn count(
        &mut self,
        vehicle: Vehicle,
        model: Model,
        options: &ModelOptions,
        all: &Builds,
        own: Range<usize>,
    ) -> u32 {
        let stock = self.counted.entry(model);
        let before = stock.places.len();
        let known = options.decode(&all.numbers[own.clone()], &mut stock.places);
        let codes = (stock.places.len() - before) as u32;
        stock.rows.push(Row { dealer: vehicle.dealer, vin: vehicle.vin, codes });

        self.seen.rows_with_codes += u64::from(codes > 0);
        let join = &mut self.seen.feature_ids;
        join.rows += own.len() as u64;
        join.matched += known as u64;
        if known < own.len() && join.wants_samples() {
            let mut unknown = own.filter(|&at| !options.knows(all.numbers[at]));
            join.samples.extend(unknown.find_map(|at| all.texts.get(at)).map(str::to_owned));
        }
        codes
    }
}
