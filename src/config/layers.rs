//! The layers above the file: `FORECOURT_*` variables, then `--set`.

use figment::Figment;
use figment::providers::{Env, Serialized};
use itertools::Itertools;
use serde_json::{Map, Value};

use super::yaml;
use crate::error::{Context, Error, Result};
use crate::model::settings::{Properties, Step};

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

    /// The path of a value that `validate` would not show.
    pub fn first_secret(&self) -> Option<&str> {
        let harmless = |path: &str, value: &Value| match (path.strip_prefix("catalog"), value) {
            (None, _) | (_, Value::Null) => true,
            (Some(key), Value::String(text)) => Properties::shown(key.trim_start_matches('.'), text) == *text,
            _ => false,
        };
        self.0.iter().find(|(path, value)| !harmless(path, value)).map(|(path, _)| path.as_str())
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

fn is_for_component(path: &str) -> bool {
    Step::ALL.iter().any(|&step| path.replace('_', "-").starts_with(<&str>::from(step)))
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
