//! The attribute path: recency-weighted take rates, as the attribute statistics give them.

use std::ops::RangeInclusive;

use arrow::array::{AsArray, RecordBatch};
use arrow::datatypes::{DataType, Float64Type};
use foldhash::HashSet;
use itertools::{Itertools, izip};

use super::demand::Pair;
use super::vocabulary::{Attribute, Vocabulary};
use crate::error::{Error, Result};
use crate::model::number::{BaseModel, Dealer, Number};
use crate::model::settings::{StatsAssets, Thresholds};
use crate::model::{Asset, ColumnKind, Gathered, Groups, Inputs, Rows, Select};

const RATE: &str = "sales_hl90_take_rate";
/// From 0 to 1, with room for the rounding of a weighted sum.
const POSSIBLE_RATES: RangeInclusive<f64> = -0.001..=1.001;

/// A null rate or count is held as NaN: all that matters is that it is not finite.
#[derive(Clone, Copy)]
struct Stat {
    dealer: Dealer,
    attribute: Attribute,
    rate: f64,
    nobs: f64,
}

/// One day's take rates, by dealer and for the nation.
pub struct Stats {
    pub assets: StatsAssets,
    pub seen: Seen,
    table: String,
    rates_are_32_bit: bool,
    by_dealer: Gathered<BaseModel, Vec<Stat>>,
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
        let threads = rows.fold(|(stats, seen): &mut (Groups<_, Vec<_>>, Seen), batch| {
            let bases = vocabulary.bases.number_column(batch, "base_model_id")?;
            let dealers = vocabulary.dealers.number_column(batch, "dealer_id")?;
            seen.rows += batch.num_rows() as u64;
            seen.dealers.extend(dealers.iter().dedup());
            let numbers = izip!(numbers(batch, RATE), numbers(batch, "nobs"));
            for (base, dealer, attribute, (rate, nobs)) in izip!(bases, dealers, vocabulary.attributes(batch)?, numbers)
            {
                check_rate(rate, &assets.dealer, || vocabulary.describe(dealer, base, attribute))?;
                if rate.is_finite() && nobs.is_finite() {
                    seen.rows_with_signal += 1;
                    seen.rates += rate;
                }
                stats.entry(base).push(Stat { dealer, attribute, rate, nobs });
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
        let mut stats = self.by_dealer.rows(base);
        stats.sort_unstable_by_key(Stat::key);
        if let Some((stat, _)) = stats.iter().tuple_windows().find(|(a, b)| a.key() == b.key()) {
            let cell = vocabulary.describe(stat.dealer, base, stat.attribute);
            return Err(Error::invalid(format!(
                "{}: the key {cell} is repeated, so its rate is ambiguous; keep one row for each",
                self.table
            )));
        }
        let pair = |stats: &[Stat]| {
            let by_type = stats.chunk_by(|a, b| a.attribute.kind == b.attribute.kind);
            Pair {
                dealer: stats[0].dealer,
                nobs: largest_nobs(stats),
                nobs_by_type: by_type.map(|stats| (stats[0].attribute.kind, largest_nobs(stats))).collect(),
                observed: stats.iter().map(|stat| (stat.attribute, stat.rate)).collect(),
            }
        };
        Ok(stats.chunk_by(|a, b| a.dealer == b.dealer).map(pair).collect())
    }
}

impl Stat {
    /// Dealer, type and code in one integer, which compares without branches.
    fn key(&self) -> u128 {
        let [dealer, kind, code] = [self.dealer.index(), self.attribute.kind.index(), self.attribute.code.index()];
        (dealer as u128) << 64 | (kind as u128) << 32 | code as u128
    }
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
fn largest_nobs(stats: &[Stat]) -> f64 {
    stats.iter().map(|stat| stat.nobs).filter(|nobs| nobs.is_finite()).fold(f64::NAN, f64::max)
}

fn numbers<'a>(batch: &'a RecordBatch, column: &str) -> impl Iterator<Item = f64> + use<'a> {
    let values = batch.column_by_name(column).map(|column| column.as_primitive::<Float64Type>());
    values.into_iter().flatten().map(|value| value.unwrap_or(f64::NAN))
}
