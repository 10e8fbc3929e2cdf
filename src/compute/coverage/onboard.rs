//! A first coverage configuration for an OEM, read off its tables.

use std::collections::BTreeMap;

use itertools::Itertools;
use polars::prelude::*;
use serde::Serialize;

use super::population::{self, Axis};
use crate::error::Result;
use crate::model::{Asset, Inputs, Select, frame};

/// A menu is several times wider than any axis, and no paint range is this wide and stands alone.
const MENU_GAP: u32 = 2;
const MENU_MIN_WIDTH: u32 = 16;
const MENU_WORDS: [&str; 4] = ["PACKAGE", "ACCESSOR", "OPTION", "EQUIPMENT"];
const AXIS_WORDS: [&str; 3] = ["PAINT", "COLOR", "COLOUR"];

/// What an OEM's tables suggest.
pub struct Onboarding {
    pub model_years: Vec<ModelYear>,
    pub catalog: OrderingCatalog,
    pub attribute_types: Vec<AttributeType>,
}

/// Which source groups say what can be ordered, or why that cannot be told.
pub enum OrderingCatalog {
    /// These flags drop to zero for the oldest model years.
    Flags(Vec<String>),
    NoFlags,
    /// The one flag is true on every row.
    SingleSource(String),
    NoFlagDrops,
}

/// The models of one year.
#[derive(Serialize)]
pub struct ModelYear {
    pub model_year: i64,
    pub models: i64,
    /// How many models each flag is true for.
    pub flags: BTreeMap<String, i64>,
}

/// How wide one attribute type is, across the models that have it.
#[derive(Serialize)]
pub struct AttributeType {
    pub attribute_type: String,
    pub max_width: u32,
    pub median_width: u32,
    pub likely_menu: bool,
}

/// The consolidated merge adds one such flag for each source group.
pub fn flags<'a>(columns: impl Iterator<Item = &'a str>) -> Vec<String> {
    columns.filter(|name| name.ends_with("_exists")).unique().map(Into::into).collect()
}

/// The tables and columns to read.
pub fn selects(flags: &[String]) -> Vec<Select> {
    vec![population::models_select().columns(flags), population::axes_select()]
}

/// Flags that turn out not to be booleans are passed over.
pub fn suggest(flags: &[String], mut inputs: Inputs) -> Result<Onboarding> {
    let models = inputs.take(&Asset::MODELS)?.frame()?;
    let is_boolean = |flag: &&String| models.column(flag).is_ok_and(|column| column.dtype().is_bool());
    let flags = flags.iter().filter(is_boolean).cloned().collect_vec();
    let model_years = model_years(models, &flags)?;
    let axes = population::axes(inputs.take(&Asset::ATTRIBUTES)?, &[])?;
    Ok(Onboarding {
        catalog: ordering_catalog(&model_years, &flags),
        model_years,
        attribute_types: attribute_types(axes.into_values().flatten()),
    })
}

fn model_years(models: DataFrame, flags: &[String]) -> Result<Vec<ModelYear>> {
    let with = |flag: &String| col("model_id").filter(col(flag)).n_unique().alias(flag);
    let counts = std::iter::once(col("model_id").n_unique()).chain(flags.iter().map(with)).collect_vec();
    let years = models
        .lazy()
        .group_by([col("model_year")])
        .agg(counts)
        .sort(["model_year"], SortMultipleOptions::default())
        .collect()?;
    let by_flag: Vec<_> = flags.iter().map(|flag| frame::integers(&years, flag)).try_collect()?;
    let rows = frame::integers(&years, "model_year")?.into_iter().zip(frame::integers(&years, "model_id")?).enumerate();
    let flags_of = |row: usize| flags.iter().zip(&by_flag).map(|(flag, counts)| (flag.clone(), counts[row])).collect();
    Ok(rows.map(|(row, (model_year, models))| ModelYear { model_year, models, flags: flags_of(row) }).collect())
}

/// An ordering catalog forgets old model years, where other sources keep them.
fn ordering_catalog(years: &[ModelYear], flags: &[String]) -> OrderingCatalog {
    let forgets = |flag: &&String| {
        let mut counts = years.iter().map(|year| year.flags[*flag]);
        counts.next() == Some(0) && counts.rev().take(2).any(|count| count > 0)
    };
    let catalog = flags.iter().filter(forgets).cloned().collect_vec();
    match flags {
        _ if !catalog.is_empty() => OrderingCatalog::Flags(catalog),
        [] => OrderingCatalog::NoFlags,
        [flag] if years.iter().all(|year| year.flags[flag] == year.models) => {
            OrderingCatalog::SingleSource(flag.clone())
        }
        _ => OrderingCatalog::NoFlagDrops,
    }
}

fn attribute_types(axes: impl Iterator<Item = Axis>) -> Vec<AttributeType> {
    let widths = axes.map(|axis| (axis.attribute_type, axis.width)).into_group_map().into_iter();
    let types = widths.map(|(attribute_type, mut widths)| {
        widths.sort_unstable();
        AttributeType {
            attribute_type,
            max_width: widths[widths.len() - 1],
            median_width: widths[widths.len() / 2],
            likely_menu: false,
        }
    });
    let mut types =
        types.sorted_by_key(|kind| (std::cmp::Reverse(kind.max_width), kind.attribute_type.clone())).collect_vec();
    let gap = types
        .iter()
        .tuple_windows()
        .position(|(wide, next)| wide.max_width >= MENU_MIN_WIDTH.max(MENU_GAP * next.max_width));
    for (rank, kind) in types.iter_mut().enumerate() {
        let says = |words: &[&str]| words.iter().any(|word| kind.attribute_type.to_uppercase().contains(word));
        // Calling an axis a menu lowers floors in silence, so a doubt counts against it.
        kind.likely_menu = !says(&AXIS_WORDS) && (says(&MENU_WORDS) || gap.is_some_and(|gap| rank <= gap));
    }
    types
}
