//! What past days say about the coverage factor.

use itertools::Itertools;
use serde::Serialize;

use super::{Calibration, Model, Scope, Survey};
use crate::model::settings::{CheckName, CoverageSettings, Factor};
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
    model: Model,
    #[serde(skip)]
    calibration: Calibration,
}

impl Sighting {
    pub fn all(market: &str, partition: Day, survey: Survey, settings: &CoverageSettings) -> Vec<Self> {
        let scope = Scope::of(&survey, settings, partition);
        let calibration = Calibration::of(CheckName::ModelsMeetCandidateFloor, settings);
        let sighting = |model: Model| Self {
            market: market.to_owned(),
            partition,
            model_id: model.model_id.clone(),
            candidates: model.candidates,
            widest_axis: model.widest_choice_axis().map_or(0, |axis| axis.width),
            calibration: calibration.clone(),
            model,
        };
        survey.models.into_iter().filter(|model| Scope::holds(scope, model)).map(sighting).collect()
    }

    fn largest_factor(&self) -> Factor {
        Factor::met_by(self.candidates, self.widest_axis)
    }
}

#[derive(Serialize)]
pub struct Advice {
    pub largest_passing_factor: Option<Factor>,
    pub binding: Option<Sighting>,
    /// Models below the absolute floor. No factor passes them, so they cannot bind one.
    pub failing_at_any_factor: usize,
    pub factors: Vec<Trial>,
    pub fewer_candidates_than_axis: Vec<Sighting>,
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
    let (viable, hopeless): (Vec<_>, Vec<_>) =
        sightings.iter().partition(|seen| seen.candidates >= seen.calibration.absolute_floor);
    let binding = worst_days(viable.iter().copied().filter(|seen| seen.widest_axis > 0)).into_iter().next();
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
        let models = worst_days(
            viable
                .iter()
                .copied()
                .filter(|seen| seen.candidates < seen.calibration.with_factor(factor).floor(&seen.model)),
        );
        Trial { factor, models_flagged: models.len(), models }
    };
    Advice {
        largest_passing_factor: largest,
        binding,
        failing_at_any_factor: worst_days(hopeless.into_iter()).len(),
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
