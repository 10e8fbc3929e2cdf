//! What past days say about the coverage factor.

use itertools::Itertools;
use serde::Serialize;

use super::population::{Model, Population};
use crate::model::checks::{self, Calibration};
use crate::model::settings::{CoverageSettings, Factor};
use crate::model::{Day, Id};

/// A model that was in scope on some day.
#[derive(Clone, Serialize)]
pub struct Sighting {
    pub market: String,
    pub partition: Day,
    pub model_id: Id,
    pub candidates: u64,
    pub widest_axis: u32,
    #[serde(skip)]
    calibration: Calibration,
}

impl Sighting {
    /// One for each model in scope.
    pub fn all(market: &str, population: &Population, settings: &CoverageSettings) -> Vec<Self> {
        let (scope, calibration) = (population.scope(settings), (checks::FLOOR.calibration)(settings));
        let sighting = |model: &Model| Self {
            market: market.to_owned(),
            partition: population.day,
            model_id: model.model_id.clone(),
            candidates: model.candidates,
            widest_axis: model.width().unwrap_or(0),
            calibration: calibration.clone(),
        };
        population.models.iter().filter(|model| model.is_in(scope)).map(sighting).collect()
    }

    fn is_flagged_by(&self, factor: Factor) -> bool {
        self.candidates < self.calibration.with_factor(factor).floor(Some(self.widest_axis))
    }

    fn largest_factor(&self) -> Factor {
        Factor::met_by(self.candidates, self.widest_axis)
    }
}

/// The largest factor that the past would have passed, and what larger ones would have flagged.
#[derive(Serialize)]
pub struct Advice {
    pub largest_passing_factor: Option<Factor>,
    pub binding: Option<Sighting>,
    /// Models below the absolute floor. No factor passes them, so they cannot bind one.
    pub failing_at_any_factor: usize,
    /// The largest factor that each model would have passed on its worst day, at some percentiles of the models.
    pub distribution: Vec<Percentile>,
    pub factors: Vec<Trial>,
    pub fewer_candidates_than_axis: Vec<Sighting>,
}

/// So many of a hundred models would have passed no larger factor.
#[derive(Serialize)]
pub struct Percentile {
    pub percentile: usize,
    pub factor: Factor,
}

/// The models that a factor would have flagged, each on its worst day.
#[derive(Serialize)]
pub struct Trial {
    pub factor: Factor,
    pub models_flagged: usize,
    pub models: Vec<Sighting>,
}

/// Without `factors`, tries the configured ones and the next whole numbers.
pub fn advise(sightings: &[Sighting], factors: &[Factor]) -> Advice {
    let (viable, below_absolute_floor): (Vec<_>, Vec<_>) =
        sightings.iter().partition(|seen| seen.candidates >= seen.calibration.absolute_floor);
    let tightest = worst_days(viable.iter().copied().filter(|seen| seen.widest_axis > 0));
    let at = |percentile: usize| {
        let model = tightest.get((tightest.len() * percentile).div_ceil(100).checked_sub(1)?)?;
        Some(Percentile { percentile, factor: model.largest_factor() })
    };
    let binding = tightest.first().cloned();
    let largest = binding.as_ref().map(Sighting::largest_factor);
    let factors = match largest.filter(|_| factors.is_empty()) {
        Some(largest) => {
            let configured =
                sightings.iter().filter_map(|seen| seen.calibration.factor).filter(|&factor| factor > largest);
            largest.next_whole_numbers().take(5).chain(configured).collect()
        }
        None => factors.to_vec(),
    };
    let trial = |factor| {
        let models = worst_days(viable.iter().copied().filter(|seen| seen.is_flagged_by(factor)));
        Trial { factor, models_flagged: models.len(), models }
    };
    Advice {
        largest_passing_factor: largest,
        binding,
        distribution: [5, 25, 50, 75, 95].into_iter().filter_map(at).collect(),
        failing_at_any_factor: worst_days(below_absolute_floor.into_iter()).len(),
        factors: factors.into_iter().sorted().dedup().map(trial).collect(),
        fewer_candidates_than_axis: worst_days(
            sightings.iter().filter(|seen| seen.candidates < seen.widest_axis.into()),
        ),
    }
}

/// Each model once, tightest first.
fn worst_days<'a>(sightings: impl Iterator<Item = &'a Sighting>) -> Vec<Sighting> {
    let sorted =
        sightings.sorted_by_cached_key(|seen| (seen.largest_factor(), seen.partition, &seen.market, &seen.model_id));
    sorted.unique_by(|seen| (&seen.market, &seen.model_id)).cloned().collect()
}
