//! The attribute path: recency-weighted take rates, as the attribute statistics give them.

use std::ops::RangeInclusive;

use arrow::array::{Array, AsArray, RecordBatch};
use arrow::datatypes::{DataType, Float64Type};
use foldhash::HashSet;
use itertools::{Itertools, izip};

use super::demand::Pair;
use super::vocabulary::{Attribute, Vocabulary};
use crate::error::{Error, Result};
use crate::model::number::{AttributeType, BaseModel, Code, Dealer};
use crate::model::settings::{StatsAssets, Thresholds};
use crate::model::{Asset, ColumnKind, Gathered, Groups, Inputs, Rows, Runs, Select, stretches};

const RATE: &str = "sales_hl90_take_rate";
/// From 0 to 1, with room for the rounding of a weighted sum.
const POSSIBLE_RATES: RangeInclusive<f64> = -0.001..=1.001;

/// What neighbouring rows have in common. A null rate or count is held as NaN: all that matters is that it is not
/// finite.
#[derive(Clone, Copy)]
struct Stretch {
    dealer: Dealer,
    kind: AttributeType,
    /// The largest.
    nobs: f64,
}

#[derive(Clone, Copy)]
#[repr(Rust, packed(4))]
struct Rate {
    code: Code,
    rate: f64,
}

/// One day's take rates, by dealer and for the nation.
pub struct Stats {
    pub assets: StatsAssets,
    pub seen: Seen,
    table: String,
    rates_are_32_bit: bool,
    by_dealer: Gathered<BaseModel, Runs<Stretch, Rate>>,
    sold_nationally: Gathered<BaseModel, Vec<Attribute>>,
}

/// What was noticed of the dealers' rows as they went by, for the audit.
#[derive(Default)]
pub struct Seen {
    pub rows: u64,
    /// Rows whose rate and count are both finite.
    pub rows_with_signal: u64,
    /// The sum of those rows' rates.
    pub rates: f64,
    pub dealers: HashSet<Dealer>,
}

impl Stats {
    /// The columns to read, of the dealers' table and the nation's.
    pub fn selects(assets: &StatsAssets) -> [Select; 2] {
        let rates = |asset: &Asset| {
            Select::stream(asset.clone()).ids(["base_model_id"]).attribute().column(RATE, ColumnKind::Number)
        };
        [rates(&assets.dealer).ids(["dealer_id"]).column("nobs", ColumnKind::Number), rates(&assets.national)]
    }

    /// Refuses a rate that is no share.
    pub fn read(assets: &StatsAssets, inputs: &mut Inputs, vocabulary: &Vocabulary) -> Result<Self> {
        let sold_nationally = read_national(inputs.take(&assets.national)?, vocabulary)?;
        let rows = inputs.take(&assets.dealer)?;
        let (table, rates_are_32_bit) = (rows.table.clone(), rows.data_type(RATE)? == DataType::Float32);
        let threads = rows.fold(|(stats, seen): &mut (Groups<_, Runs<_, _>>, Seen), batch| {
            let bases = vocabulary.bases.number_column(batch, "base_model_id")?;
            let dealers = vocabulary.dealers.number_column(batch, "dealer_id")?;
            let kinds = vocabulary.types.number_column(batch, "attribute_type")?;
            let codes = vocabulary.codes.number_column(batch, "attribute_code")?;
            let (rates, nobs) = (numbers(batch, RATE), numbers(batch, "nobs"));
            seen.rows += batch.num_rows() as u64;
            seen.dealers.extend(dealers.iter().dedup());
            for (row, (&rate, nobs)) in rates.iter().zip(&nobs).enumerate() {
                let attribute = || Attribute { kind: kinds[row], code: codes[row] };
                check_rate(rate, &assets.dealer, || vocabulary.describe(dealers[row], bases[row], attribute()))?;
                if rate.is_finite() && nobs.is_finite() {
                    seen.rows_with_signal += 1;
                    seen.rates += rate;
                }
            }
            for ((base, dealer, kind), rows) in stretches(rates.len(), |row| (bases[row], dealers[row], kinds[row])) {
                let stretch = Stretch { dealer, kind, nobs: largest(nobs[rows.clone()].iter().copied()) };
                stats.entry(base).add(stretch, rows.map(|row| Rate { code: codes[row], rate: rates[row] }));
            }
            Ok(())
        })?;

        let (by_dealer, parts): (Vec<_>, Vec<_>) = threads.into_iter().unzip();
        let mut seen = Seen::default();
        for part in parts {
            seen.rows += part.rows;
            seen.rows_with_signal += part.rows_with_signal;
            seen.rates += part.rates;
            seen.dealers.extend(part.dealers);
        }
        Ok(Self { assets: assets.clone(), seen, table, rates_are_32_bit, by_dealer: by_dealer.into(), sold_nationally })
    }

