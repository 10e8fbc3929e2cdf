//! The attribute path: recency-weighted take rates, as the attribute statistics give them.

use arrow::array::{AsArray, RecordBatch};
use arrow::datatypes::{DataType, Float64Type};
use itertools::{Itertools, izip};

use super::demand::{Demand, Pair};
use super::vocabulary::{Attribute, Shelves, Vocabulary, gathered, shelf};
use crate::error::{Error, Result};
use crate::model::settings::{StatsAssets, Thresholds};
use crate::model::{ColumnKind, Inputs, Select};

const RATE: &str = "sales_hl90_take_rate";

/// A null rate or count is held as NaN: all that matters is that it is not finite.
#[derive(Clone, Copy)]
struct Stat {
    dealer: u32,
    attribute: Attribute,
    rate: f64,
    nobs: f64,
}

pub struct Stats {
    table: String,
    rates_are_32_bit: bool,
    /// By base model.
    dealer: Vec<Shelves<Vec<Stat>>>,
    sold_nationally: Vec<Shelves<Vec<Attribute>>>,
}

impl Stats {
    pub fn selects(assets: &StatsAssets) -> [Select; 2] {
        let rates = |asset: &crate::model::Asset| {
            Select::stream(asset.clone())
                .keys(["base_model_id", "attribute_type", "attribute_code"])
                .column(RATE, ColumnKind::Number)
        };
        [rates(&assets.dealer).keys(["dealer_id"]).column("nobs", ColumnKind::Number), rates(&assets.national)]
    }

    pub fn read(assets: &StatsAssets, inputs: &mut Inputs, vocabulary: &Vocabulary) -> Result<Self> {
        let bases = |batch: &RecordBatch| vocabulary.bases.number_column(batch, "base_model_id");
        let sold_nationally = inputs.take(&assets.national)?.fold(|shelves: &mut Shelves<Vec<_>>, batch| {
            let sold = izip!(bases(batch)?, vocabulary.attributes(batch)?, numbers(batch, RATE))
                .filter(|&(.., rate)| rate.is_finite() && rate > 0.0);
            sold.for_each(|(base, attribute, _)| shelf(shelves, base).push(attribute));
            Ok(())
        })?;
        let rows = inputs.take(&assets.dealer)?;
        let (table, rates_are_32_bit) = (rows.table.clone(), rows.data_type(RATE)? == DataType::Float32);
        let dealer = rows.fold(|shelves: &mut Shelves<Vec<_>>, batch| {
            let dealers = vocabulary.dealers.number_column(batch, "dealer_id")?;
            for (base, dealer, attribute, rate, nobs) in izip!(
                bases(batch)?,
                dealers,
                vocabulary.attributes(batch)?,
                numbers(batch, RATE),
                numbers(batch, "nobs")
            ) {
                shelf(shelves, base).push(Stat { dealer, attribute, rate, nobs });
            }
            Ok(())
        })?;
        Ok(Self { table, rates_are_32_bit, dealer, sold_nationally })
    }

    /// A 32-bit 0.05 is above the 64-bit one, and would miss an inclusive threshold.
    pub fn at_own_precision(&self, thresholds: Thresholds) -> Thresholds {
        let narrow = |threshold: f64| if self.rates_are_32_bit { f64::from(threshold as f32) } else { threshold };
        Thresholds { must_have: narrow(thresholds.must_have), must_not_have: narrow(thresholds.must_not_have) }
    }

    /// `offered` is what the base model's catalog has of the allowed types, in order.
    pub fn demand(&self, base: u32, mut offered: Vec<Attribute>, vocabulary: &Vocabulary) -> Result<Demand> {
        let sold = gathered(&self.sold_nationally, base).into_iter().sorted_unstable().collect_vec();
        offered.retain(|attribute| sold.binary_search(attribute).is_ok());

        // One integer compares without branches.
        let key = |stat: &Stat| {
            u128::from(stat.dealer) << 64 | u128::from(stat.attribute.kind) << 32 | u128::from(stat.attribute.code)
        };
        let mut stats = gathered(&self.dealer, base);
        stats.sort_unstable_by_key(key);
        if let Some((stat, _)) = stats.iter().tuple_windows().find(|(a, b)| key(a) == key(b)) {
            let cell = vocabulary.describe(stat.dealer, base, stat.attribute);
            return Err(Error::invalid(format!(
                "{}: the key {cell} is repeated, so its rate is ambiguous; keep one row for each",
                self.table
            )));
        }
        let pair = |stats: &[Stat]| Pair {
            dealer: stats[0].dealer,
            nobs: largest_nobs(stats),
            nobs_by_type: stats
                .chunk_by(|a, b| a.attribute.kind == b.attribute.kind)
                .map(|stats| (stats[0].attribute.kind, largest_nobs(stats)))
                .collect(),
            observed: stats.iter().map(|stat| (stat.attribute, stat.rate)).collect(),
        };
        Ok(Demand { eligible: offered, pairs: stats.chunk_by(|a, b| a.dealer == b.dealer).map(pair).collect() })
    }
}

/// NaN when none is finite.
fn largest_nobs(stats: &[Stat]) -> f64 {
    stats.iter().map(|stat| stat.nobs).filter(|nobs| nobs.is_finite()).fold(f64::NAN, f64::max)
}

fn numbers<'a>(batch: &'a RecordBatch, column: &str) -> impl Iterator<Item = f64> + use<'a> {
    let values = batch.column_by_name(column).map(|column| column.as_primitive::<Float64Type>());
    values.into_iter().flatten().map(|value| value.unwrap_or(f64::NAN))
}
