//! What `validate` has found, and how it is shown.

use std::fmt::Display;

use serde::Serialize;
use serde_json::Value;

use crate::error::{Error, Result};
use crate::model::settings::Settings;
use crate::model::{Day, Outcome, words};
use crate::output::Report;
use crate::output::terminal::{Page, Tone};
use crate::secrets;

/// Only an error fails the command.
#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Level {
    Error,
    Warning,
    Note,
    Ok,
}

#[derive(Serialize)]
struct Finding {
    level: Level,
    area: &'static str,
    message: String,
}

/// The findings so far.
pub struct Findings {
    list: Vec<Finding>,
    /// What is being checked now.
    pub area: &'static str,
}

impl Default for Findings {
    fn default() -> Self {
        Self { list: Vec::new(), area: "configuration" }
    }
}

impl Findings {
    /// Two steps that read one table find the same fault in it, which is listed once.
    pub fn add(&mut self, level: Level, message: impl Display) {
        let message = message.to_string();
        if self.list.iter().all(|finding| finding.message != message) {
            self.list.push(Finding { level, area: self.area, message });
        }
    }

    /// Lists each of a failure's problems.
    pub fn check<T>(&mut self, result: Result<T>) -> Option<T> {
        result.map_err(|error| error.problems().iter().for_each(|problem| self.add(Level::Error, problem))).ok()
    }

    /// `market` is there if the configuration could be read.
    pub fn into_answer(self, market: Option<(&Settings, Day)>) -> Result<Answer> {
        let (settings, partition) = market.unzip();
        let warnings = self.list.iter().filter(|finding| finding.level == Level::Warning);
        Ok(Answer {
            market: settings.map(Settings::name),
            partition,
            warnings: warnings.map(|finding| finding.message.clone()).collect(),
            valid: self.list.iter().all(|finding| finding.level != Level::Error),
            findings: self.list,
            settings: redacted(serde_json::to_value(settings)?),
        })
    }
}

/// A template can put a secret into any setting.
fn redacted(settings: Value) -> Value {
    match settings {
        Value::String(text) => secrets::redact(&text).into(),
        Value::Array(items) => items.into_iter().map(redacted).collect(),
        Value::Object(fields) => fields.into_iter().map(|(key, value)| (key, redacted(value))).collect(),
        other => other,
    }
}

/// The findings for one market, and the settings that are in effect.
#[derive(Serialize)]
pub struct Answer {
    market: Option<String>,
    partition: Option<Day>,
    warnings: Vec<String>,
    valid: bool,
    findings: Vec<Finding>,
    settings: Value,
}

/// The answer for each `--config`.
#[derive(Serialize)]
#[serde(untagged)]
pub enum Answers {
    One(Answer),
    Several { valid: bool, markets: Vec<Answer> },
}

impl Answers {
    /// Exit 2 if any market has an error.
    pub fn outcome(mut markets: Vec<Answer>) -> Outcome<Self> {
        let findings = markets.iter().flat_map(|market| &market.findings);
        let errors = findings.filter(|finding| finding.level == Level::Error).count();
        let failure = (errors > 0).then(|| Error::invalid(format!("found {}", words::count(errors, "problem"))));
        let report = match markets.len() {
            1 => Self::One(markets.remove(0)),
            _ => Self::Several { valid: errors == 0, markets },
        };
        Outcome { report, failure }
    }

    fn markets(&self) -> &[Answer] {
        match self {
            Self::One(market) => std::slice::from_ref(market),
            Self::Several { markets, .. } => markets,
        }
    }
}

impl Report for Answers {
    fn render(&self, page: &mut Page) {
        for Answer { market, partition, findings, settings, .. } in self.markets() {
            if let Some((market, day)) = market.as_ref().zip(*partition) {
                let settings = serde_saphyr::to_string(settings).unwrap_or_else(|_| format!("{settings:#}"));
                page.heading("Effective settings").line(settings.trim_end());
                page.heading(format!("validate  {market}  {day}"));
            }
            page.gap();
            for Finding { level, area, message } in findings {
                let (tone, word) = match level {
                    Level::Error => (Tone::Bad, "error  "),
                    Level::Warning => (Tone::Warn, "warning"),
                    Level::Note => (Tone::Quiet, "note   "),
                    Level::Ok => (Tone::Good, "ok     "),
                };
                page.status(tone, word, format!("{area}: {message}"));
            }
        }
    }

    fn warnings(&self) -> Vec<String> {
        self.markets().iter().flat_map(|market| market.warnings.clone()).collect()
    }
}
