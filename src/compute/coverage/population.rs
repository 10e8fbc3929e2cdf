//! The models that could be graded, what they offer, and which are in scope.
//!
//! This is all that can make a check look better than it is, so it is what the audit judges.

use chrono::Datelike;
use foldhash::HashMap;
use itertools::{Itertools, izip};
use serde::Serialize;

use crate::compute::audit::{Measure, Profile};
use crate::error::Result;
use crate::model::number::{self, AttributeType, Code};
use crate::model::settings::CoverageSettings;
use crate::model::{Asset, ColumnKind, Day, Id, Inputs, Names, Rows, Select, frame};

/// No car is ordered further ahead of the calendar. A later year is a slip, or stands for "unknown".
const YEARS_AHEAD: i64 = 2;

/// What is known of one model on one day.
#[derive(Clone, Debug)]
pub struct Model {
    pub model_id: Id,
    /// The newest among its rows.
    pub model_year: i64,
    /// Whether the predicate is true for any of its rows.
    pub orderable: bool,
    /// The newest credible year among those rows. Only these move the window.
    pub window_year: Option<i64>,
    pub candidates: u64,
    pub inventory_rows: u64,
    /// Every attribute type that it offers, widest first.
    pub axes: Vec<Axis>,
}

/// An attribute type of one model.
#[derive(Clone, Debug, Serialize)]
pub struct Axis {
    pub attribute_type: String,
    pub width: u32,
    /// A car can carry several values of a menu, so it is no choice axis.
    pub menu: bool,
}

impl Model {
    /// `None` for a model that has only menus, or no attributes.
    pub fn widest_choice_axis(&self) -> Option<&Axis> {
        self.axes.iter().find(|axis| !axis.menu)
    }

    /// The number of values on that axis.
    pub fn width(&self) -> Option<u32> {
        self.widest_choice_axis().map(|axis| axis.width)
    }

    /// Whether the checks grade it.
    pub fn is_in(&self, scope: Option<Scope>) -> bool {
        self.orderable && scope.is_some_and(|scope| self.model_year >= scope.first)
    }
}

/// The model years that are still being allocated.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Scope {
    pub first: i64,
    /// The newest credible year that the predicate matches.
    pub last: i64,
}

/// Every model of the models table. A model with no candidates has no row in the checked table to be found by.
pub struct Population {
    pub day: Day,
    /// In order of id.
    pub models: Vec<Model>,
    /// The models that have attributes, whether or not the models table knows them.
    pub with_attributes: Vec<String>,
}

impl Population {
    /// Widths matter only to a factor, unless the caller wants them `with_axes` anyway.
    pub fn selects(settings: &CoverageSettings, with_axes: bool) -> Vec<Select> {
        let flags = settings.orderable_models_filter.iter().flat_map(|filter| filter.columns());
        let has_factor = settings.candidate_coverage_factor.is_some();
        let mut selects = vec![models_select().columns(flags)];
        selects.extend((has_factor || with_axes).then(|| axes_select().required(has_factor)));
        selects
    }

    /// The models have no candidates or inventory yet.
    pub fn read(settings: &CoverageSettings, inputs: &mut Inputs) -> Result<Self> {
        let rows = inputs.take(&Asset::MODELS)?;
        let (id_type, today) = (rows.id_type("model_id")?, rows.today);
        let rows = rows.frame()?;
        let orderable = match &settings.orderable_models_filter {
            Some(filter) => filter.holds(&rows, today).map_err(|error| error.at("orderable_models_filter"))?,
            None => vec![false; rows.height()],
        };
        let mut axes = match inputs.take_if_selected(&Asset::ATTRIBUTES) {
            Some(attributes) => axes(attributes, &settings.mutually_inclusive_attribute_types)?,
            None => HashMap::default(),
        };
        let with_attributes = axes.keys().cloned().sorted().collect();

        let mut models = HashMap::<String, Model>::default();
        let (ids, years) = (frame::keys(&rows, "model_id")?, frame::integers(&rows, "model_year")?);
        for (id, year, orderable) in izip!(ids, years, orderable) {
            let model = models.entry(id).or_insert_with_key(|id| Model {
                model_id: id_type.id(id),
                model_year: year,
                orderable: false,
                window_year: None,
                candidates: 0,
                inventory_rows: 0,
                axes: axes.remove(id).unwrap_or_default(),
            });
            model.model_year = model.model_year.max(year);
            model.orderable |= orderable;
            if orderable && year <= last_credible_year(today.day) {
                model.window_year = model.window_year.max(Some(year));
            }
        }
        let models = models.into_values().sorted_by(|a, b| a.model_id.cmp(&b.model_id)).collect();
        Ok(Self { day: today.day, models, with_attributes })
    }

