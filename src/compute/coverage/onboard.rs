//! A first coverage configuration for an OEM, read off its tables.

use std::collections::BTreeMap;

use itertools::Itertools;
use polars::prelude::*;
use serde::Serialize;

use super::survey;
use crate::error::Result;
use crate::model::{Asset, ColumnKind, Inputs, Select, frame, words};

/// A menu is several times wider than any axis, and no paint range is this wide and stands alone.
const MENU_GAP: u32 = 2;
const MENU_MIN_WIDTH: u32 = 16;
const MENU_WORDS: [&str; 4] = ["PACKAGE", "ACCESSOR", "OPTION", "EQUIPMENT"];
const AXIS_WORDS: [&str; 3] = ["PAINT", "COLOR", "COLOUR"];

#[derive(Serialize)]
pub struct Onboarding {
    pub model_years: Vec<ModelYear>,
    pub predicate: Option<String>,
    pub why: String,
    pub attribute_types: Vec<AttributeType>,
    /// YAML, to paste under `components`.
    pub configuration: String,
}

#[derive(Serialize)]
pub struct ModelYear {
    pub model_year: i64,
    pub models: i64,
    /// How many models each flag is true for.
    pub flags: BTreeMap<String, i64>,
}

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

pub fn selects(flags: &[String]) -> Vec<Select> {
    vec![
        Select::frame(Asset::MODELS).keys(["model_id"]).key("model_year", ColumnKind::Integer).columns(flags),
        survey::axes_select(),
    ]
}

pub fn suggest(flags: &[String], mut inputs: Inputs) -> Result<Onboarding> {
    let models = inputs.take(&Asset::MODELS)?.frame()?;
    let flags =
        flags.iter().filter(|flag| models.column(flag).is_ok_and(|column| column.dtype().is_bool())).collect_vec();
    let model_years = model_years(models, &flags)?;
    let (predicate, why) = predicate(&model_years, &flags);
    let attribute_types = attribute_types(survey::axes(inputs.take(&Asset::ATTRIBUTES)?, &[])?.into_values().flatten());
    let menus = attribute_types.iter().filter(|kind| kind.likely_menu).map(|kind| &kind.attribute_type).collect_vec();
    // JSON is YAML, and keeps any name from being read as something else.
    let filter = predicate.as_ref().map_or("# orderable_models_filter stays unset".into(), |sql| {
        format!("orderable_models_filter: {}", serde_json::json!(sql))
    });
    let configuration = format!(
        "- type: ai_dagster.components.CandidatesOutputComponent
  attributes:
    coverage_check:
      {filter}
      active_model_years: 2
      candidate_coverage_factor: 5  # a starting point; see `forecourt calibrate`
      mutually_inclusive_attribute_types: {}
      min_candidates_per_model: 1
      blocking: false
",
        serde_json::json!(menus)
    );
    Ok(Onboarding { model_years, predicate, why, attribute_types, configuration })
}

fn model_years(models: DataFrame, flags: &[&String]) -> Result<Vec<ModelYear>> {
    let with = |flag: &&String| col("model_id").filter(col(*flag)).n_unique().alias(*flag);
    let counts = std::iter::once(col("model_id").n_unique()).chain(flags.iter().map(with)).collect_vec();
    let years = models
        .lazy()
        .group_by([col("model_year")])
        .agg(counts)
        .sort(["model_year"], SortMultipleOptions::default())
        .collect()?;
    let by_flag: Vec<_> = flags.iter().map(|flag| frame::integers(&years, flag)).try_collect()?;
    let rows = frame::integers(&years, "model_year")?.into_iter().zip(frame::integers(&years, "model_id")?).enumerate();
    let flags_of =
        |row: usize| flags.iter().zip(&by_flag).map(|(flag, counts)| ((*flag).clone(), counts[row])).collect();
    Ok(rows.map(|(row, (model_year, models))| ModelYear { model_year, models, flags: flags_of(row) }).collect())
}

/// An ordering catalog forgets old model years, where other sources keep them.
fn predicate(years: &[ModelYear], flags: &[&String]) -> (Option<String>, String) {
    let forgets = |flag: &&&String| {
        let mut counts = years.iter().map(|year| year.flags[**flag]);
        counts.next() == Some(0) && counts.rev().take(2).any(|count| count > 0)
    };
    let catalog = flags.iter().filter(forgets).collect_vec();
    let quoted = |flag: &&&String| match flag.starts_with(char::is_numeric)
        || flag.contains(|c: char| !c.is_alphanumeric() && c != '_')
    {
        true => format!("\"{}\"", flag.replace('"', "\"\"")),
        false => (**flag).clone(),
    };
    let unset = "Unset, the checks pass and only count; `orderable_models_filter: \"true\"` grades every model of the newest years";
    let why = match flags {
        _ if !catalog.is_empty() => {
            let why = format!(
                "the oldest model years drop to zero for {}, as they do in an ordering catalog",
                words::some_of(&catalog)
            );
            return (Some(catalog.iter().map(quoted).join(" AND ")), why);
        }
        [] => "the models table has no boolean *_exists flag".into(),
        [flag] if years.iter().all(|year| year.flags[*flag] == year.models) => {
            format!("the models come from a single source group: {flag} is true on every row, and tells nothing apart")
        }
        _ => "no flag drops to zero for older model years, so none marks an ordering catalog".into(),
    };
    (None, format!("{why}. {unset}"))
}

fn attribute_types(axes: impl Iterator<Item = super::Axis>) -> Vec<AttributeType> {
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
