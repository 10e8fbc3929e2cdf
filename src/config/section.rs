//! Reads a mapping key by key, and notes problems instead of stopping at the first.

use std::cell::RefCell;
use std::fmt::Display;

use serde_json::{Map, Value};

use super::template::Templates;
use super::value::{self, Parsed};
use crate::error::Error;
use crate::model::settings::Step;
use crate::model::words;

/// What every section of one configuration shares: its templates, and the problems found so far.
pub struct Reader {
    templates: Templates,
    /// Keys whose values the user will not find in the file.
    overlaid: Vec<String>,
    problems: RefCell<Vec<Error>>,
}

impl Reader {
    /// `overlaid` lists the keys from `--set` and the environment, so that messages can say where a value came from.
    pub fn new(templates: Templates, overlaid: Vec<String>) -> Self {
        Self { templates, overlaid, problems: RefCell::default() }
    }

    /// Notes a problem that names its own place, and lets reading go on.
    pub fn report(&self, problem: Error) {
        self.problems.borrow_mut().push(problem);
    }

    /// Runs `read`, then reports every key that it did not ask for. `place` goes before each key in messages.
    pub fn section<T>(
        &self,
        place: String,
        values: Map<String, Value>,
        read: impl FnOnce(&mut Section) -> Option<T>,
    ) -> Option<T> {
        let mut section =
            Section { reader: self, place, values, known: Vec::new(), rendered: false, foreign_keys: false };
        let result = read(&mut section);
        section.report_unknown_keys();
        result
    }

    /// Ends the reading. The settings may be used only if this is empty.
    pub fn into_problems(self) -> Vec<Error> {
        self.problems.into_inner()
    }
}

/// Templates are rendered as keys are read, so those in other systems' settings need no variables.
pub struct Section<'a> {
    pub reader: &'a Reader,
    place: String,
    values: Map<String, Value>,
    known: Vec<String>,
    /// What a template gave is data, and is never rendered again.
    rendered: bool,
    foreign_keys: bool,
}

impl Section<'_> {
    /// What goes before each key in messages.
    pub fn place(&self) -> &str {
        &self.place
    }

    /// Notes a problem under the key's full path, and lets reading go on.
    pub fn problem(&self, key: &str, problem: impl Display) {
        let origin =
            if self.reader.overlaid.iter().any(|other| other == key) { " (set by --set or FORECOURT_*)" } else { "" };
        self.reader.report(Error::invalid(format!("{}{key}{origin}: {problem}", self.place)));
    }

    /// Lets through unknown keys that are not near misses of ours.
    pub fn allow_foreign_keys(&mut self) {
        self.foreign_keys = true;
    }

    /// The keys not yet read, for a mapping whose keys the user chooses.
    pub fn keys(&self) -> Vec<String> {
        self.values.keys().cloned().collect()
    }

    /// True even for a null value, but false once the key has been read.
    pub fn has(&self, key: &str) -> bool {
        self.values.contains_key(key)
    }

    /// The value as written, unless it is null.
    pub fn raw(&mut self, key: &str) -> Option<Value> {
        self.known.push(key.to_owned());
        self.values.remove(key).filter(|value| !value.is_null())
    }

    /// `None` if the key is absent or null, or if its value is bad, which is reported.
    pub fn optional<T>(&mut self, key: &str, parse: impl FnOnce(&Value) -> Parsed<T>) -> Option<T> {
        self.parse(key, parse).ok().flatten()
    }

    /// `None` means that a problem has been reported: the value is missing or bad.
    pub fn required<T>(&mut self, key: &str, parse: impl FnOnce(&Value) -> Parsed<T>) -> Option<T> {
        let value = self.parse(key, parse).ok()?;
        if value.is_none() {
            self.problem(key, "is required, and missing");
        }
        value
    }

    /// A nested mapping. An absent one reads as empty.
    pub fn section<T>(&mut self, key: &str, read: impl FnOnce(&mut Section) -> Option<T>) -> Option<T> {
        let value = self.raw(key).unwrap_or_default();
        self.nested(key, value, self.rendered, read)
    }

    /// A list of mappings. An absent one reads as empty.
    pub fn sections<T>(&mut self, key: &str, read: impl Fn(&mut Section) -> Option<T>) -> Vec<T> {
        let raw = self.raw(key).unwrap_or_default();
        let (items, rendered) = match self.expand(key, raw, self.rendered) {
            Some((Value::Array(items), rendered)) => (items, rendered),
            Some((Value::Null, _)) | None => return Vec::new(),
            Some((other, _)) => {
                self.problem(key, value::expected("a list", &other));
                return Vec::new();
            }
        };
        let items = items.into_iter().enumerate();
        items.filter_map(|(index, item)| self.nested(&format!("{key}[{index}]"), item, rendered, &read)).collect()
    }

    fn nested<T>(
        &self,
        key: &str,
        value: Value,
        rendered: bool,
        read: impl FnOnce(&mut Section) -> Option<T>,
    ) -> Option<T> {
        let (value, rendered) = self.expand(key, value, rendered)?;
        let values = match value {
            Value::Null => Map::new(),
            other => value::mapping(&other).map_err(|problem| self.problem(key, problem)).ok()?,
        };
        self.reader.section(format!("{}{key}.", self.place), values, |section| {
            section.rendered = rendered;
            read(section)
        })
    }

    /// Renders a template that stands for a whole mapping or list.
    fn expand(&self, key: &str, value: Value, rendered: bool) -> Option<(Value, bool)> {
        if rendered || !value.is_string() {
            return Some((value, rendered));
        }
        Some((self.reader.templates.render(&value).map_err(|problem| self.problem(key, problem)).ok()?, true))
    }

    /// `Err` once the problem has been reported.
    fn parse<T>(&mut self, key: &str, parse: impl FnOnce(&Value) -> Parsed<T>) -> Result<Option<T>, ()> {
        let Some(raw) = self.raw(key) else { return Ok(None) };
        let value = if self.rendered { Ok(raw) } else { self.reader.templates.render(&raw) };
        let parsed = value.and_then(|value| (!value.is_null()).then(|| parse(&value)).transpose());
        parsed.map_err(|problem| self.problem(key, problem))
    }

    fn report_unknown_keys(&self) {
        let known = || self.known.iter().map(String::as_str);
        for key in self.values.keys() {
            if !self.foreign_keys || words::near_miss(key, known()).is_some() {
                // Above the file, a component is reached by its step.
                let is_root_overlay =
                    self.known.iter().any(|known| known == "components") && self.reader.overlaid.contains(key);
                let steps = Step::all().map(|step| -> &str { step.into() }).filter(|_| is_root_overlay);
                let cure = match words::nearest(key, known().chain(steps))
                    .filter(|&(name, edits)| 2 * edits <= key.len().max(name.len()))
                {
                    Some((name, _)) => format!("did you mean `{name}`?"),
                    None if is_root_overlay => {
                        format!("a component's settings start with its step, as in dealer-rules.{key}")
                    }
                    None => format!("the keys here are {}", words::some_of(known())),
                };
                self.problem(key, format!("unknown key; {cure}"));
            }
        }
    }
}
