//! A suggested coverage component, as SQL and YAML to paste.

use itertools::Itertools;
use serde_json::json;

use crate::compute::coverage::onboard::{Onboarding, OrderingCatalog};
use crate::model::words;

/// The `orderable_models_filter`, if the flags suggest one.
pub fn predicate(catalog: &OrderingCatalog) -> Option<String> {
    let OrderingCatalog::Flags(flags) = catalog else { return None };
    Some(flags.iter().map(|flag| column(flag)).join(" AND "))
}

/// Why that predicate, or why none.
pub fn why(catalog: &OrderingCatalog) -> String {
    let why_none = match catalog {
        OrderingCatalog::Flags(flags) => {
            let flags = words::some_of(flags);
            return format!("the oldest model years drop to zero for {flags}, as they do in an ordering catalog");
        }
        OrderingCatalog::NoFlags => "the models table has no boolean *_exists flag".into(),
        OrderingCatalog::SingleSource(flag) => {
            format!("the models come from a single source group: {flag} is true on every row, and tells nothing apart")
        }
        OrderingCatalog::NoFlagDrops => {
            "no flag drops to zero for older model years, so none marks an ordering catalog".into()
        }
    };
    format!(
        "{why_none}. Unset, the checks pass and only count; \
         `orderable_models_filter: \"true\"` grades every model of the newest years"
    )
}

/// An entry for `components`.
pub fn component(onboarding: &Onboarding) -> String {
    let menus = onboarding.attribute_types.iter().filter(|kind| kind.likely_menu);
    // JSON is YAML, and keeps any name from being read as something else.
    let menus = json!(menus.map(|kind| &kind.attribute_type).collect_vec());
    let filter = match predicate(&onboarding.catalog) {
        Some(sql) => format!("orderable_models_filter: {}", json!(sql)),
        None => "# orderable_models_filter stays unset".into(),
    };
    format!(
        "- type: ai_dagster.components.CandidatesOutputComponent
  attributes:
    coverage_check:
      {filter}
      active_model_years: 2
      candidate_coverage_factor: 5  # a starting point; see `forecourt calibrate`
      mutually_inclusive_attribute_types: {menus}
      min_candidates_per_model: 1
      blocking: false
"
    )
}

fn column(name: &str) -> String {
    let is_plain = !name.starts_with(char::is_numeric) && name.chars().all(|c| c.is_alphanumeric() || c == '_');
    if is_plain { name.to_owned() } else { format!("\"{}\"", name.replace('"', "\"\"")) }
}
