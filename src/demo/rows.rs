//! The demo market as the tables that the steps read.

use std::sync::Arc;

use arrow::array::{
    ArrayRef, BooleanArray, Float64Array, Int32Array, ListBuilder, RecordBatch, StringArray, StringBuilder,
};
use itertools::{Itertools, iproduct};

use super::market::{DEALERS, Market, OPTIONS, PAINTS, REGIONS, TRANSMISSIONS, Vehicle};
use crate::error::Result;
use crate::model::Asset;

const PACKAGES: usize = 24;

/// Every input table's rows for one day.
pub fn of(market: &Market, days_ago: u64) -> Result<[(Asset, RecordBatch); 8]> {
    let (models, stock, dealers) = (&market.models, Vec::from_iter(&market.stock), Vec::from_iter(0..DEALERS));
    let features = iproduct!(models, OPTIONS).collect_vec();
    let attributes = models.iter().flat_map(|model| {
        let paints = PAINTS[..model.paints].iter().map(|paint| ("PAINT_COLOR", paint.to_string()));
        let transmissions = TRANSMISSIONS.map(|kind| ("TRANSMISSION_TYPE", kind.to_owned()));
        paints
            .chain(transmissions)
            .chain((1..=PACKAGES).map(|number| ("PACKAGE", format!("P{number:02}"))))
            .map(move |attribute| (model, attribute))
    });
    let attributes = attributes.collect_vec();
    let candidates = models.iter().flat_map(|model| (0..model.candidates(days_ago)).map(move |_| model)).collect_vec();
    // Each candidate takes each option as often as the nation does.
    let (mut random, mut offered) = (fastrand::Rng::with_seed(11), ListBuilder::new(StringBuilder::new()));
    for _ in &candidates {
        let taken = OPTIONS.iter().filter(|(_, share)| random.f64() < *share);
        offered.append_value(taken.map(|(code, _)| Some(feature_id(code))));
    }
    let mut builds = ListBuilder::new(StringBuilder::new());
    stock.iter().for_each(|vehicle| builds.append_value(vehicle.options.iter().map(|code| Some(feature_id(code)))));

    Ok([
        table(
            Asset::MODELS,
            [
                ("model_id", texts(models, |model| model.id())),
                ("base_model_id", texts(models, |model| model.base_id())),
                ("model_year", Arc::new(Int32Array::from_iter_values(models.iter().map(|model| model.year)))),
                ("model_code", texts(models, |model| model.code)),
                ("trim_identifier", texts(models, |model| model.trim)),
                ("code_guides_exists", flags(models, |model| model.orderable)),
                ("feature_catalog_exists", flags(models, |model| model.orderable)),
                ("sales_history_exists", flags(models, |_| true)),
            ],
        )?,
        table(
            Asset::DEALERS,
            [
                ("dealer_id", texts(&dealers, |&dealer| dealer_id(dealer))),
                ("dealer_code", texts(&dealers, |dealer| format!("{:05}", 1000 + 7 * dealer))),
                ("region", texts(&dealers, |dealer| REGIONS[dealer % REGIONS.len()])),
            ],
        )?,
        table(
            Asset::INVENTORY,
            [
                ("vin", texts(&stock, |vehicle| format!("DEMO{:013}", vehicle.serial))),
                ("dealer_id", texts(&stock, |vehicle| dealer_id(vehicle.dealer))),
                ("model_id", texts(&stock, |vehicle| models[vehicle.model].id())),
                ("feature_ids", Arc::new(builds.finish())),
                // One dealer has not started using the app.
                (
                    "dc_active_first_seen",
                    Arc::new(StringArray::from_iter(
                        stock.iter().map(|vehicle| (vehicle.dealer != 3).then_some("2020-01-01")),
                    )),
                ),
            ],
        )?,
        table(
            Asset::FEATURES,
            [
                ("model_id", texts(&features, |(model, _)| model.id())),
                ("feature_id", texts(&features, |(_, (code, _))| feature_id(code))),
                ("option_code", texts(&features, |(_, (code, _))| *code)),
            ],
        )?,
        table(
            Asset::ATTRIBUTES,
            [
                ("model_id", texts(&attributes, |(model, _)| model.id())),
                ("attribute_type", texts(&attributes, |(_, (kind, _))| *kind)),
                ("attribute_code", texts(&attributes, |(_, (_, code))| code.clone())),
            ],
        )?,
        table(
            Asset::CANDIDATES,
            [("model_id", texts(&candidates, |model| model.id())), ("feature_ids", Arc::new(offered.finish()))],
        )?,
        take_rates(market, Asset::own("attribute_stats/country_by_dealer_base_model"), |vehicle| {
            dealer_id(vehicle.dealer)
        })?,
        take_rates(market, Asset::own("attribute_stats/country_by_country_base_model"), |_| "all".into())?,
    ])
}

/// Shares of the stock stand in for shares of sales.
fn take_rates(market: &Market, asset: Asset, group: impl Fn(&Vehicle) -> String) -> Result<(Asset, RecordBatch)> {
    let pair = |vehicle: &Vehicle| (group(vehicle), market.models[vehicle.model].base_id());
    let vehicles = market.stock.iter().counts_by(pair);
    let cells = market.stock.iter().flat_map(|vehicle| {
        [(pair(vehicle), "PAINT_COLOR", vehicle.paint), (pair(vehicle), "TRANSMISSION_TYPE", vehicle.transmission)]
    });
    let cells = cells.counts().into_iter().sorted().collect_vec();
    let numbers = |number: fn(f64, f64) -> f64| {
        Arc::new(Float64Array::from_iter_values(
            cells.iter().map(|((pair, ..), carrying)| number(*carrying as f64, vehicles[pair] as f64)),
        ))
    };
    table(
        asset,
        [
            ("dealer_id", texts(&cells, |(((dealer, _), ..), _)| dealer.clone())),
            ("base_model_id", texts(&cells, |(((_, base), ..), _)| base.clone())),
            ("attribute_type", texts(&cells, |((_, kind, _), _)| *kind)),
            ("attribute_code", texts(&cells, |((.., code), _)| *code)),
            ("sales_hl90_take_rate", numbers(|carrying, vehicles| carrying / vehicles)),
            ("nobs", numbers(|_, vehicles| vehicles)),
        ],
    )
}

fn dealer_id(dealer: usize) -> String {
    super::market::hashed(&dealer.to_string())
}

fn feature_id(code: &str) -> String {
    format!("feature-{}", code.to_lowercase())
}

fn table<const N: usize>(asset: Asset, columns: [(&str, ArrayRef); N]) -> Result<(Asset, RecordBatch)> {
    Ok((asset, RecordBatch::try_from_iter_with_nullable(columns.map(|(name, array)| (name, array, true)))?))
}

fn texts<T, S: AsRef<str>>(rows: &[T], text: impl Fn(&T) -> S) -> ArrayRef {
    Arc::new(StringArray::from_iter_values(rows.iter().map(text)))
}

fn flags<T>(rows: &[T], flag: impl Fn(&T) -> bool) -> ArrayRef {
    Arc::new(rows.iter().map(|row| Some(flag(row))).collect::<BooleanArray>())
}