    /// `None` when no model is orderable. It never reaches below the partition's own year, for which no candidates
    /// can be generated.
    pub fn scope(&self, settings: &CoverageSettings) -> Option<Scope> {
        let this_year = i64::from(self.day.year());
        let orderable = self.models.iter().filter(|model| model.orderable);
        let last = orderable.map(|model| model.window_year).max()?.unwrap_or(this_year);
        Some(Scope { first: last.saturating_sub(i64::from(settings.active_model_years) - 1).max(this_year), last })
    }

    /// The orderable models whose year is too far ahead to move the window.
    pub fn too_far_ahead(&self) -> impl Iterator<Item = &Model> {
        self.models.iter().filter(|model| model.orderable && model.model_year > last_credible_year(self.day))
    }

    /// Each year from the window's first is counted apart, so that neither a new year nor the end of an old one hides
    /// a loss, or passes for one.
    pub fn profile(&self, settings: &CoverageSettings) -> Profile {
        let mut profile = Profile::default();
        profile.count("models", self.models.len(), Measure::Context);
        let Some(filter) = &settings.orderable_models_filter else { return profile };
        profile.basis = format!("{filter}; {}", settings.mutually_inclusive_attribute_types.join(","));
        let first = self.scope(settings).map_or(self.day.year().into(), |scope| scope.first);
        for year in first..=last_credible_year(self.day) {
            let models = || self.models.iter().filter(|model| model.model_year == year);
            let orderable = models().filter(|model| model.orderable).count();
            profile.count(format!("models.{year}"), models().count(), Measure::Catalog { each: 1 });
            profile.count(format!("orderable_models.{year}"), orderable, Measure::Orderable);
            if settings.candidate_coverage_factor.is_some() {
                let values: u32 = models().filter_map(Model::width).sum();
                let each = models().filter_map(Model::width).max().unwrap_or(1);
                profile.count(format!("choice_axis_values.{year}"), values, Measure::Catalog { each });
            }
        }
        profile
    }
}

fn last_credible_year(day: Day) -> i64 {
    i64::from(day.year()) + YEARS_AHEAD
}

/// The columns of the models table that do not depend on the predicate.
pub(super) fn models_select() -> Select {
    Select::frame(Asset::MODELS).ids(["model_id"]).key("model_year", ColumnKind::Integer)
}

/// The columns that [`axes`] reads.
pub(super) fn axes_select() -> Select {
    Select::stream(Asset::ATTRIBUTES).ids(["model_id"]).attribute()
}

/// Each model's attribute types, widest first.
pub(super) fn axes(attributes: Rows, menus: &[String]) -> Result<HashMap<String, Vec<Axis>>> {
    let (models, types, codes): (Names<number::Model>, Names<AttributeType>, Names<Code>) = Default::default();
    let threads = attributes.fold(|offered: &mut Vec<_>, batch| {
        offered.extend(izip!(
            models.number_column(batch, "model_id")?,
            types.number_column(batch, "attribute_type")?,
            codes.number_column(batch, "attribute_code")?
        ));
        Ok(())
    })?;
    let mut offered = threads.concat();
    offered.sort_unstable();
    offered.dedup();
    let axis = |of_type: &[(_, AttributeType, _)]| {
        let attribute_type = types.name(of_type[0].1).to_string();
        Axis { menu: menus.contains(&attribute_type), attribute_type, width: of_type.len() as u32 }
    };
    let mut axes = HashMap::default();
    for of_model in offered.chunk_by(|a, b| a.0 == b.0) {
        let own = of_model.chunk_by(|a, b| a.1 == b.1).map(axis);
        let widest_first = own.sorted_by(|a, b| b.width.cmp(&a.width).then(a.attribute_type.cmp(&b.attribute_type)));
        axes.insert(models.name(of_model[0].0).to_string(), widest_first.collect());
    }
    Ok(axes)
}
