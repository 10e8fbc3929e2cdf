//! The option-code path: the share of a dealer's vehicles that carry each code.

use foldhash::HashMap;
use itertools::Itertools;

use super::build::Build;
use super::demand::{Demand, Pair};
use super::features::OptionCatalog;
use super::lookback::Lookback;
use super::stock::{Stock, Vehicle};
use super::vocabulary::Attribute;
use crate::model::number::{Code, Dealer, Model, Number};

/// A VIN is some feed's placeholder if this many dealers each have it on several builds.
const DEALERS_WITH_SEVERAL_BUILDS: usize = 5;
/// Or if this many have it more than once. Over a look-back a real vehicle repeats, and may pass through five.
const DEALERS_WITH_REPEATS: usize = 20;

/// One base model's vehicles and codes, by dealer.
pub struct Counts {
    /// The base model's option codes, in order.
    codes: Vec<Code>,
    /// How many dealers carry each of `codes`.
    dealers_carrying: Vec<u32>,
    /// In order of dealer.
    pub pairs: Vec<PairCounts>,
}

/// One dealer's stock of a base model.
pub struct PairCounts {
    pub dealer: Dealer,
    pub vehicles: u32,
    /// In order of code, without those that no vehicle carries.
    pub carried: Vec<Carried>,
}

/// How many of a pair's vehicles carry a code.
#[derive(Clone, Copy)]
pub struct Carried {
    pub code: Code,
    pub vehicles: u32,
    /// The code's position among the base model's.
    position: u32,
}

/// A row of the inventory, with its codes.
struct Row<'a> {
    vehicle: Vehicle,
    build: Build<'a>,
    /// How many equal rows it stands for.
    copies: u32,
    /// For each place in its model's codes, the position in the base model's.
    positions: &'a Vec<usize>,
}

/// One code's count within the pair in hand.
#[derive(Clone, Copy, Default)]
struct Tally {
    vehicles: u32,
    /// Keeps a code that a vehicle has twice from counting twice.
    last_vehicle: u32,
}

impl Counts {
    /// Counts those of the vehicles of `models` that `keep` is true for, in `stock` and `earlier` as in one table.
    pub fn of(
        models: &[Model],
        options: &OptionCatalog,
        stock: &Stock,
        earlier: &Lookback,
        keep: impl Fn(Vehicle) -> bool,
    ) -> Self {
        let codes = options.codes_of(models);
        let position = |code: &Code| codes.partition_point(|other| other < code);
        let positions_of = |model| options.codes(model).iter().map(position).collect();
        let models: Vec<(Model, Vec<usize>)> = models.iter().map(|&model| (model, positions_of(model))).collect();

        let mut rows = Vec::new();
        for (model, positions) in &models {
            let own = stock.of_model(*model).map(|(vehicle, build)| (vehicle, build, 1));
            let kept = own.chain(earlier.of_model(*model)).filter(|(vehicle, ..)| keep(*vehicle));
            rows.extend(kept.map(|(vehicle, build, copies)| Row { vehicle, build, copies, positions }));
        }
        rows.sort_unstable_by_key(Row::key);
        forget_placeholders(&mut rows);

        let mut tallies = vec![Tally::default(); codes.len()];
        let by_dealer = rows.chunk_by(|a, b| a.vehicle.dealer == b.vehicle.dealer);
        let pairs = by_dealer.map(|rows| count_pair(rows, &codes, &mut tallies)).collect_vec();
        let mut dealers_carrying = vec![0; codes.len()];
        for carried in pairs.iter().flat_map(|pair| &pair.carried) {
            dealers_carrying[carried.position as usize] += 1;
        }
        Self { codes, dealers_carrying, pairs }
    }

    /// A code that nobody carries is not eligible: it may be new, and would be a must-not-have for every dealer.
    pub fn demand(&self, min_national_dealers: u32) -> Demand {
        let pair = |pair: &PairCounts| {
            let nobs = f64::from(pair.vehicles);
            let rate = |carried: &Carried| (Attribute::option(carried.code), f64::from(carried.vehicles) / nobs);
            let observed = pair.carried.iter().map(rate).collect();
            Pair { dealer: pair.dealer, nobs, nobs_by_type: Vec::new(), observed }
        };
        let codes = self.codes.iter().zip(&self.dealers_carrying);
        let eligible = codes.filter(|&(_, &dealers)| dealers >= min_national_dealers);
        Demand {
            eligible: eligible.map(|(&code, _)| Attribute::option(code)).collect(),
            pairs: self.pairs.iter().map(pair).collect(),
        }
    }

