//! The layers above the file: `FORECOURT_*` variables, then `--set`.

use figment::Figment;
use figment::providers::{Env, Serialized};
use itertools::Itertools;
use serde_json::{Map, Value};

use super::yaml;
use crate::error::{Context, Error, Result};
use crate::model::settings::{Properties, Step};
use crate::secrets;

/// Variables that configure the process, or its tests, rather than the market.
const PROCESS_OPTIONS: [&str; 7] =
    ["config", "threads", "log", "log_format", "termination_log", "outputs_dir", "binary"];
const MAX_PATH_DEPTH: usize = 32;

/// Values by dotted path, lowest layer first.
#[derive(Clone, Debug, Default)]
pub struct Overlay(Vec<(String, Value)>);

impl Overlay {
    /// Reads the environment, then lays the `KEY=VALUE` assignments of `--set` over it.
    pub fn new(assignments: &[String]) -> Result<Self> {
        let environment = Env::prefixed("FORECOURT_").split("__");
        let variables = environment.iter().map(|(key, value)| (key.as_str().to_lowercase(), value));
        let variables =
            variables.filter(|(key, _)| is_setting(key)).sorted().map(|(key, value)| parse(as_written(&key), &value));
        variables.chain(Self::of_assignments(assignments)?.0.into_iter().map(Ok)).try_collect().map(Self)
    }

    /// `--set` alone.
    pub fn of_assignments(assignments: &[String]) -> Result<Self> {
        let layer = |assignment: &String| match assignment.split_once('=') {
            Some((key, value)) => parse(key.trim().to_owned(), value),
            None => Err(Error::invalid("--set takes KEY=VALUE, such as --set dealer-rules.nobs_min=20")),
        };
        assignments.iter().map(layer).try_collect().map(Self)
    }

    /// The path of the first value that is, or may be, a secret.
    pub fn first_secret(&self) -> Option<&str> {
        self.0.iter().find(|(path, value)| may_be_secret(path, value)).map(|(path, _)| path.as_str())
    }

    /// The first part of every path that leads into a component, such as `dealer-rules`.
    pub fn targets(&self) -> impl Iterator<Item = &str> {
        self.0.iter().filter(|(path, _)| is_for_component(path)).filter_map(|(path, _)| path.split('.').next()).unique()
    }

    /// Every part of every path.
    pub fn keys(&self) -> Vec<String> {
        self.0.iter().flat_map(|(path, _)| path.split('.')).map(Into::into).collect()
    }

    /// The file's settings, under every value that is not addressed to a component.
    pub fn over_market(&self, file: Map<String, Value>) -> Result<Map<String, Value>> {
        merge(file, self.0.iter().filter(|(path, _)| !is_for_component(path)).cloned())
    }

    /// A component's attributes, under what is addressed to any of `targets`.
    pub fn over_component(
        &self,
        step: Step,
        targets: &[String],
        attributes: Map<String, Value>,
    ) -> Result<Map<String, Value>> {
        let own = self.0.iter().filter_map(|(path, value)| {
            let (_, key) =
                path.split_once('.').filter(|(target, _)| targets.iter().any(|own| same_target(own, target)))?;
            let outside_check = ["coverage_check", "start_date", "op_tags"].contains(&key.split('.').next()?);
            let prefix = if step == Step::CoverageCheck && !outside_check { "coverage_check." } else { "" };
            Some((format!("{prefix}{key}"), value.clone()))
        });
        merge(attributes, own)
    }
}

/// A variable's name cannot tell `-` from `_`.
pub fn same_target(a: &str, b: &str) -> bool {
    a.replace('_', "-").eq_ignore_ascii_case(&b.replace('_', "-"))
}

/// Under `catalog` that is anything that `validate` would not show. Elsewhere it goes by the name and by the value.
fn may_be_secret(path: &str, value: &Value) -> bool {
    match (value, path.strip_prefix("catalog.")) {
        (Value::Null, _) => false,
        (Value::Object(fields), _) => fields.iter().any(|(key, value)| may_be_secret(&format!("{path}.{key}"), value)),
        (Value::Array(items), _) => items.iter().any(|item| may_be_secret(path, item)),
        (Value::String(text), _) if secrets::has_credentials(text) || secrets::redact(text) != *text => true,
        (Value::String(text), Some(key)) => Properties::shown(key, text) != *text,
        (_, property) => property.is_some() || secrets::is_secret_name(path),
    }
}

fn is_for_component(path: &str) -> bool {
    Step::all().any(|step| path.replace('_', "-").starts_with(<&str>::from(step)))
}

/// Kubernetes describes a Service called `forecourt…` in variables that have our prefix.
fn is_setting(key: &str) -> bool {
    let service_link = !key.contains('.') && key.split('_').any(|word| word == "port" || word == "service");
    !service_link && !PROCESS_OPTIONS.contains(&key)
}

/// PyIceberg's property names have dashes where a variable has underscores.
fn as_written(key: &str) -> String {
    if key.starts_with("catalog.") { key.replace('_', "-") } else { key.to_owned() }
}

