//! A market's file, and the files that it draws on: those that it `extends`, and Dagster's `defs.yaml`.

use std::path::{Path, PathBuf};

use serde_json::{Map, Value};

use super::{catalog, value, yaml};
use crate::error::{Context, Error, Result};

/// Enough for a market, its OEM and the company, and it ends a file that extends itself.
const MAX_FILES: usize = 16;

/// A market's settings as they were written, with no template rendered.
pub struct MarketFile {
    pub values: Map<String, Value>,
    /// What goes before each key in messages.
    pub place: String,
}

/// The file, over whatever it extends.
pub fn read(path: &Path) -> Result<MarketFile> {
    let values = own_values(path)?;
    if !values.contains_key("extends") {
        return Ok(MarketFile { values, place: format!("{}: ", path.display()) });
    }
    Ok(MarketFile { values: combine(path, &mut 0)?, place: format!("{}, or a file that it extends: ", path.display()) })
}

/// The market as one mapping that names no other file, for a chart to mount. It may hold no secret.
pub fn standalone(path: &Path) -> Result<Map<String, Value>> {
    let values = combine(path, &mut 0)?;
    match catalog::first_written_secret(&values) {
        None => Ok(values),
        Some(key) => Err(Error::invalid(format!(
            "{}: catalog.{key} holds a secret, which would end up in a ConfigMap; write \"{{{{ env.NAME }}}}\" instead",
            path.display()
        ))),
    }
}

/// The path of a `defs.yaml` that the file at `from` names, and its documents.
pub fn definitions(from: &Path, file: &str) -> Result<(PathBuf, Vec<Value>)> {
    let path = beside(from, file);
    let documents = yaml::documents(&path)?;
    if documents.is_empty() {
        return Err(Error::invalid(format!("{} is empty", path.display())));
    }
    Ok((path, documents))
}

fn beside(from: &Path, file: &str) -> PathBuf {
    from.parent().unwrap_or(from).join(file.trim())
}

/// A Helm values file has the market under `config`, as a mapping or as text.
fn own_values(path: &Path) -> Result<Map<String, Value>> {
    if !path.exists() {
        return Err(Error::invalid(format!(
            "{} does not exist; name a market's file with --config. It needs `oem`, `market` and `catalog` \
             (with `uri` and `warehouse`); `forecourt demo` writes a whole one to copy from",
            path.display()
        )));
    }
    let mut values = one_mapping(yaml::documents(path)?, path)?;
    match values.get_mut("config").map(Value::take) {
        Some(Value::String(text)) if !values.contains_key("oem") => {
            one_mapping(yaml::parse(&text).or_invalid(format!("{}: config", path.display()))?, path)
        }
        Some(config) if !values.contains_key("oem") => one_mapping(vec![config], path),
        _ => Ok(values),
    }
}

fn one_mapping(documents: Vec<Value>, path: &Path) -> Result<Map<String, Value>> {
    match <[Value; 1]>::try_from(documents) {
        Ok([Value::Object(mapping)]) => Ok(mapping),
        _ => Err(Error::invalid(format!(
            "{}: expected one YAML document, a mapping with `oem`, `market`, `catalog` and `components`",
            path.display()
        ))),
    }
}

fn combine(path: &Path, files_read: &mut usize) -> Result<Map<String, Value>> {
    let place = format!("{}: extends", path.display());
    *files_read += 1;
    if *files_read > MAX_FILES {
        return Err(Error::invalid(format!("{place}: over the limit of {MAX_FILES} files; does one extend itself?")));
    }
    let mut own = own_values(path)?;
    let shared = match own.shift_remove("extends") {
        None | Some(Value::Null) => Vec::new(),
        Some(Value::String(file)) => vec![file],
        Some(files) => value::names(&files).or_invalid(&place)?,
    };
    if let Some(Value::Array(entries)) = own.get_mut("components") {
        *entries = inline(path, std::mem::take(entries))?;
    }
    let mut combined = Map::new();
    for file in shared {
        let file = beside(path, &file);
        if !file.exists() {
            return Err(Error::invalid(format!("{place}: {} does not exist; correct the path", file.display())));
        }
        merge(&mut combined, combine(&file, files_read)?);
    }
    merge(&mut combined, own);
    Ok(combined)
}

fn inline(path: &Path, entries: Vec<Value>) -> Result<Vec<Value>> {
    let mut components = Vec::new();
    for entry in entries {
        match entry {
            Value::String(file) => components.extend(definitions(path, &file)?.1),
            component => components.push(component),
        }
    }
    Ok(components)
}

/// Mappings merge key by key, and so do components of one type and name. Any other value is replaced whole.
fn merge(below: &mut Map<String, Value>, above: Map<String, Value>) {
    for (key, value) in above {
        match (below.get_mut(&key), value) {
            (Some(Value::Object(below)), Value::Object(above)) => merge(below, above),
            (Some(Value::Array(below)), Value::Array(above)) if key == "components" => merge_components(below, above),
            (_, value) => drop(below.insert(key, value)),
        }
    }
}

fn merge_components(below: &mut Vec<Value>, above: Vec<Value>) {
    let identity = |component: &Value| (component["type"].clone(), component["attributes"]["name"].clone());
    let shared = below.len();
    for component in above {
        let same = below[..shared].iter_mut().find(|other| identity(other) == identity(&component));
        match (same, component) {
            (Some(Value::Object(same)), Value::Object(component)) => merge(same, component),
            (_, component) => below.push(component),
        }
    }
}