    /// Every code that some vehicle carries, with its dealer if it has only one.
    pub fn carried_codes(&self) -> impl Iterator<Item = (Code, Option<Dealer>)> {
        let mut some_dealer = vec![None; self.codes.len()];
        for pair in &self.pairs {
            pair.carried.iter().for_each(|carried| some_dealer[carried.position as usize] = Some(pair.dealer));
        }
        let codes = itertools::izip!(&self.codes, &self.dealers_carrying, some_dealer);
        let carried = codes.filter(|&(_, &dealers, _)| dealers > 0);
        carried.map(|(&code, &dealers, dealer)| (code, dealer.filter(|_| dealers == 1)))
    }

    /// How many dealers carry a code.
    pub fn national_dealers(&self, code: Code) -> u32 {
        self.codes.binary_search(&code).map_or(0, |position| self.dealers_carrying[position])
    }

    /// How many of a dealer's vehicles carry a code. `None` if it has no counted vehicle.
    pub fn carrying(&self, dealer: Dealer, code: Code) -> Option<u32> {
        let pair = self.pairs.iter().find(|pair| pair.dealer == dealer)?;
        Some(pair.carried.iter().find(|carried| carried.code == code).map_or(0, |carried| carried.vehicles))
    }
}

impl Row<'_> {
    /// Dealer and VIN in one integer, which compares without branches.
    fn key(&self) -> u128 {
        (self.vehicle.dealer.index() as u128) << 64 | u128::from(self.vehicle.vin().map_or(0, |vin| vin.0.get()))
    }

    /// Its codes, by their positions in the base model's.
    fn codes(&self) -> impl Iterator<Item = usize> {
        self.build.places().map(|place| self.positions[usize::from(place)])
    }

    fn is_same_vehicle(&self, other: &Self) -> bool {
        self.vehicle.vin().is_some() && self.key() == other.key()
    }
}

/// `rows` are one dealer's, in order of VIN. `tallies` are all zero, before and after.
fn count_pair(rows: &[Row], codes: &[Code], tallies: &mut [Tally]) -> PairCounts {
    // The builds lie all over memory. In a loop this short, the waits for them overlap.
    std::hint::black_box(rows.iter().map(|row| row.build.places().next()).max());
    let mut vehicles = 0;
    for rows_of_vehicle in rows.chunk_by(Row::is_same_vehicle) {
        let count = if rows_of_vehicle[0].vehicle.vin().is_some() { 1 } else { rows_of_vehicle[0].copies };
        vehicles += count;
        for row in rows_of_vehicle {
            for position in row.codes() {
                let tally = &mut tallies[position];
                tally.vehicles += count * u32::from(tally.last_vehicle != vehicles);
                tally.last_vehicle = vehicles;
            }
        }
    }
    let mut carried = Vec::with_capacity(tallies.iter().filter(|tally| tally.vehicles > 0).count());
    // About half of the codes are carried, so a test of each would be guessed wrong half of the time.
    for (start, block) in (0..).step_by(64).zip(tallies.chunks_mut(64)) {
        let mut mask = block.iter().rev().fold(0_u64, |mask, tally| mask << 1 | u64::from(tally.vehicles > 0));
        while mask != 0 {
            let at = mask.trailing_zeros() as usize;
            let (position, Tally { vehicles, .. }) = (start + at, std::mem::take(&mut block[at]));
            carried.push(Carried { code: codes[position], vehicles, position: position as u32 });
            mask &= mask - 1;
        }
    }
    PairCounts { dealer: rows[0].vehicle.dealer, vehicles, carried }
}

/// `rows` are in order of dealer and VIN.
fn forget_placeholders(rows: &mut [Row]) {
    let repeated = rows.chunk_by(Row::is_same_vehicle).filter(|rows| rows.len() > 1 || rows[0].copies > 1);
    let mut dealers = HashMap::<_, (usize, usize)>::default();
    for rows in repeated {
        let (with_repeats, with_builds) = dealers.entry(rows[0].vehicle.vin()).or_default();
        *with_repeats += 1;
        let set_of = |row: &Row| row.codes().sorted_unstable().dedup().collect_vec();
        let are_alike = rows.iter().map(|row| row.build).all_equal() || rows.iter().map(set_of).all_equal();
        *with_builds += usize::from(!are_alike);
    }
    dealers.retain(|_, (repeats, builds)| *repeats >= DEALERS_WITH_REPEATS || *builds >= DEALERS_WITH_SEVERAL_BUILDS);
    for row in rows.iter_mut().filter(|row| dealers.contains_key(&row.vehicle.vin())) {
        row.vehicle = Vehicle::new(row.vehicle.dealer, None);
    }
}
