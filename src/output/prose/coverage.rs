//! Verdicts, scope and floors.

use std::collections::BTreeSet;

use chrono::Datelike;

use crate::compute::coverage::{Axis, Check, Model, Population, Reason, Scope};
use crate::model::checks::Calibration;
use crate::model::settings::CoverageSettings;
use crate::model::{Asset, words};

/// One line: is it red, and how badly?
pub fn verdict(Check { definition, passed, metadata, .. }: &Check) -> String {
    let models = words::count(metadata.models_in_scope, "model");
    let what = match passed {
        _ if metadata.models_in_scope == 0 => "nothing is in scope".into(),
        true => format!("all of {models} in scope {}", definition.when_passed),
        false => format!("{} for {} of {models} in scope", definition.when_failed, metadata.models_below_floor),
    };
    format!("{}: {what}", definition.name)
}

/// What a shortfall's reason stands for.
pub fn meaning(reason: Reason) -> &'static str {
    match reason {
        Reason::NeverStocked => "not in the inventory: a launch, or a hole in the feed",
        Reason::StockedZero => "real cars exist, but none became a candidate",
        Reason::Thin => "some candidates, too few",
    }
}

/// Whatever makes a verdict on this population mean less than it seems to.
pub fn warnings(population: &Population, settings: &CoverageSettings) -> Vec<String> {
    let scope = population.scope(settings);
    let mut in_scope = population.models.iter().filter(|model| model.is_in(scope)).peekable();
    let mut warnings = Vec::new();
    if in_scope.peek().is_none() {
        let why = why_empty(population, settings);
        warnings.push(format!("nothing is in scope, so the checks pass without grading a model: {why}"));
    } else if settings.candidate_coverage_factor.is_some() && in_scope.all(|model| model.width().is_none()) {
        warnings.push(
            "no model in scope has a choice axis, so all sit on the absolute floor; check attributes/features".into(),
        );
    }
    warnings.extend(years_too_far_ahead(population));
    warnings.extend(idle_menus(population, settings));
    warnings
}

/// Why a model is graded, or is not.
pub fn why_in_scope(model: &Model, scope: Option<Scope>, settings: &CoverageSettings) -> String {
    let Some(filter) = &settings.orderable_models_filter else {
        return "orderable_models_filter is not set, so nothing is in scope".into();
    };
    let Some(Scope { first, last }) = scope.filter(|_| model.orderable) else {
        return format!("orderable_models_filter, `{filter}`, is not true for it");
    };
    let place = match model.model_year {
        year if year < first => format!("but {year} is before the model year window, which starts at {first}"),
        year if year > last => format!("and {year} is graded, though it does not move the window, {first} to {last}"),
        year => format!("and {year} is in the model year window, {first} to {last}"),
    };
    format!("`{filter}` is true for it, {place}")
}

/// Where a model's floor comes from.
pub fn why_this_floor(model: &Model, calibration: &Calibration) -> String {
    match (calibration.factor, model.widest_choice_axis()) {
        (None, _) => "min_candidates_per_model, as no candidate_coverage_factor is set".into(),
        (_, None) => "min_candidates_per_model, as the model has no choice axis".into(),
        (Some(factor), Some(Axis { attribute_type, width, .. })) => format!(
            "the larger of ceil({factor} × {width} values of {attribute_type}) and min_candidates_per_model, {}",
            calibration.absolute_floor
        ),
    }
}

fn why_empty(population: &Population, settings: &CoverageSettings) -> String {
    match (&settings.orderable_models_filter, population.scope(settings)) {
        (None, _) => "orderable_models_filter is not set (`forecourt onboard` suggests one)".into(),
        (Some(filter), None) => format!("orderable_models_filter, `{filter}`, is true for no model"),
        (_, Some(Scope { last, .. })) => {
            let year = population.day.year();
            format!("the newest orderable model year, {last}, is before the partition's year, {year}")
        }
    }
}

fn years_too_far_ahead(population: &Population) -> Option<String> {
    population.too_far_ahead().next()?;
    let models = population.too_far_ahead().map(|model| format!("{} ({})", model.model_id, model.model_year));
    Some(format!(
        "{}: a model_year more than two after the partition's is graded, but does not move the window: {}",
        Asset::MODELS,
        words::first_of(5, models)
    ))
}

/// A menu that is misspelt counts as an axis, and raises floors.
fn idle_menus(population: &Population, settings: &CoverageSettings) -> Vec<String> {
    let axes = population.models.iter().flat_map(|model| &model.axes);
    let types: BTreeSet<_> = axes.map(|axis| axis.attribute_type.as_str()).collect();
    let menus = settings.mutually_inclusive_attribute_types.iter();
    let idle = menus.filter(|menu| !types.is_empty() && !types.contains(menu.as_str()));
    let warning = |menu: &String| {
        let hint = words::suggestion(menu, types.iter().copied());
        format!("mutually_inclusive_attribute_types: no model in {} has the type {menu}{hint}", Asset::ATTRIBUTES)
    };
    idle.map(warning).collect()
}
