//! Jinja templates in settings.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::sync::Arc;

use minijinja::value::{Object, Serde, ValueKind, from_args};
use minijinja::{Environment, ErrorKind, State, UndefinedBehavior};
use serde_json::Value;

use crate::error::{Error, Result};
use crate::model::words;
use crate::secrets;

/// Jinja recurses once for each operator, so the length of a template bounds the depth of the stack.
const MAX_TEMPLATE_BYTES: usize = 16 * 1024;

// For the whole configuration, as aliases can repeat a template.
const MAX_TEMPLATES: usize = 5000;
const MAX_STEPS: u64 = 100_000;
const MAX_OUTPUT_BYTES: usize = 1024 * 1024;

/// Renders one configuration's templates, within limits on work and output that they all share.
pub struct Templates {
    jinja: Environment<'static>,
    variables: BTreeMap<String, Value>,
    rendered: Cell<usize>,
    steps_left: Cell<u64>,
    bytes_left: Cell<usize>,
}

impl Templates {
    /// `vars` is the file's section of that name, whose entries become the templates' variables.
    pub fn new(vars: Option<&Value>) -> Result<Self> {
        let mut jinja = Environment::new();
        jinja.set_undefined_behavior(UndefinedBehavior::Strict);
        jinja.set_fuel(Some(MAX_STEPS));
        jinja.set_debug(false);
        jinja.add_global("env", minijinja::Value::from_object(Env));
        let mut templates = Self {
            jinja,
            variables: BTreeMap::new(),
            rendered: Cell::new(0),
            steps_left: MAX_STEPS.into(),
            bytes_left: MAX_OUTPUT_BYTES.into(),
        };
        let vars = match vars {
            None | Some(Value::Null) => return Ok(templates),
            Some(Value::Object(vars)) => vars,
            Some(_) => return Err(Error::invalid("vars: expected a mapping of names to values")),
        };
        // Variables may read the environment, but not each other.
        let render = |(name, value): (&String, &Value)| {
            let value = templates.render(value).map_err(|problem| Error::invalid(format!("vars.{name}: {problem}")))?;
            value.as_str().inspect(|text| secrets::remember_named(name, text));
            Ok((name.clone(), value))
        };
        templates.variables = vars.iter().map(render).collect::<Result<_>>()?;
        for (name, value) in &templates.variables {
            templates.jinja.add_global(name.clone(), minijinja::Value::from(Serde(value)));
        }
        Ok(templates)
    }

    /// Renders every string in `value`.
    pub fn render(&self, value: &Value) -> Result<Value, String> {
        match value {
            Value::String(text) if text.contains("{{") || text.contains("{%") => self.render_text(text),
            Value::Array(items) => items.iter().map(|item| self.render(item)).collect(),
            Value::Object(fields) => fields.iter().map(|(key, item)| Ok((key.clone(), self.render(item)?))).collect(),
            other => Ok(other.clone()),
        }
    }

    fn render_text(&self, text: &str) -> Result<Value, String> {
        if text.len() > MAX_TEMPLATE_BYTES {
            return Err("the template is longer than the limit of 16 KiB; move its values under `vars`".into());
        }
        // With assignments, a few steps could double a value until memory runs out.
        let mut tags = text
            .split("{%")
            .skip(1)
            .filter_map(|tag| tag.split(|c: char| !c.is_alphabetic()).find(|word| !word.is_empty()));
        if let Some(tag) = tags.find(|tag| ["set", "with", "macro"].contains(tag)) {
            return Err(format!("`{tag}` is not allowed in a template; define the value under `vars`"));
        }
        let whole = text
            .trim()
            .strip_prefix("{{")
            .and_then(|rest| rest.strip_suffix("}}"))
            .filter(|inner| !inner.contains("{{"));
        self.rendered.set(self.rendered.get() + 1);
        if self.rendered.get() > MAX_TEMPLATES {
            return Err(format!("the configuration has more than the limit of {MAX_TEMPLATES} templates"));
        }
        let mut output = Capped { bytes: Vec::new(), left: &self.bytes_left };
        let rendered = match whole {
            Some(expression) => self.evaluate(expression.trim_matches('-'), &mut output),
            None => self.interpolate(text, &mut output),
        };
        rendered.map_err(|error| self.explain(&error, text))?;
        match whole {
            Some(_) => serde_json::from_slice(&output.bytes)
                .map_err(|error| format!("the template's value is unusable: {error}")),
            None => Ok(String::from_utf8_lossy(&output.bytes).into()),
        }
    }

