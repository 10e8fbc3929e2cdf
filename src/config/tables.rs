//! The `tables` section: tables that are named or shaped differently.

use std::collections::BTreeMap;

use super::section::Section;
use super::value;
use crate::model::settings::{RulesSettings, TableSettings};
use crate::model::{Asset, words};

/// Only the assets that the section mentions; the others keep their defaults.
pub fn read(section: &mut Section, market: &str, rules: Option<&RulesSettings>) -> BTreeMap<Asset, TableSettings> {
    let stats = rules.and_then(|rules| rules.stats.as_ref());
    let assets: Vec<_> = Asset::FIXED
        .into_iter()
        .chain(stats.into_iter().flat_map(|s| [s.dealer.clone(), s.national.clone()]))
        .collect();
    let mut tables = BTreeMap::new();
    for key in section.keys() {
        let asset = match (key.as_str(), stats) {
            ("attribute_stats_asset", Some(stats)) => stats.dealer.clone(),
            ("global_attribute_stats_asset", Some(stats)) => stats.national.clone(),
            _ => Asset::parse(&key, market),
        };
        // With the attribute path off, its tables' mappings may stay.
        let dormant = stats.is_none() && key.contains("attribute_stats");
        if !assets.contains(&asset) && !dormant {
            let names: Vec<_> = assets.iter().map(ToString::to_string).collect();
            let (nearest, _) = words::nearest(&key, names.iter().map(String::as_str)).unwrap_or_default();
            section.problem(&key, format!("unknown asset; did you mean `{nearest}`?"));
        }
        let defaults = TableSettings::default_for(&asset, market);
        if let Some(table) = section.section(&key, |section| Some(table(section, &asset, defaults)))
            && tables.insert(asset.clone(), table).is_some()
        {
            section.problem(&key, format!("{asset} is mapped twice; keep one entry"));
        }
    }
    tables
}

fn table(section: &mut Section, asset: &Asset, defaults: TableSettings) -> TableSettings {
    let identifier = section.optional("identifier", value::name).unwrap_or(defaults.identifier);
    if !identifier.contains('.') || identifier.split('.').any(str::is_empty) {
        section.problem("identifier", format!("expected namespace.table, found `{identifier}`"));
    }
    let is_set = section.has("partition_column");
    let partition_column =
        section.optional("partition_column", value::name).or(defaults.partition_column.filter(|_| !is_set));
    let columns = section.section("columns", |columns| {
        Some(
            columns
                .keys()
                .into_iter()
                .filter_map(|name| Some((name.clone(), columns.required(&name, value::sql)?)))
                .collect(),
        )
    });
    let table = TableSettings { identifier, partition_column, columns: columns.unwrap_or_default() };
    if [Asset::HISTORY, Asset::JOURNAL].contains(asset) && table.partition_column.is_none() {
        section.problem("partition_column", "history is kept by day, so this cannot be null");
    }
    table
}
