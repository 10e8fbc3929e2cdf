//! `DealerRulesMongoComponent`.

use serde_json::Value;

use crate::config::section::Section;
use crate::config::value::{self, Parsed};
use crate::model::settings::SyncSettings;
use crate::model::{Day, Verdict, field};

/// Reads one sync, which may share neither its name nor its collection with an `earlier` one.
pub fn read(section: &mut Section, start_date: Option<Day>, earlier: &[SyncSettings]) -> Option<SyncSettings> {
    let name = section.optional("name", value::name);
    let collection = section.required("collection", collection);
    let base_model_id_fields = section.required("base_model_id_fields", value::names);
    let [must_have_value, must_not_have_value] = Verdict::BOTH.map(|verdict| {
        section.optional(&format!("{verdict}_value"), verdict_value).unwrap_or_else(|| verdict.to_string().into())
    });
    let sync = SyncSettings {
        start_date,
        dealer_id_field: section
            .optional("dealer_id_field", value::name)
            .unwrap_or_else(|| SyncSettings::DEFAULT_DEALER_ID_FIELD.into()),
        model_key_separator: section.optional("model_key_separator", value::text).unwrap_or_else(|| "_".into()),
        active_dealers_column: section.optional("active_dealers_column", value::name),
        rule_field: section.optional("rule_field", rule_field).unwrap_or_else(|| "rule".into()),
        must_have_value,
        must_not_have_value,
        restamp_unchanged: section.optional("restamp_unchanged", value::boolean).unwrap_or(true),
        max_retire_fraction: section.optional("max_retire_fraction", value::fraction).unwrap_or(0.5),
        name: name.or(collection.clone())?,
        collection: collection?,
        base_model_id_fields: base_model_id_fields?,
    };
    if sync.base_model_id_fields.is_empty() {
        section.problem(
            "base_model_id_fields",
            "is empty; list the columns of consolidated/models that make up model_key",
        );
    }
    if sync.must_have_value == sync.must_not_have_value {
        section.problem("must_not_have_value", "must differ from must_have_value");
    }
    if earlier.iter().any(|other| other.name == sync.name) {
        section.problem("name", format!("two syncs are called `{}`; give each its own name", sync.name));
    }
    if earlier.iter().any(|other| other.collection == sync.collection) {
        section.problem(
            "collection",
            format!("two syncs would retire each other's documents in `{}`; give each its own", sync.collection),
        );
    }
    Some(sync)
}

fn collection(value: &Value) -> Parsed<String> {
    let name = value::name(value)?;
    if name.contains('$') || name.starts_with("system.") || name == SyncSettings::LEASE_COLLECTION {
        return Err(format!("`{name}` is reserved, or not a name that MongoDB accepts; choose another"));
    }
    Ok(name)
}

fn rule_field(value: &Value) -> Parsed<String> {
    let name = value::name(value)?;
    if name.starts_with('$') || name.contains('.') || field::RESERVED.iter().any(|taken| **taken == name) {
        return Err(format!("`{name}` cannot hold the verdict; choose a top-level field of its own"));
    }
    Ok(name)
}

fn verdict_value(value: &Value) -> Parsed<Value> {
    let usable = value.is_string() || value.is_boolean() || value.is_i64();
    if usable { Ok(value.clone()) } else { Err(value::expected("text, a boolean or an integer", value)) }
}
