//! The one place where a typed report becomes JSON and text. Neither is ever read back.

use std::sync::Arc;

use serde::Serialize;
use serde_json::Value;

use super::dagster::Event;
use super::metrics::Metrics;
use super::terminal::{Page, Tone};
use crate::error::{Error, Result};
use crate::model::{Day, Directory, Outcome, Snapshots};

/// What a step or an on-call command has to say. Its fields are its JSON.
pub trait Report: Serialize {
    /// The same for people.
    fn render(&self, page: &mut Page);

    /// One line, for the termination message and for Argo.
    fn summary(&self) -> String {
        String::new()
    }

    /// Any warnings that are part of the report itself, for the log.
    fn warnings(&self) -> Vec<String> {
        Vec::new()
    }

    /// Whether a check failed, blocking or not.
    fn is_red(&self) -> bool {
        false
    }

    /// Exports its figures. A dry run never gets here.
    fn record(&self, _: &Metrics) {}

    /// What Dagster is told, if it launched this run.
    fn events(&self) -> Vec<Event> {
        Vec::new()
    }
}

/// What is said of the market around every report.
pub struct Heading {
    pub title: String,
    pub market: String,
    pub partition: Day,
    pub warnings: Vec<String>,
    pub snapshots: Snapshots,
    pub directory: Arc<Directory>,
}

/// A report in every form that the process may need.
pub struct Printed {
    pub json: Value,
    pub page: Page,
    pub summary: String,
    pub warnings: Vec<String>,
    pub events: Vec<Event>,
    pub red: bool,
    /// Set when there is a result and yet the exit code is not 0.
    pub failure: Option<Error>,
}

/// As part of another report.
impl Serialize for Printed {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.json.serialize(serializer)
    }
}

#[derive(Serialize)]
struct WithError<'a, R> {
    #[serde(flatten)]
    report: &'a R,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: &'a Option<Error>,
}

#[derive(Serialize)]
struct InMarket<'a, R> {
    market: &'a str,
    partition: Day,
    warnings: &'a [String],
    #[serde(flatten)]
    report: &'a R,
    snapshots: &'a Snapshots,
}

impl Printed {
    /// A report as it is, with nothing around it.
    pub fn of<R: Report>(Outcome { report, failure }: Outcome<R>) -> Result<Self> {
        let mut page = Page::default();
        report.render(&mut page);
        Self::new(&report, &report, page, failure)
    }

    /// A report on one market and day.
    pub fn under<R: Report>(heading: Heading, Outcome { report, failure }: Outcome<R>) -> Result<Self> {
        let Heading { title, market, partition, warnings, snapshots, directory } = heading;
        let mut page = Page::naming(directory.clone());
        report.render(page.heading(format!("{title}  {market}  {partition}")).gap());
        if !warnings.is_empty() {
            page.gap();
        }
        for warning in &warnings {
            page.status(Tone::Warn, "warning:", warning);
        }
        let json = InMarket { market: &market, partition, warnings: &warnings, report: &report, snapshots: &snapshots };
        let mut printed = Self::new(&report, &json, page, failure)?;
        directory.annotate(&mut printed.json);
        Ok(Self { warnings, summary: directory.spell(&printed.summary), ..printed })
    }

    /// Why a command exits with another code than 0, whether or not it has a report.
    pub fn failure_of(result: &Result<Self>) -> Option<&Error> {
        result.as_ref().map_or_else(Some, |printed| printed.failure.as_ref())
    }

    /// The code that a command exits with.
    pub fn exit_code(result: &Result<Self>) -> u8 {
        Self::failure_of(result).map_or(0, |error| error.kind.exit_code())
    }

    fn new(report: &impl Report, json: &impl Serialize, page: Page, failure: Option<Error>) -> Result<Self> {
        Ok(Self {
            json: serde_json::to_value(WithError { report: json, error: &failure })?,
            page,
            summary: report.summary(),
            warnings: report.warnings(),
            events: report.events(),
            red: report.is_red(),
            failure,
        })
    }
}
