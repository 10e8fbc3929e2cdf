//! The figures that the audit judges the rules' inputs by.
//!
//! The catalog's own size is not among them, since a new model year changes it at a stroke. What matters is whether
//! the inventory and the statistics still find their partners in it.

use std::ops::AddAssign;

use foldhash::{HashMap, HashSet};

use super::attributes::Stats;
use super::demand::Demand;
use super::option_codes::Counts;
use super::stock::Stock;
use super::vocabulary::Attribute;
use crate::compute::audit::{Join, Measure, Profile};
use crate::model::Asset;
use crate::model::number::Dealer;

/// What is learnt of the inputs only as base models are classified.
#[derive(Debug, Default)]
pub struct Observed {
    vehicles: u64,
    codes: u64,
    stats_in_attributes: Join,
    stats_in_national: Join,
}

impl Observed {
    /// Adds one base model's.
    pub(super) fn add_vehicles(&mut self, counts: &Counts) {
        for pair in &counts.pairs {
            self.vehicles += u64::from(pair.vehicles);
            self.codes += pair.carried.iter().map(|carried| u64::from(carried.vehicles)).sum::<u64>();
        }
    }

    /// `offered` and `sold` are in order.
    pub(super) fn add_statistics(
        &mut self,
        demand: &Demand,
        is_allowed: impl Fn(Attribute) -> bool,
        offered: &[Attribute],
        sold: &[Attribute],
        describe: impl Fn(Attribute) -> String,
    ) {
        // A rate of zero needs no partner: it gives the same cell as no row.
        let mut rows = HashMap::<Attribute, u64>::default();
        for &(attribute, _) in demand.pairs.iter().flat_map(|pair| &pair.observed).filter(|(_, rate)| *rate > 0.0) {
            *rows.entry(attribute).or_default() += 1;
        }
        for (attribute, rows) in rows.into_iter().filter(|&(attribute, _)| is_allowed(attribute)) {
            self.stats_in_attributes.add(rows, offered.binary_search(&attribute).is_ok(), || describe(attribute));
            self.stats_in_national.add(rows, sold.binary_search(&attribute).is_ok(), || describe(attribute));
        }
    }
}

impl AddAssign for Observed {
    fn add_assign(&mut self, other: Self) {
        self.vehicles += other.vehicles;
        self.codes += other.codes;
        self.stats_in_attributes += other.stats_in_attributes;
        self.stats_in_national += other.stats_in_national;
    }
}

/// `known_dealers` are those of the dealers table, which is read only for overrides.
pub(super) fn of_inventory(stock: &Stock, observed: &Observed, known_dealers: Option<&HashSet<Dealer>>) -> Profile {
    let (seen, inventory) = (&stock.seen, &Asset::INVENTORY);
    let mut profile = Profile::default();
    profile.fingerprint = Some(format!("{:016x}", seen.fingerprint));
    // Repeated rows are one vehicle, and change nothing.
    profile.count("inventory_rows", seen.in_models.rows, Measure::Context);
    profile.count("vehicles", observed.vehicles, Measure::Volume);
    profile.count("dealers", stock.dealers.len(), Measure::Dealers);
    profile.count("models", stock.models(), Measure::Context);
    profile.ratio("codes_per_vehicle", observed.codes as f64, Measure::Mean { of: observed.vehicles });
    profile.ratio(
        "inventory_with_codes",
        seen.rows_with_codes as f64,
        Measure::Filled { of: seen.in_features.matched },
    );
    profile.join("inventory_in_models", &seen.in_models, inventory, "model_id", &Asset::MODELS);
    profile.join("inventory_in_features", &seen.in_features, inventory, "model_id", &Asset::FEATURES);
    profile.join("feature_ids_in_features", &seen.feature_ids, inventory, "feature_ids", &Asset::FEATURES);
    if let Some(known) = known_dealers {
        let mut join = Join::default();
        for dealer in &stock.dealers {
            join.add(dealer.rows, known.contains(&dealer.number), || &dealer.id);
        }
        profile.join("inventory_in_dealers", &join, inventory, "dealer_id", &Asset::DEALERS);
    }
    profile
}

/// Adds the figures of the attribute path.
pub(super) fn add_statistics(profile: &mut Profile, stats: &Stats, observed: &Observed) {
    let (seen, assets) = (&stats.seen, &stats.assets);
    let key = "base_model_id, attribute_type and attribute_code";
    profile.count("stats_rows", seen.rows, Measure::Volume);
    profile.count("stats_dealers", seen.dealers.len(), Measure::Dealers);
    profile.ratio("stats_with_signal", seen.rows_with_signal as f64, Measure::Filled { of: seen.rows });
    profile.ratio("mean_take_rate", seen.rates, Measure::Mean { of: seen.rows_with_signal });
    profile.join("stats_in_attributes", &observed.stats_in_attributes, &assets.dealer, key, &Asset::ATTRIBUTES);
    profile.join("stats_in_national", &observed.stats_in_national, &assets.dealer, key, &assets.national);
}
