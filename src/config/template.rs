//! Jinja templates in settings.

use std::collections::BTreeMap;
use std::sync::Arc;

use minijinja::value::{Object, Serde, from_args};
use minijinja::{Environment, ErrorKind, State, UndefinedBehavior};
use serde_json::Value;

use crate::error::{Error, Result};
use crate::model::words;

const MAX_STEPS: u64 = 100_000;
const MAX_OUTPUT_BYTES: usize = 1024 * 1024;

pub struct Templates {
    jinja: Environment<'static>,
    variables: BTreeMap<String, Value>,
}

impl Templates {
    pub fn new(vars: Option<&Value>) -> Result<Self> {
        let mut jinja = Environment::new();
        jinja.set_undefined_behavior(UndefinedBehavior::Strict);
        jinja.set_fuel(Some(MAX_STEPS));
        jinja.set_debug(false);
        jinja.add_global("env", minijinja::Value::from_object(Env));
        let mut templates = Self { jinja, variables: BTreeMap::new() };
        let vars = match vars {
            None | Some(Value::Null) => return Ok(templates),
            Some(Value::Object(vars)) => vars,
            Some(_) => return Err(Error::invalid("vars: expected a mapping of names to values")),
        };
        // Variables may read the environment, but not each other.
        let render = |(name, value): (&String, &Value)| {
            let value = templates.render(value).map_err(|problem| Error::invalid(format!("vars.{name}: {problem}")))?;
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
        let mut output = Capped(Vec::new());
        let rendered = match whole {
            Some(expression) => self.evaluate(expression.trim_matches('-'), &mut output),
            None => self
                .jinja
                .template_from_str(text)
                .and_then(|template| template.render_captured_to((), &mut output).map(drop)),
        };
        rendered.map_err(|error| self.explain(&error, text))?;
        match whole {
            Some(_) => {
                serde_json::from_slice(&output.0).map_err(|error| format!("the template's value is unusable: {error}"))
            }
            None => Ok(String::from_utf8_lossy(&output.0).into()),
        }
    }

    /// One whole expression keeps its type, so it is written out as JSON.
    fn evaluate(&self, expression: &str, output: &mut Capped) -> Result<(), minijinja::Error> {
        let value = self.jinja.compile_expression(expression)?.eval(())?;
        if value.is_undefined()
            || (value.as_str().is_none()
                && value.try_iter().is_ok_and(|items| items.take(MAX_STEPS as usize).any(|item| item.is_undefined())))
        {
            return Err(ErrorKind::UndefinedError.into());
        }
        serde_json::to_writer(output, &value).map_err(|_| ErrorKind::WriteFailure.into())
    }

    /// Never quotes the template, which may sit in a secret.
    fn explain(&self, error: &minijinja::Error, text: &str) -> String {
        match error.kind() {
            ErrorKind::OutOfFuel => format!("the template takes more than the limit of {MAX_STEPS} steps"),
            ErrorKind::WriteFailure => "the template's result is larger than the limit of 1 MiB".into(),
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

struct Capped(Vec<u8>);

impl std::io::Write for Capped {
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        if self.0.len() + bytes.len() > MAX_OUTPUT_BYTES {
            return Err(std::io::ErrorKind::FileTooLarge.into());
        }
        self.0.write(bytes)
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}