    /// A 32-bit 0.05 is above the 64-bit one, and would miss an inclusive threshold.
    pub fn at_own_precision(&self, thresholds: Thresholds) -> Thresholds {
        let narrow = |threshold: f64| if self.rates_are_32_bit { f64::from(threshold as f32) } else { threshold };
        Thresholds { must_have: narrow(thresholds.must_have), must_not_have: narrow(thresholds.must_not_have) }
    }

    /// The attributes that have a national rate above zero for a base model, in order.
    pub fn sold_nationally(&self, base: BaseModel) -> Vec<Attribute> {
        self.sold_nationally.rows(base).into_iter().sorted_unstable().collect()
    }

    /// A base model's rates, by dealer.
    pub fn pairs(&self, base: BaseModel, vocabulary: &Vocabulary) -> Result<Vec<Pair>> {
        let mut stretches = self.by_dealer.parts(base).flat_map(Runs::iter).collect_vec();
        stretches.sort_by_key(|(stretch, _)| (stretch.dealer, stretch.kind));
        let pairs = stretches.chunk_by(|a, b| a.0.dealer == b.0.dealer).map(pair).collect_vec();
        for Pair { dealer, observed, .. } in &pairs {
            if let Some(((attribute, _), _)) = observed.iter().tuple_windows().find(|(a, b)| a.0 == b.0) {
                let cell = vocabulary.describe(*dealer, base, *attribute);
                return Err(Error::invalid(format!(
                    "{}: the key {cell} is repeated, so its rate is ambiguous; keep one row for each",
                    self.table
                )));
            }
        }
        Ok(pairs)
    }
}

/// `stretches` are one dealer's, in order of type.
fn pair(stretches: &[(&Stretch, &[Rate])]) -> Pair {
    let mut observed = Vec::with_capacity(stretches.iter().map(|(_, rates)| rates.len()).sum());
    let mut nobs_by_type = Vec::new();
    for of_type in stretches.chunk_by(|a, b| a.0.kind == b.0.kind) {
        let (kind, start) = (of_type[0].0.kind, observed.len());
        for (_, rates) in of_type {
            observed.extend(rates.iter().map(|&Rate { code, rate }| (Attribute { kind, code }, rate)));
        }
        observed[start..].sort_unstable_by_key(|(attribute, _)| attribute.code);
        nobs_by_type.push((kind, largest(of_type.iter().map(|(stretch, _)| stretch.nobs))));
    }
    let nobs = largest(nobs_by_type.iter().map(|&(_, nobs)| nobs));
    Pair { dealer: stretches[0].0.dealer, nobs, nobs_by_type, observed }
}

fn read_national(rows: Rows, vocabulary: &Vocabulary) -> Result<Gathered<BaseModel, Vec<Attribute>>> {
    let asset = rows.select.asset.clone();
    let threads = rows.fold(|sold: &mut Groups<_, Vec<_>>, batch| {
        let bases = vocabulary.bases.number_column(batch, "base_model_id")?;
        for (base, attribute, rate) in izip!(bases, vocabulary.attributes(batch)?, numbers(batch, RATE)) {
            check_rate(rate, &asset, || format!("base_model_id {}", vocabulary.describe_offer(base, attribute)))?;
            if rate.is_finite() && rate > 0.0 {
                sold.entry(base).push(attribute);
            }
        }
        Ok(())
    })?;
    Ok(threads.into())
}

/// As a percentage, a colour that 4% take would be a must-have.
fn check_rate(rate: f64, asset: &Asset, key: impl FnOnce() -> String) -> Result<()> {
    if POSSIBLE_RATES.contains(&rate) || !rate.is_finite() {
        return Ok(());
    }
    Err(Error::invalid(format!(
        "{RATE} is {rate} for {}, but a take rate is from 0 to 1; mend the table or, if it holds percentages, \
         divide by 100 with SQL under tables.{asset}.columns.{RATE}",
        key()
    )))
}

/// NaN when none is finite.
fn largest(counts: impl Iterator<Item = f64>) -> f64 {
    counts.filter(|nobs| nobs.is_finite()).fold(f64::NAN, f64::max)
}

fn numbers(batch: &RecordBatch, column: &str) -> Vec<f64> {
    let column = batch[column].as_primitive::<Float64Type>();
    let mut values = column.values().to_vec();
    if let Some(nulls) = column.nulls() {
        (!nulls.inner()).set_indices().for_each(|row| values[row] = f64::NAN);
    }
    values
}
