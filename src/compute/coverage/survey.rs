//! What is known of every model on one day.

use foldhash::{HashMap, HashSet};
use itertools::{Itertools, izip};
use polars::prelude::*;
use serde::Serialize;

use crate::error::{Error, Result};
use crate::model::settings::CoverageSettings;
use crate::model::{Asset, ColumnKind, Id, Inputs, Labels, Names, Rows, Select, frame};

#[derive(Clone, Debug)]
pub struct Model {
    pub model_id: Id,
    pub model_year: i64,
    /// The newest year of its rows that the predicate is true for. Only these may move the window.
    pub orderable_year: Option<i64>,
    pub candidates: u64,
    pub inventory_rows: u64,
    /// Every attribute type that it offers, widest first.
    pub axes: Vec<Axis>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Axis {
    pub attribute_type: String,
    pub width: u32,
    /// A car can carry several values of a menu, so it is no choice axis.
    pub menu: bool,
}

impl Model {
    pub fn is_orderable(&self) -> bool {
        self.orderable_year.is_some()
    }

    pub fn widest_choice_axis(&self) -> Option<&Axis> {
        self.axes.iter().find(|axis| !axis.menu)
    }
}

pub struct Survey {
    /// In order of id.
    pub models: Vec<Model>,
}

impl Survey {
    /// Widths matter only to a factor, unless the caller wants them `with_axes` anyway.
    pub fn selects(settings: &CoverageSettings, with_axes: bool, require_inputs: bool) -> Vec<Select> {
        let flags = settings.orderable_models_filter.iter().flat_map(|filter| filter.columns());
        let has_factor = settings.candidate_coverage_factor.is_some();
        let mut selects = vec![
            Select::frame(Asset::MODELS).keys(["model_id"]).key("model_year", ColumnKind::Integer).columns(flags),
            Select::stream(Asset::CANDIDATES).keys(["model_id"]).required(require_inputs),
            Select::stream(Asset::INVENTORY).keys(["model_id"]).required(require_inputs),
        ];
        selects.extend((has_factor || with_axes).then(|| axes_select().required(has_factor)));
        selects
    }

    /// The population comes from the models table: a model with no candidates has no row to be grouped by.
    pub fn of(settings: &CoverageSettings, mut inputs: Inputs) -> Result<Self> {
        let (models, attributes) = (inputs.take(&Asset::MODELS)?, inputs.take_if_selected(&Asset::ATTRIBUTES));
        let (candidates, inventory) = (inputs.take(&Asset::CANDIDATES)?, inputs.take(&Asset::INVENTORY)?);
        // The small tables keep only one core busy, so the large ones are counted beside them.
        let span = tracing::Span::current();
        let (models, counts) = rayon::join(
            || span.in_scope(|| population(settings, models, attributes)),
            || span.in_scope(|| Ok::<_, Error>((rows_by_model(candidates)?, rows_by_model(inventory)?))),
        );
        let (mut models, (candidates, inventory)) = (models?, counts?);
        for model in &mut models {
            let id = model.model_id.to_string();
            [model.candidates, model.inventory_rows] =
                [&candidates, &inventory].map(|rows| rows.get(&id).copied().unwrap_or(0));
        }
        Ok(Self { models })
    }
}

/// Every model in order of id, with no candidates or inventory yet.
fn population(settings: &CoverageSettings, models: Rows, attributes: Option<Rows>) -> Result<Vec<Model>> {
    let id_type = models.id_type("model_id")?;
    let models = models.frame()?;
    let orderable = match &settings.orderable_models_filter {
        Some(filter) => filter.holds(&models).map_err(|error| error.at("orderable_models_filter"))?,
        None => BooleanChunked::full(PlSmallStr::EMPTY, false, models.height()),
    };
    let menus = &settings.mutually_inclusive_attribute_types;
    let mut axes = attributes.map(|rows| axes(rows, menus)).transpose()?.unwrap_or_default();

    let rows = izip!(frame::keys(&models, "model_id")?, frame::integers(&models, "model_year")?, orderable.iter());
    let once_each = rows.map(|(id, year, orderable)| (id, (year, (orderable == Some(true)).then_some(year))));
    let once_each = once_each.into_grouping_map().reduce(|a, _, b| (a.0.max(b.0), a.1.max(b.1)));
    let models = once_each.into_iter().map(|(id, (model_year, orderable_year))| Model {
        model_id: id_type.id(&id),
        model_year,
        orderable_year,
        candidates: 0,
        inventory_rows: 0,
        axes: axes.remove(&id).unwrap_or_default(),
    });
    Ok(models.sorted_by(|a, b| a.model_id.cmp(&b.model_id)).collect())
}

fn rows_by_model(rows: Rows) -> Result<HashMap<String, u64>> {
    let parts = rows.fold(|counts: &mut HashMap<String, u64>, batch| {
        for (model, rows) in Labels::of(batch, "model_id")?.counts() {
            match counts.get_mut(model) {
                Some(count) => *count += rows,
                None => drop(counts.insert(model.to_owned(), rows)),
            }
        }
        Ok(())
    })?;
    Ok(parts.into_iter().flatten().into_grouping_map().sum().into_iter().collect())
}

pub(super) fn axes_select() -> Select {
    Select::stream(Asset::ATTRIBUTES).keys(["model_id", "attribute_type", "attribute_code"])
}

/// Each model's attribute types, widest first.
pub(super) fn axes(attributes: Rows, menus: &[String]) -> Result<HashMap<String, Vec<Axis>>> {
    let [models, types, codes] = [(); 3].map(|()| Names::default());
    let parts = attributes.fold(|offered: &mut Vec<_>, batch| {
        offered.extend(izip!(
            models.number_column(batch, "model_id")?,
            types.number_column(batch, "attribute_type")?,
            codes.number_column(batch, "attribute_code")?
        ));
        Ok(())
    })?;
    let offered: HashSet<_> = parts.into_iter().flatten().collect();
    let mut widths = HashMap::<_, u32>::default();
    offered.into_iter().for_each(|(model, kind, _)| *widths.entry((model, kind)).or_default() += 1);

    let mut axes = HashMap::<String, Vec<Axis>>::default();
    let named = widths
        .into_iter()
        .map(|((model, kind), width)| (std::cmp::Reverse(width), types.name(kind).to_string(), model));
    for (width, attribute_type, model) in named.sorted() {
        let axis = Axis { menu: menus.contains(&attribute_type), attribute_type, width: width.0 };
        axes.entry(models.name(model).to_string()).or_default().push(axis);
    }
    Ok(axes)
}
