//! Table metadata as other writers leave it, made fit for iceberg-rust, and our changes put back into it.
//!
//! Java accepts much that iceberg-rust does not. What is filled in here is never written: a commit changes only the
//! keys that are its own.

use std::collections::{HashMap, HashSet};

use iceberg::spec::{MAIN_BRANCH, TableMetadata};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::error::{Error, Result};

/// Types of format 3 that cannot be decoded, each with one that stands in for it while other columns are read.
const FOREIGN_TYPES: [(&str, &str); 4] =
    [("unknown", "string"), ("geometry", "binary"), ("geography", "binary"), ("variant", "binary")];
const FIRST_PARTITION_FIELD_ID: u64 = 1000;
/// What a commit of ours can change, besides `snapshots` and `refs`.
const OUR_KEYS: [&str; 9] = [
    "current-snapshot-id",
    "last-sequence-number",
    "last-updated-ms",
    "metadata-log",
    "next-row-id",
    "partition-statistics",
    "properties",
    "snapshot-log",
    "statistics",
];

/// Reads any version from 1 to 3.
pub fn parse(json: &Value) -> Result<TableMetadata> {
    if let Some(version @ 4..) = json["format-version"].as_u64() {
        return Err(Error::invalid(format!("format version {version} is not supported; versions 1 to 3 can be read")));
    }
    let mut json = json.clone();
    if json.is_object() {
        stand_in_for_types(&mut json);
        complete_specs(&mut json);
        complete_snapshots(&mut json);
    }
    TableMetadata::deserialize(json)
        .map_err(|error| Error::invalid(format!("not Iceberg table metadata that can be read: {error}")))
}

/// The current schema's columns that have a type which can be neither read nor written: their ids, and that type.
pub fn foreign_columns(json: &Value) -> impl Iterator<Item = (i64, &'static str)> {
    current_schema(json)["fields"].as_array().into_iter().flatten().filter_map(|column| {
        let mut found = None;
        each_type(&mut column.clone(), &mut |kind| found = found.or(stand_in(kind)));
        Some((column["id"].as_i64()?, found?.0))
    })
}

/// `base` with what a commit has changed in it.
pub fn changed(base: &Value, after: &TableMetadata) -> Result<Value> {
    let (mut json, mut ours) = (base.clone(), serde_json::to_value(after)?);
    let object = json.as_object_mut().ok_or_else(|| Error::fault("metadata that is no object"))?;
    for key in OUR_KEYS {
        match ours[key].take() {
            Value::Null if key == "current-snapshot-id" => {}
            Value::Null => drop(object.shift_remove(key)),
            value => drop(object.insert(key.into(), value)),
        }
    }
    let id = |snapshot: &Value| snapshot["snapshot-id"].as_i64();
    let mut new: HashMap<_, _> =
        items(&mut ours["snapshots"]).map(|snapshot| (id(snapshot), snapshot.take())).collect();
    let mut snapshots: Vec<_> =
        items(&mut json["snapshots"]).filter(|old| new.remove(&id(old)).is_some()).map(Value::take).collect();
    snapshots.extend(new.into_values());
    json["snapshots"] = snapshots.into();
    // iceberg-rust forgets a format 1 table's tags and branches, and an expiry would then delete their files.
    if let Some(snapshot_id) = after.current_snapshot_id() {
        json["refs"][MAIN_BRANCH]["snapshot-id"] = snapshot_id.into();
        json["refs"][MAIN_BRANCH]["type"] = "branch".into();
    }
    Ok(json)
}

fn stand_in_for_types(json: &mut Value) {
    for key in ["schema", "schemas"] {
        json.get_mut(key).into_iter().for_each(|schemas| {
            each_type(schemas, &mut |kind| *kind = stand_in(kind).map_or(kind.take(), |(_, other)| other.into()));
        });
    }
}

fn stand_in(kind: &Value) -> Option<(&'static str, &'static str)> {
    FOREIGN_TYPES.into_iter().find(|(name, _)| kind.as_str().is_some_and(|kind| kind.starts_with(name)))
}

fn each_type(schema: &mut Value, visit: &mut impl FnMut(&mut Value)) {
    match schema {
        Value::Array(all) => all.iter_mut().for_each(|schema| each_type(schema, visit)),
        Value::Object(keys) => {
            for (_, value) in
                keys.iter_mut().filter(|(key, _)| ["fields", "type", "element", "value"].contains(&&***key))
            {
                if value.is_string() { visit(value) } else { each_type(value, visit) }
            }
        }
        _ => {}
    }
}

/// Format 1 may leave a partition field's id out, and keeps a dropped field as `void`, also once its column is gone.
fn complete_specs(json: &mut Value) {
    let columns = current_schema(json)["fields"].as_array().cloned().unwrap_or_default();
    let ids: HashSet<_> = columns.iter().map(|column| column["id"].as_i64()).collect();
    let any_column = columns.iter().find(|column| column["type"].is_string()).map(|column| column["id"].clone());
    if json["partition-specs"].is_null() && json["partition-spec"].is_array() {
        json["partition-specs"] = json!([{"spec-id": 0, "fields": json["partition-spec"]}]);
    }
    json["partition-spec"] = Value::Null;
    for spec in items(&mut json["partition-specs"]) {
        for (field, id) in spec.get_mut("fields").into_iter().flat_map(items).zip(FIRST_PARTITION_FIELD_ID..) {
            fill(field, "field-id", id.into());
            if field["transform"] == "void" {
                // It still has its column's name, which iceberg-rust allows only to an identity.
                field["name"] = format!("void_{}", field["field-id"]).into();
                if !ids.contains(&field["source-id"].as_i64()) {
                    field["source-id"] = any_column.clone().unwrap_or_default();
                }
            }
        }
    }
}

/// A snapshot from before an upgrade has no sequence number, and some writers leave out the summary or its operation.
fn complete_snapshots(json: &mut Value) {
    for snapshot in items(&mut json["snapshots"]) {
        fill(snapshot, "sequence-number", 0.into());
        fill(snapshot, "summary", json!({}));
        fill(&mut snapshot["summary"], "operation", "overwrite".into());
    }
}

fn current_schema(json: &Value) -> &Value {
    let mut schemas = json["schemas"].as_array().into_iter().flatten();
    schemas.find(|schema| schema["schema-id"] == json["current-schema-id"]).unwrap_or(&json["schema"])
}

/// The objects in an array.
fn items(array: &mut Value) -> impl Iterator<Item = &mut Value> {
    array.as_array_mut().into_iter().flatten().filter(|item| item.is_object())
}

fn fill(object: &mut Value, key: &str, value: Value) {
    if object.is_object() && object[key].is_null() {
        object[key] = value;
    }
}
