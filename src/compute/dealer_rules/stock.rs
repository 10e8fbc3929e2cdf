//! The inventory, filed by model, with each row's feature ids already turned into option codes.

use std::collections::HashSet;
use std::num::NonZeroU128;

use arrow::array::{Array, AsArray};
use itertools::izip;
use xxhash_rust::xxh3::xxh3_128;

use super::catalog::{Lineup, OptionCatalog, Place};
use super::features::LastDictionary;
use super::vocabulary::{Shelves, Vocabulary, filed, shelf};
use crate::error::Result;
use crate::model::{Asset, ColumnKind, Labels, Rows, Select, Warnings, words};

/// A VIN's 128-bit hash: as good as the text for telling vehicles apart, and of a fixed size.
pub type Vin = NonZeroU128;

/// A row of the inventory. With no VIN, it is a vehicle of its own.
#[derive(Clone, Copy)]
pub struct Vehicle {
    pub dealer: u32,
    pub vin: Option<Vin>,
}

#[derive(Default)]
struct ModelStock {
    /// Each row's dealer and VIN, and where its codes end in `places`.
    rows: Vec<(u32, Option<Vin>, usize)>,
    places: Vec<Place>,
}

#[derive(Default)]
struct Filing {
    counted: Shelves<ModelStock>,
    uncounted: Vec<Vehicle>,
    strays: usize,
    dictionary: LastDictionary,
}

pub struct Stock {
    counted: Vec<Shelves<ModelStock>>,
    uncounted: Vec<Vehicle>,
}

impl Stock {
    pub fn select() -> Select {
        Select::stream(Asset::INVENTORY)
            .keys(["dealer_id", "model_id"])
            .column("vin", ColumnKind::Id)
            .column("feature_ids", ColumnKind::IdList)
    }

    pub fn read(
        rows: Rows,
        lineup: &Lineup,
        options: &OptionCatalog,
        vocabulary: &Vocabulary,
        warnings: &Warnings,
    ) -> Result<Self> {
        let table = rows.table.clone();
        let known: HashSet<u32, foldhash::fast::RandomState> = lineup.all_models().collect();
        let threads = rows.fold(|filing: &mut Filing, batch| {
            let builds = batch["feature_ids"].as_list::<i32>();
            let features = options.features.find_all(&Labels::new(builds.values())?, &mut filing.dictionary);
            let (vins, models) =
                (Labels::of(batch, "vin")?, vocabulary.models.find_all(&Labels::of(batch, "model_id")?));
            let dealers = vocabulary.dealers.number_column(batch, "dealer_id")?;
            for (row, dealer, model, ends) in izip!(0.., dealers, models, builds.offsets().windows(2)) {
                let vin = vins.get(row).map(|vin| Vin::MIN | xxh3_128(vin.as_bytes()));
                match options.model(model).filter(|_| builds.is_valid(row) && known.contains(&model)) {
                    Some(options) => {
                        let stock = shelf(&mut filing.counted, model);
                        options.decode(&features[ends[0] as usize..ends[1] as usize], &mut stock.places);
                        stock.rows.push((dealer, vin, stock.places.len()));
                    }
                    None => {
                        filing.strays += usize::from(!known.contains(&model));
                        filing.uncounted.push(Vehicle { dealer, vin });
                    }
                }
            }
            Ok(())
        })?;

        let strays: usize = threads.iter().map(|filing| filing.strays).sum();
        if strays > 0 {
            warnings.add(format!(
                "{table}: left out {} whose model_id is not in {}",
                words::count(strays, "row"),
                Asset::MODELS
            ));
        }
        let (counted, uncounted): (Vec<_>, Vec<_>) =
            threads.into_iter().map(|filing| (filing.counted, filing.uncounted)).unzip();
        let stocked = || counted.iter().flatten();
        if stocked().all(|stock| stock.places.is_empty()) {
            warnings.add(format!(
                "{table}: no vehicle carries a feature that {} knows, so no option code has a rule",
                Asset::FEATURES
            ));
        }
        Ok(Self { counted, uncounted: uncounted.concat() })
    }

    /// A model's counted rows, each with the places of its codes.
    pub fn of_model(&self, model: u32) -> impl Iterator<Item = (Vehicle, &[Place])> {
        filed(&self.counted, model).flat_map(|stock| {
            stock.rows.iter().scan(0, |start, &(dealer, vin, end)| {
                Some((Vehicle { dealer, vin }, &stock.places[std::mem::replace(start, end)..end]))
            })
        })
    }

    /// Every row, counted or not.
    pub fn all(&self) -> impl Iterator<Item = Vehicle> {
        let counted = self.counted.iter().flatten().flat_map(|stock| &stock.rows);
        counted.map(|&(dealer, vin, _)| Vehicle { dealer, vin }).chain(self.uncounted.iter().copied())
    }
}
