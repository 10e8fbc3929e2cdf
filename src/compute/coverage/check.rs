//! Grades a survey: who is in scope, who falls short, and why.

use std::collections::BTreeMap;

use chrono::Datelike;
use itertools::Itertools;
use serde::Serialize;

use super::history::Comparison;
use super::{Calibration, Model, Survey};
use crate::model::settings::{CheckName, CoverageSettings};
use crate::model::{Day, Id, Warnings};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, strum::Display, strum::EnumString)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Reason {
    NeverStocked,
    StockedZero,
    Thin,
}

impl Reason {
    pub const ALL: [Self; 3] = [Self::NeverStocked, Self::StockedZero, Self::Thin];

    pub fn meaning(self) -> &'static str {
        match self {
            Self::NeverStocked => "not in the inventory: a launch, or a hole in the feed",
            Self::StockedZero => "real cars exist, but none became a candidate",
            Self::Thin => "some candidates, too few",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, strum::Display)]
#[serde(rename_all = "UPPERCASE")]
#[strum(serialize_all = "UPPERCASE")]
pub enum Severity {
    Error,
    Warn,
}

/// The model years that are still being allocated.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Scope {
    pub first: i64,
    /// The newest year that the predicate matches.
    pub last: i64,
}

impl Scope {
    /// Never reaches below the partition's own year, for which no candidates can be generated.
    pub fn of(survey: &Survey, settings: &CoverageSettings, day: Day) -> Option<Self> {
        let last = survey.models.iter().filter_map(|model| model.orderable_year).max()?;
        Some(Self {
            first: last.saturating_sub(i64::from(settings.active_model_years) - 1).max(day.year().into()),
            last,
        })
    }

    pub fn holds(scope: Option<Self>, model: &Model) -> bool {
        model.is_orderable() && scope.is_some_and(|scope| model.model_year >= scope.first)
    }
}

/// One model under one check.
#[derive(Clone, Debug, Serialize)]
pub struct Grade {
    pub model_id: Id,
    pub model_year: i64,
    pub in_scope: bool,
    pub candidates: u64,
    pub floor: u64,
    /// Set when the model is below its floor, in scope or not.
    pub reason: Option<Reason>,
}

impl Grade {
    pub fn of(model: &Model, calibration: &Calibration, scope: Option<Scope>) -> Self {
        let floor = calibration.floor(model);
        let reason = match model {
            Model { inventory_rows: 0, .. } => Reason::NeverStocked,
            Model { candidates: 0, .. } => Reason::StockedZero,
            _ => Reason::Thin,
        };
        Self {
            model_id: model.model_id.clone(),
            model_year: model.model_year,
            in_scope: Scope::holds(scope, model),
            candidates: model.candidates,
            floor,
            reason: (model.candidates < floor).then_some(reason),
        }
    }

    pub fn shortfall(&self) -> Option<Shortfall> {
        let Self { model_id, model_year, candidates, floor, .. } = self.clone();
        Some(Shortfall { model_id, model_year, candidates, floor, reason: self.reason.filter(|_| self.in_scope)? })
    }
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Shortfall {
    pub model_id: Id,
    pub model_year: i64,
    pub candidates: u64,
    pub floor: u64,
    pub reason: Reason,
}

#[derive(Debug, Serialize)]
pub struct Metadata {
    pub below_floor_breakdown: Vec<Shortfall>,
    pub models_below_floor: usize,
    pub shortfall_reasons: BTreeMap<Reason, usize>,
    pub absolute_floor: u64,
    pub models_in_scope: usize,
    pub models_with_catalog_floor: usize,
    pub out_of_scope_stocked_below_floor: usize,
    pub models_out_of_scope: usize,
    pub model_year_window: Option<Scope>,
    /// `out_of_scope_stocked_below_floor` by model year, which tells leftover stock from a predicate that is too narrow.
    pub out_of_scope_stocked_by_year: BTreeMap<i64, usize>,
}

#[derive(Debug, Serialize)]
pub struct Check {
    pub name: CheckName,
    pub passed: bool,
    pub severity: Severity,
    pub blocking: bool,
    pub calibration: String,
    pub metadata: Metadata,
    pub since_previous: Option<Comparison>,
    /// Every model, uncapped.
    #[serde(skip)]
    pub grades: Vec<Grade>,
}

pub fn checks(survey: &Survey, settings: &CoverageSettings, day: Day, warnings: &Warnings) -> [Check; 2] {
    let scope = Scope::of(survey, settings, day);
    let checks = CheckName::BOTH.map(|name| check(name, survey, settings, scope));
    let [_, Check { metadata: floor, .. }] = &checks;
    if floor.models_in_scope == 0 {
        warnings.add(format!(
            "nothing is in scope, so the checks pass without grading a model: {}",
            why_empty(settings, scope, day)
        ));
    } else if settings.candidate_coverage_factor.is_some() && floor.models_with_catalog_floor == 0 {
        warnings.add(
            "no model in scope has a choice axis, so all sit on the absolute floor; check attributes/features".into(),
        );
    }
    checks
}

fn check(name: CheckName, survey: &Survey, settings: &CoverageSettings, scope: Option<Scope>) -> Check {
    let calibration = Calibration::of(name, settings);
    let grades = survey.models.iter().map(|model| Grade::of(model, &calibration, scope)).collect_vec();
    let graded = || survey.models.iter().zip(&grades);
    let in_scope = || graded().filter(|(_, grade)| grade.in_scope).map(|(model, _)| model);
    // The sort is stable, and the survey is in order of id.
    let shortfalls = grades
        .iter()
        .filter_map(Grade::shortfall)
        .sorted_by_key(|short| std::cmp::Reverse(short.floor - short.candidates))
        .collect_vec();
    let excluded =
        graded().filter(|(model, grade)| !model.is_orderable() && model.inventory_rows > 0 && grade.reason.is_some());
    let excluded: BTreeMap<_, _> = excluded.counts_by(|(model, _)| model.model_year).into_iter().collect();

    let blocking = settings.blocking.contains(&name);
    Check {
        name,
        passed: shortfalls.is_empty(),
        severity: if blocking || name == CheckName::ModelsHaveCandidates { Severity::Error } else { Severity::Warn },
        blocking,
        calibration: calibration.to_string(),
        metadata: Metadata {
            models_below_floor: shortfalls.len(),
            shortfall_reasons: shortfalls.iter().counts_by(|short| short.reason).into_iter().collect(),
            below_floor_breakdown: shortfalls.into_iter().take(settings.max_breakdown_rows as usize).collect(),
            absolute_floor: calibration.absolute_floor,
            models_in_scope: in_scope().count(),
            models_with_catalog_floor: in_scope().filter_map(|model| calibration.catalog_term(model)).count(),
            out_of_scope_stocked_below_floor: excluded.values().sum(),
            models_out_of_scope: grades.len() - in_scope().count(),
            model_year_window: scope,
            out_of_scope_stocked_by_year: excluded,
        },
        since_previous: None,
        grades,
    }
}

fn why_empty(settings: &CoverageSettings, scope: Option<Scope>, day: Day) -> String {
    match (&settings.orderable_models_filter, scope) {
        (None, _) => "orderable_models_filter is not set (`forecourt onboard` suggests one)".into(),
        (Some(filter), None) => format!("orderable_models_filter, `{filter}`, is true for no model"),
        (_, Some(scope)) => {
            format!("the newest orderable model year, {}, is before the partition's year, {}", scope.last, day.year())
        }
    }
}