/// A value stays text, as `04394` must, unless it is plainly more. Numbers are read from text where they are expected.
fn parse(path: String, text: &str) -> Result<(String, Value)> {
    secrets::remember_named(&path, text);
    if path.split('.').any(str::is_empty) || path.split('.').count() > MAX_PATH_DEPTH {
        return Err(Error::invalid(format!("`{path}` is not a setting's path, such as dealer-rules.nobs_min")));
    }
    if is_for_component(&path) && !path.contains('.') {
        return Err(Error::invalid(format!("`{path}` is a step; name one of its settings, as in {path}.start_date")));
    }
    let quoted = |quote: char| text.starts_with(quote) && text.ends_with(quote) && text.matches(quote).count() == 2;
    let structured = text.starts_with(['[', '{']) && !text.starts_with("{{");
    let value = match structured || quoted('"') || quoted('\'') || text == "null" {
        true => yaml::parse(text).or_invalid(&path)?.pop().unwrap_or_default(),
        false => text.into(),
    };
    Ok((path, value))
}

fn merge(base: Map<String, Value>, layers: impl Iterator<Item = (String, Value)>) -> Result<Map<String, Value>> {
    let layers = layers.collect_vec();
    if layers.is_empty() {
        return Ok(base);
    }
    let base = Value::Object(base);
    // A mapping laid over a template would replace it whole, and drop the settings that it stands for.
    for (path, value) in &layers {
        let parents =
            path.match_indices('.').map(|(end, _)| &path[..end]).chain(value.is_object().then_some(path.as_str()));
        for parent in parents {
            if let Some(Value::String(_)) = parent.split('.').try_fold(&base, |value, key| value.get(key)) {
                return Err(Error::invalid(format!(
                    "cannot set `{path}`: in the file, `{parent}` is text or a template, not a mapping; \
                     set its variable under `vars` instead"
                )));
            }
        }
    }
    let base = Figment::from(Serialized::defaults(base));
    let layered = layers.into_iter().fold(base, |figment, (path, value)| {
        // Catalog properties are flat, with dots in their names.
        match path.strip_prefix("catalog.") {
            Some(property) => {
                figment.merge(Serialized::default("catalog", Map::from_iter([(property.to_owned(), value)])))
            }
            None => figment.merge(Serialized::default(&path, value)),
        }
    });
    layered.extract().or_invalid("cannot combine the file, the environment and --set")
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn overlay(assignments: &[&str]) -> Overlay {
        Overlay::of_assignments(&assignments.iter().map(ToString::to_string).collect_vec()).unwrap()
    }

    fn over(file: Value, assignments: &[&str]) -> Result<Value> {
        overlay(assignments).over_market(file.as_object().unwrap().clone()).map(Value::Object)
    }

    #[test]
    fn the_last_layer_wins_and_leaves_its_neighbours() {
        let layered =
            over(json!({"mongo": {"database": "a", "lease_seconds": 5}}), &["mongo.database=b", "mongo.database=c"]);
        assert_eq!(layered.unwrap(), json!({"mongo": {"database": "c", "lease_seconds": 5}}));
    }

    #[test]
    fn a_value_stays_text_unless_it_is_plainly_more() {
        let layered =
            over(json!({}), &["vars.a=04394", "vars.b=[X]", "vars.c={{ d }}", "catalog.s3.region=r"]).unwrap();
        assert_eq!(layered["vars"], json!({"a": "04394", "b": ["X"], "c": "{{ d }}"}));
        assert_eq!(layered["catalog"], json!({"s3.region": "r"}));
    }

    #[test]
    fn a_key_cannot_be_laid_over_a_template() {
        let error = over(json!({"mongo": "{{ mongo }}"}), &["mongo.database=b"]).unwrap_err();
        assert!(error.message.contains("`mongo` is text or a template"), "{error}");
    }

    #[test]
    fn a_component_takes_only_what_is_addressed_to_it() {
        let overlay = overlay(&["coverage-check.blocking=true", "mongo-sync-fleet.collection=c", "history=false"]);
        let of =
            |step, target: &str| Value::Object(overlay.over_component(step, &[target.into()], Map::new()).unwrap());
        assert_eq!(of(Step::CoverageCheck, "coverage-check"), json!({"coverage_check": {"blocking": "true"}}));
        assert_eq!(of(Step::MongoSync, "mongo-sync-fleet"), json!({"collection": "c"}));
        assert_eq!(of(Step::MongoSync, "mongo-sync"), json!({}));
    }

    #[test]
    fn a_secret_is_known_by_its_name_or_its_shape() {
        for assignment in ["vars.token=x", "vars={api_key: x}", "vars.lake=pg://me:pw@db", "catalog.s3.anything=x"] {
            assert!(overlay(&[assignment]).first_secret().is_some(), "{assignment}");
        }
        assert_eq!(overlay(&["vars.region=NE", "catalog.s3.region=r", "catalog.token=null"]).first_secret(), None);
    }
}
