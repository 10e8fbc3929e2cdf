//! A check's verdict over the whole population, with the figures that explain it.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use serde::Serialize;

use super::grade::{Grade, Reason, Shortfall};
use super::population::{Population, Scope};
use crate::model::checks::{self, Definition, Severity};
use crate::model::settings::CoverageSettings;
use crate::model::{Day, Id, IdType};

/// One check on one day.
#[derive(Debug, Serialize)]
pub struct Check {
    #[serde(rename = "name")]
    pub definition: &'static Definition,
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

/// Each entry explains a red verdict, or keeps a green one honest.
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
    /// `out_of_scope_stocked_below_floor` by model year, which tells leftover stock from too narrow a predicate.
    pub out_of_scope_stocked_by_year: BTreeMap<i64, usize>,
}

/// Every check's verdict.
pub fn checks(population: &Population, settings: &CoverageSettings) -> Vec<Check> {
    checks::ALL.iter().map(|definition| check(definition, population, settings)).collect()
}

fn check(definition: &'static Definition, population: &Population, settings: &CoverageSettings) -> Check {
    let (calibration, scope) = ((definition.calibration)(settings), population.scope(settings));
    let grades = population.models.iter().map(|model| Grade::of(model, &calibration, scope)).collect_vec();
    let in_scope = population.models.iter().filter(|model| model.is_in(scope)).collect_vec();
    let mut shortfalls = grades.iter().filter_map(Grade::shortfall).collect_vec();
    // The sort is stable, and the population is in order of id.
    shortfalls.sort_by_key(|short| Reverse(short.floor - short.candidates));
    let mut excluded = BTreeMap::new();
    for (model, grade) in population.models.iter().zip(&grades) {
        if !model.orderable && model.inventory_rows > 0 && grade.reason.is_some() {
            *excluded.entry(model.model_year).or_default() += 1;
        }
    }

    let blocking = settings.blocking.contains(&definition.name);
    Check {
        definition,
        passed: shortfalls.is_empty(),
        severity: if blocking { Severity::Error } else { definition.severity },
        blocking,
        calibration: calibration.to_string(),
        metadata: Metadata {
            models_below_floor: shortfalls.len(),
            shortfall_reasons: shortfalls.iter().counts_by(|short| short.reason).into_iter().collect(),
            below_floor_breakdown: shortfalls.into_iter().take(settings.max_breakdown_rows as usize).collect(),
            absolute_floor: calibration.absolute_floor,
            models_in_scope: in_scope.len(),
            models_with_catalog_floor: in_scope
                .iter()
                .filter_map(|model| calibration.catalog_term(model.width()))
                .count(),
            out_of_scope_stocked_below_floor: excluded.values().sum(),
            models_out_of_scope: grades.len() - in_scope.len(),
            model_year_window: scope,
            out_of_scope_stocked_by_year: excluded,
        },
        since_previous: None,
        grades,
    }
}

/// A check's shortfalls against those of an earlier day.
#[derive(Debug, Serialize)]
pub struct Comparison {
    pub partition: Day,
    pub new: Vec<Id>,
    pub continuing: Vec<Id>,
    /// They are still graded, and now pass.
    pub resolved: Vec<Id>,
    /// They are no longer graded, which mends nothing.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub left_scope: Vec<Id>,
}

impl Comparison {
    /// `before` are the grades of `partition`. Ids are compared as text, which is how history has them.
    pub fn of(partition: Day, before: &[Grade], now: &[Grade]) -> Self {
        let mut short_before: BTreeSet<_> =
            before.iter().filter_map(Grade::shortfall).map(|short| short.model_id.to_string()).collect();
        let (mut new, mut continuing, mut resolved) = (Vec::new(), Vec::new(), Vec::new());
        for grade in now.iter().filter(|grade| grade.in_scope) {
            let id = grade.model_id.clone();
            match (short_before.remove(&id.to_string()), grade.reason) {
                (false, Some(_)) => new.push(id),
                (true, Some(_)) => continuing.push(id),
                (true, None) => resolved.push(id),
                (false, None) => {}
            }
        }
        let id_type = now.first().map_or(IdType::Text, |grade| grade.model_id.id_type());
        let left_scope = short_before.iter().map(|id| id_type.id(id)).sorted().collect();
        Self { partition, new, continuing, resolved, left_scope }
    }
}
