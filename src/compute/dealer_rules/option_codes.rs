//! The option-code path: the share of a dealer's vehicles that carry each code.

use itertools::Itertools;

use super::catalog::OptionCatalog;
use super::demand::{Demand, Pair};
use super::stock::{Stock, Vehicle};
use super::vocabulary::Attribute;

/// One base model's vehicles and codes, by dealer.
pub struct Counts {
    /// The base model's option codes, in order.
    pub codes: Vec<u32>,
    /// How many dealers carry each of `codes`.
    pub dealers_carrying: Vec<u32>,
    /// In order of dealer.
    pub pairs: Vec<PairCounts>,
}

pub struct PairCounts {
    pub dealer: u32,
    pub vehicles: u32,
    /// An index into the base model's codes and the vehicles that carry that code, in order, and never zero.
    pub carried: Vec<(u32, u32)>,
}

impl Counts {
    pub fn of(models: &[u32], options: &OptionCatalog, stock: &Stock, keep: impl Fn(Vehicle) -> bool) -> Self {
        let codes = options.codes_of(models);
        let index_of = |code: &u32| codes.partition_point(|other| other < code);
        let models = models
            .iter()
            .filter_map(|&model| Some((model, options.model(model)?.codes.iter().map(index_of).collect_vec())))
            .collect_vec();
        let rows = models.iter().flat_map(|(model, indexes)| {
            stock.of_model(*model).map(move |(vehicle, places)| (vehicle, indexes, places))
        });
        let mut rows = rows.filter(|(vehicle, ..)| keep(*vehicle)).collect_vec();
        rows.sort_unstable_by_key(|(vehicle, ..)| (vehicle.dealer, vehicle.vin));

        let mut dealers_carrying = vec![0; codes.len()];
        // For each code: its count, and the last vehicle counted, so that a code repeated within a vehicle counts once.
        let mut tally = vec![(0_u32, 0_u32); codes.len()];
        let mut pairs = Vec::new();
        for rows in rows.chunk_by(|a, b| a.0.dealer == b.0.dealer) {
            let mut vehicles = 0;
            for vehicle in rows.chunk_by(|a, b| a.0.vin.is_some() && a.0.vin == b.0.vin) {
                vehicles += 1;
                for (_, indexes, places) in vehicle {
                    for &place in *places {
                        let (count, last) = &mut tally[indexes[usize::from(place)]];
                        *count += u32::from(std::mem::replace(last, vehicles) != vehicles);
                    }
                }
            }
            let carried = (0..)
                .zip(&mut tally)
                .map(|(index, slot)| (index, std::mem::take(slot).0))
                .filter(|&(_, count)| count > 0)
                .collect_vec();
            carried.iter().for_each(|&(index, _)| dealers_carrying[index as usize] += 1);
            pairs.push(PairCounts { dealer: rows[0].0.dealer, vehicles, carried });
        }
        Self { codes, dealers_carrying, pairs }
    }

    /// A code that nobody carries is not eligible: it may be new, and would be a must-not-have for every dealer.
    pub fn demand(&self, min_national_dealers: u32) -> Demand {
        let attribute = |index: u32| Attribute::option(self.codes[index as usize]);
        let pair = |pair: &PairCounts| {
            let nobs = f64::from(pair.vehicles);
            let observed =
                pair.carried.iter().map(|&(index, count)| (attribute(index), f64::from(count) / nobs)).collect();
            Pair { dealer: pair.dealer, nobs, nobs_by_type: Vec::new(), observed }
        };
        let eligible = (0..).zip(&self.dealers_carrying).filter(|&(_, &dealers)| dealers >= min_national_dealers);
        Demand {
            eligible: eligible.map(|(index, _)| attribute(index)).collect(),
            pairs: self.pairs.iter().map(pair).collect(),
        }
    }

    /// Every code that some vehicle carries, with its dealer if it has only one.
    pub fn carried_codes(&self) -> impl Iterator<Item = (u32, Option<u32>)> {
        let mut some_dealer = vec![0; self.codes.len()];
        for pair in &self.pairs {
            pair.carried.iter().for_each(|&(index, _)| some_dealer[index as usize] = pair.dealer);
        }
        let codes =
            itertools::izip!(&self.codes, &self.dealers_carrying, some_dealer).filter(|&(_, &dealers, _)| dealers > 0);
        codes.map(|(&code, &dealers, dealer)| (code, (dealers == 1).then_some(dealer)))
    }

    pub fn national_dealers(&self, code: u32) -> u32 {
        self.codes.binary_search(&code).map_or(0, |index| self.dealers_carrying[index])
    }

    pub fn pair(&self, dealer: u32) -> Option<&PairCounts> {
        self.pairs.binary_search_by_key(&dealer, |pair| pair.dealer).ok().map(|index| &self.pairs[index])
    }

    pub fn carrying(&self, pair: &PairCounts, code: u32) -> u32 {
        let found = pair.carried.binary_search_by_key(&code, |&(index, _)| self.codes[index as usize]);
        found.map_or(0, |index| pair.carried[index].1)
    }
}
