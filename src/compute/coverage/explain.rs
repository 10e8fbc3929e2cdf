//! Why one model got its grade.

use serde::Serialize;

use super::{Axis, Calibration, Grade, Scope, Survey};
use crate::error::{Error, Result};
use crate::model::settings::{CheckName, CoverageSettings};
use crate::model::{Day, words};

#[derive(Serialize)]
pub struct Explanation {
    #[serde(flatten)]
    pub grade: Grade,
    pub orderable: bool,
    /// Why it is in scope, or not.
    pub why: String,
    pub why_this_floor: String,
    pub inventory_rows: u64,
    pub axes: Vec<Axis>,
}

pub fn model(survey: &Survey, settings: &CoverageSettings, day: Day, model_id: &str) -> Result<Explanation> {
    let ids: Vec<_> = survey.models.iter().map(|model| model.model_id.to_string()).collect();
    let Some(model) = ids.iter().position(|id| id == model_id).map(|index| &survey.models[index]) else {
        let hint = words::suggestion(model_id, ids.iter().map(String::as_str));
        return Err(Error::invalid(format!(
            "--model: consolidated/models has no model_id `{model_id}` on {day}{hint}; take one from coverage-check, or add --dealer and --code to explain a rule"
        )));
    };
    let (scope, calibration) =
        (Scope::of(survey, settings, day), Calibration::of(CheckName::ModelsMeetCandidateFloor, settings));
    let grade = Grade::of(model, &calibration, scope);
    let year = model.model_year;
    let why = match (&settings.orderable_models_filter, scope.filter(|_| model.is_orderable())) {
        (None, _) => "orderable_models_filter is not set, so nothing is in scope".into(),
        (Some(filter), None) => format!("orderable_models_filter, `{filter}`, is not true for it"),
        (Some(filter), Some(Scope { first, last })) if grade.in_scope => {
            format!("`{filter}` is true for it, and {year} is in the model year window, {first} to {last}")
        }
        (Some(filter), Some(Scope { first, .. })) => {
            format!("`{filter}` is true for it, but {year} is before the model year window, which starts at {first}")
        }
    };
    let minimum = calibration.absolute_floor;
    let why_this_floor = match (calibration.factor, model.widest_choice_axis()) {
        (None, _) => "min_candidates_per_model, as no candidate_coverage_factor is set".into(),
        (_, None) => "min_candidates_per_model, as the model has no choice axis".into(),
        (Some(factor), Some(Axis { attribute_type, width, .. })) => {
            format!(
                "the larger of ceil({factor} × {width} values of {attribute_type}) and min_candidates_per_model, {minimum}"
            )
        }
    };
    Ok(Explanation {
        grade,
        orderable: model.is_orderable(),
        why,
        why_this_floor,
        inventory_rows: model.inventory_rows,
        axes: model.axes.clone(),
    })
}
