//! A made-up car maker, whose dealers have tastes of their own and trade a little every day.

use std::collections::VecDeque;

use chrono::Datelike;
use fastrand::Rng;
use itertools::iproduct;

use crate::model::Day;

/// `<oem>/<market>`.
pub const NAME: &str = "aurora/us";
/// How many there are.
pub const DEALERS: usize = 12;
/// The dealers are dealt out among these.
pub const REGIONS: [&str; 3] = ["NORTH", "SOUTH", "WEST"];
const VEHICLES: usize = 1800;
const TRADED_A_DAY: usize = 40;

const BASES: [(&str, &str); 6] = [
    ("RIDGE", "TRAIL"),
    ("RIDGE", "SUMMIT"),
    ("METRO", "BASE"),
    ("METRO", "SPORT"),
    ("HAULER", "WORK"),
    ("VOLTA", "TOURING"),
];
/// The most popular first.
pub const PAINTS: [&str; 10] =
    ["WHITE", "BLACK", "SILVER", "GRAPHITE", "NAVY", "RED", "FOREST", "SAND", "ORANGE", "LIME"];
/// Few take the second.
pub const TRANSMISSIONS: [&str; 2] = ["AUTOMATIC", "MANUAL"];
/// Each option code, with its share of the national market.
pub const OPTIONS: [(&str, f64); 12] = [
    ("AWD", 0.55),
    ("TOW", 0.45),
    ("NAV", 0.70),
    ("ROOF", 0.30),
    ("HEAT", 0.50),
    ("LTHR", 0.35),
    ("AUDIO", 0.25),
    ("MATS", 0.85),
    ("RACK", 0.10),
    ("CAM360", 0.20),
    ("WINCH", 0.004),
    ("NO_SPARE", 0.65),
];

/// A base model in one year.
pub struct Model {
    pub code: &'static str,
    pub trim: &'static str,
    pub year: i32,
    /// Last year's models have left the ordering catalog.
    pub orderable: bool,
    pub paints: usize,
    story: Story,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Story {
    Healthy,
    /// Orderable, but nobody has one yet.
    Launch,
    /// Its candidates vanished today.
    Broken,
    /// It has this many candidates, and loses one a day.
    Thin(u64),
}

/// One car in stock. Its dealer and model are positions in their lists.
pub struct Vehicle {
    pub serial: usize,
    pub dealer: usize,
    pub model: usize,
    pub paint: &'static str,
    pub transmission: &'static str,
    pub options: Vec<&'static str>,
}

/// The catalog, and the stock as it stands.
pub struct Market {
    pub models: Vec<Model>,
    pub stock: VecDeque<Vehicle>,
    /// How much more each dealer likes each option than the nation does.
    tastes: Vec<Vec<f64>>,
    random: Rng,
}

/// An id as real tables have them.
pub fn hashed(name: &str) -> String {
    format!("{:032x}", xxhash_rust::xxh3::xxh3_128(name.as_bytes()))
}

impl Model {
    /// Its `model_id`.
    pub fn id(&self) -> String {
        hashed(&self.name())
    }

    /// Its `base_model_id`.
    pub fn base_id(&self) -> String {
        hashed(&format!("{}_{}", self.code, self.trim))
    }

    /// Its key and its year.
    fn name(&self) -> String {
        format!("{}_{}-{}", self.code, self.trim, self.year)
    }

    /// How many it had so many days before the last.
    pub fn candidates(&self, days_ago: u64) -> u64 {
        match self.story {
            _ if !self.orderable => 0,
            Story::Launch if days_ago < 3 => 0,
            Story::Broken if days_ago == 0 => 0,
            Story::Thin(candidates) => candidates + days_ago,
            _ => self.paints as u64 * (self.trim.len() as u64 + 2 + self.year as u64 % 2 * 3),
        }
    }
}

impl Market {
    /// The market some days before `day`, from a fixed seed.
    pub fn new(day: Day) -> Self {
        let model = |((index, (code, trim)), age): ((usize, (&'static str, &'static str)), i32)| {
            let story = match (index, age) {
                (5, -1) => Story::Launch,
                (3, 0) => Story::Broken,
                (0, -1) => Story::Thin(23),
                (4, -1) => Story::Thin(27),
                _ => Story::Healthy,
            };
            Model { code, trim, year: day.year() - age, orderable: age < 1, paints: PAINTS.len() - index, story }
        };
        let mut random = Rng::with_seed(7);
        let tastes = (0..DEALERS).map(|_| OPTIONS.iter().map(|_| 0.2 + 1.6 * random.f64()).collect()).collect();
        let models = iproduct!(BASES.into_iter().enumerate(), [1, 0, -1]).map(model).collect();
        let mut market = Self { models, stock: VecDeque::new(), tastes, random };
        market.take_in(VEHICLES);
        market
    }

    /// The oldest vehicles sell, and new ones arrive.
    pub fn trade(&mut self) {
        self.stock.drain(..TRADED_A_DAY);
        self.take_in(TRADED_A_DAY);
    }

    /// A model that is below its floor.
    pub fn thin_model(&self) -> String {
        self.models.iter().find(|model| matches!(model.story, Story::Thin(_))).map(Model::name).unwrap_or_default()
    }

    fn take_in(&mut self, vehicles: usize) {
        let on_sale: Vec<_> =
            (0..self.models.len()).filter(|&model| self.models[model].story != Story::Launch).collect();
        for _ in 0..vehicles {
            let random = &mut self.random;
            // The smaller of two draws: the first dealers are the large ones, and the first paints the popular ones.
            let mut skewed = |count: usize| random.usize(..count).min(random.usize(..count));
            let dealer = skewed(DEALERS);
            let model = on_sale[skewed(on_sale.len() * 4) % on_sale.len()];
            let paint = PAINTS[skewed(self.models[model].paints)];
            let options = OPTIONS
                .iter()
                .zip(&self.tastes[dealer])
                .filter(|((_, share), taste)| random.f64() < share * **taste)
                .map(|((code, _), _)| *code)
                .collect();
            let transmission = TRANSMISSIONS[usize::from(random.f64() < 0.06)];
            let serial = self.stock.back().map_or(0, |last| last.serial + 1);
            self.stock.push_back(Vehicle { serial, dealer, model, paint, transmission, options });
        }
    }
}
