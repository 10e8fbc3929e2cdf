//! What a command hands back: its result for programs and for people, and whether it counts as a failure.

use serde::Serialize;
use serde_json::{Value, json};

use super::Session;
use crate::error::{Error, Result};
use crate::output::terminal::{Page, Tone};

pub struct Outcome {
    pub json: Value,
    pub page: Page,
    /// One line, for the termination message and for Argo.
    pub summary: String,
    /// A check failed, blocking or not.
    pub red: bool,
    /// Set when there is a result and yet the exit code is not 0.
    pub failure: Option<Error>,
}

impl Outcome {
    pub fn new(json: Value, page: Page) -> Self {
        Self { json, page, summary: String::new(), red: false, failure: None }
    }

    pub fn plain(text: &str, json: Value) -> Self {
        let mut page = Page::default();
        page.line(text);
        Self::new(json, page)
    }

    /// Puts the market, the partition, the warnings and the snapshots around a result.
    pub fn of(session: &Session, title: &str, result: impl Serialize, render: impl FnOnce(&mut Page)) -> Result<Self> {
        let (market, warnings) = (session.settings.name(), session.warnings.take());
        let mut page = Page::default();
        render(page.heading(format!("{title}  {market}  {}", session.day)).gap());
        for (index, warning) in warnings.iter().enumerate() {
            if index == 0 { page.gap() } else { &mut page }.status(Tone::Warn, "warning:", warning);
        }
        let json = merged([
            json!({"market": market, "partition": session.day, "warnings": warnings}),
            serde_json::to_value(result)?,
            json!({"snapshots": session.lake.snapshots()}),
        ]);
        Ok(Self::new(json, page))
    }

    pub fn summarised(self, summary: String) -> Self {
        Self { summary, ..self }
    }

    pub fn failing(mut self, failure: Option<Error>) -> Self {
        if let Some(error) = &failure {
            self.json["error"] = json!(error);
        }
        Self { failure, ..self }
    }
}

/// The fields of several objects, as one.
pub fn merged(objects: impl IntoIterator<Item = Value>) -> Value {
    let fields = |object| if let Value::Object(fields) = object { fields } else { serde_json::Map::new() };
    objects.into_iter().flat_map(fields).collect::<serde_json::Map<_, _>>().into()
}

pub fn failure_of(result: &Result<Outcome>) -> Option<&Error> {
    result.as_ref().map_or_else(Some, |outcome| outcome.failure.as_ref())
}

pub fn exit_code(result: &Result<Outcome>) -> u8 {
    failure_of(result).map_or(0, |error| error.kind.exit_code())
}

pub fn title(step: crate::model::settings::Step, dry_run: bool) -> String {
    format!("{step}{}", if dry_run { " (dry run)" } else { "" })
}