    /// One whole expression keeps its type, so it is written out as JSON.
    fn evaluate(&self, expression: &str, output: &mut Capped) -> Result<(), minijinja::Error> {
        let value = self.jinja.compile_expression(expression)?.eval(())?;
        serde_json::to_writer(output, &value).map_err(|_| ErrorKind::WriteFailure)?;
        if has_undefined(&value) { Err(ErrorKind::UndefinedError.into()) } else { Ok(()) }
    }

    fn interpolate(&self, text: &str, output: &mut Capped) -> Result<(), minijinja::Error> {
        let left = self.steps_left.replace(0);
        if left == 0 {
            return Err(ErrorKind::OutOfFuel.into());
        }
        let rendered = self
            .jinja
            .template_from_str(text)
            .and_then(|template| Ok(template.render_captured_to((), output)?.state().fuel_levels()));
        let used = match &rendered {
            Ok(levels) => levels.map_or(0, |(used, _)| used),
            Err(error) if error.kind() == ErrorKind::OutOfFuel => left,
            Err(_) => 0,
        };
        self.steps_left.set(left.saturating_sub(used));
        rendered.map(drop)
    }

    /// Never quotes the template, which may sit in a secret.
    fn explain(&self, error: &minijinja::Error, text: &str) -> String {
        match error.kind() {
            ErrorKind::OutOfFuel => format!("the templates take more than the limit of {MAX_STEPS} steps"),
            ErrorKind::WriteFailure => "the templates' results are larger than the limit of 1 MiB".into(),
            ErrorKind::UndefinedError => {
                let used = self
                    .jinja
                    .template_from_str(text)
                    .map(|template| template.undeclared_variables(true))
                    .unwrap_or_default();
                let undefined = |name: &&String| {
                    self.jinja
                        .compile_expression(name)
                        .and_then(|name| name.eval(()))
                        .map_or(true, |value| value.is_undefined())
                };
                match (used.iter().filter(undefined).min(), error.detail()) {
                    (Some(name), _) if name.starts_with("env.") => unset(&name["env.".len()..]),
                    (Some(name), _) => {
                        let hint = words::suggestion(name, self.variables.keys().map(String::as_str));
                        format!("the template variable `{name}` is undefined{hint}; define it under `vars`")
                    }
                    (None, detail) => detail.unwrap_or("the template's value is undefined").to_owned(),
                }
            }
            kind => format!(
                "bad template: {kind}{}",
                error.detail().map(|detail| format!(": {detail}")).unwrap_or_default()
            ),
        }
    }
}

fn unset(variable: &str) -> String {
    format!("the environment variable {variable} is undefined; set it, or write env(\"{variable}\", default)")
}

/// `env.NAME` and `env("NAME", default)`.
#[derive(Debug)]
struct Env;

impl Object for Env {
    fn get_value(self: &Arc<Self>, key: &minijinja::Value) -> Option<minijinja::Value> {
        std::env::var(key.as_str()?).ok().map(Into::into)
    }

    fn call(self: &Arc<Self>, _: &mut State, args: &[minijinja::Value]) -> Result<minijinja::Value, minijinja::Error> {
        let (name,): (&str,) = from_args(&args[..args.len().min(1)])?;
        let default = args
            .get(1)
            .map(|default| if default.is_kwargs() { default.get_attr("default") } else { Ok(default.clone()) });
        let value = self.get_value(&name.into()).map(Ok).or(default);
        value.unwrap_or_else(|| Err(minijinja::Error::new(ErrorKind::UndefinedError, unset(name))))
    }
}

/// An undefined value inside a list or a mapping would otherwise turn into null.
fn has_undefined(value: &minijinja::Value) -> bool {
    let items = || value.try_iter().into_iter().flatten();
    match value.kind() {
        ValueKind::Map => items().any(|key| value.get_item(&key).is_ok_and(|item| has_undefined(&item))),
        ValueKind::Seq | ValueKind::Iterable => items().any(|item| has_undefined(&item)),
        kind => kind == ValueKind::Undefined,
    }
}

struct Capped<'a> {
    bytes: Vec<u8>,
    left: &'a Cell<usize>,
}

impl std::io::Write for Capped<'_> {
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        self.left.set(self.left.get().checked_sub(bytes.len()).ok_or(std::io::ErrorKind::FileTooLarge)?);
        self.bytes.write(bytes)
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}
