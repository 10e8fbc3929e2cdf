//! `forecourt run`: the DAG, in one process.

use std::time::Instant;

use itertools::Itertools;
use serde::Serialize;

use super::{AnyStep, NightOptions, Session};
use crate::error::{Error, Result};
use crate::model::settings::{Settings, Step};
use crate::model::{Day, Outcome};
use crate::output::dagster::Event;
use crate::output::terminal::{Page, Tone};
use crate::output::{Printed, Report};

/// How each step of a night ended.
#[derive(Serialize)]
pub struct Night {
    market: String,
    partition: Day,
    pub warnings: Vec<String>,
    steps: Vec<Ending>,
}

#[derive(Serialize)]
struct Ending {
    step: Step,
    exit_code: Option<u8>,
    #[serde(skip_serializing_if = "Option::is_none")]
    result: Option<Printed>,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<Error>,
    #[serde(rename = "halted", skip_serializing_if = "Option::is_none", serialize_with = "as_true")]
    halted_by: Option<Step>,
}

fn as_true<S: serde::Serializer>(_: &Option<Step>, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_bool(true)
}

/// The steps that have a component, in order.
pub fn configured(settings: &Settings, options: NightOptions) -> Result<Vec<AnyStep>> {
    let steps = Step::all().filter(|&step| settings.components.has(step));
    let steps = steps.map(|step| AnyStep::of_night(step, options)).collect_vec();
    if steps.is_empty() {
        return Err(Error::invalid("no step has a component; add one under `components`"));
    }
    Ok(steps)
}

/// Runs `steps`, and halts where the DAG would. The failure is the first step's that has one.
pub async fn run(session: &Session, steps: &[AnyStep]) -> Result<Outcome<Night>> {
    let a_check_blocks = session.settings.components.coverage.iter().any(|coverage| !coverage.blocking.is_empty());
    let (mut endings, mut halted_by, mut rules) = (Vec::new(), None, None);
    for command in steps {
        let step = command.step();
        if halted_by.is_some() {
            endings.push(Ending { step, exit_code: None, result: None, error: None, halted_by });
            continue;
        }
        let began = Instant::now();
        let result = command.run(&session.on(session.day)?, &mut rules).await;
        let (exit_code, error) = (Printed::exit_code(&result), Printed::failure_of(&result).cloned());
        if !command.mode().dry_run {
            session.metrics().step(step, None, began.elapsed(), exit_code);
        }
        // With no blocking check, nothing waits for coverage-check.
        if error.is_some() && (step != Step::CoverageCheck || a_check_blocks) {
            halted_by = Some(step);
        }
        endings.push(Ending { step, exit_code: Some(exit_code), result: result.ok(), error, halted_by: None });
    }

    let failure = endings.iter().find_map(|ending| Some(ending.error.clone()?.at(ending.step)));
    let mut night =
        Night { market: session.settings.name(), partition: session.day, warnings: Vec::new(), steps: endings };
    night.warnings = night.results().flat_map(|result| result.warnings.clone()).collect();
    Ok(Outcome { report: night, failure })
}

impl Night {
    fn results(&self) -> impl Iterator<Item = &Printed> {
        self.steps.iter().filter_map(|ending| ending.result.as_ref())
    }
}

impl Report for Night {
    fn render(&self, page: &mut Page) {
        for Ending { step, result, error, halted_by, .. } in &self.steps {
            if let Some(result) = result {
                page.append(&result.page);
            }
            if let Some(error) = error {
                page.gap().status(Tone::Bad, "FAILED", format!("{step}, exit {}: {error}", error.kind.exit_code()));
            }
            if let Some(cause) = halted_by {
                page.gap().status(Tone::Quiet, "HALTED", format!("{step} did not run, because {cause} failed"));
            }
        }
    }

    fn summary(&self) -> String {
        self.results().map(|result| &result.summary).join("; ")
    }

    fn warnings(&self) -> Vec<String> {
        self.warnings.clone()
    }

    fn is_red(&self) -> bool {
        self.results().any(|result| result.red)
    }

    fn events(&self) -> Vec<Event> {
        self.results().flat_map(|result| result.events.clone()).collect()
    }
}
