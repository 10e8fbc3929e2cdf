//! `forecourt run`: the DAG, in one process.

use std::time::Instant;

use itertools::Itertools;
use serde_json::json;

use super::args::StepCommand;
use super::outcome::{exit_code, failure_of};
use super::{Outcome, Session, coverage_check, dealer_rules, mongo_sync, run_step};
use crate::error::{Error, Result};
use crate::model::settings::{Settings, Step};
use crate::output::terminal::{Page, Tone};

#[derive(clap::Args, Default)]
pub struct Args {
    /// Treat empty candidates or inventory as late input (exit 5), as scheduled runs do
    #[arg(long)]
    require_inputs: bool,
    /// Write nothing; the sync is then planned from the rules that are stored already
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    allow: mongo_sync::Allow,
}

pub async fn run(session: &Session, args: &Args) -> Result<Outcome> {
    steps(session, &configured(&session.settings, args)?).await
}

pub fn configured(settings: &Settings, &Args { require_inputs, dry_run, allow }: &Args) -> Result<Vec<StepCommand>> {
    let steps = [
        (settings.coverage.is_some(), StepCommand::CoverageCheck(coverage_check::Args { require_inputs, dry_run })),
        (settings.rules.is_some(), StepCommand::DealerRules(dealer_rules::Args { dry_run, against: None })),
        (!settings.syncs.is_empty(), StepCommand::MongoSync(mongo_sync::Args { dry_run, allow, ..Default::default() })),
    ];
    let steps = steps.into_iter().filter_map(|(configured, step)| configured.then_some(step)).collect_vec();
    if steps.is_empty() {
        Err(Error::invalid("no step has a component; add one under `components`"))
    } else {
        Ok(steps)
    }
}

pub async fn steps(session: &Session, commands: &[StepCommand]) -> Result<Outcome> {
    let a_check_blocks = session.settings.coverage.as_ref().is_some_and(|coverage| !coverage.blocking.is_empty());
    let (mut page, mut reports, mut summaries, mut warnings) = (Page::default(), Vec::new(), Vec::new(), Vec::new());
    let (mut red, mut failure, mut halted_by) = (false, None, None);
    for command in commands {
        let step = command.step();
        if let Some(cause) = halted_by {
            page.gap().status(Tone::Quiet, "HALTED", format!("{step} did not run, because {cause} failed"));
            reports.push(json!({"step": step, "exit_code": null, "halted": true}));
            continue;
        }
        let began = Instant::now();
        let result = run_step(&session.on(session.day)?, command).await;
        if !command.is_dry_run() {
            session.metrics().step(step, None, began.elapsed(), exit_code(&result));
        }

        let mut report = json!({"step": step, "exit_code": exit_code(&result)});
        if let Ok(outcome) = &result {
            page.append(&outcome.page);
            report["result"] = outcome.json.clone();
            summaries.push(outcome.summary.clone());
            warnings.extend(outcome.json["warnings"].as_array().cloned().unwrap_or_default());
            red |= outcome.red;
        }
        if let Some(error) = failure_of(&result) {
            page.gap().status(Tone::Bad, "FAILED", format!("{step}, exit {}: {error}", error.kind.exit_code()));
            report["error"] = json!(error);
            failure.get_or_insert(error.clone().at(step));
            // With no blocking check, nothing waits for coverage-check.
            halted_by = Some(step).filter(|&step| step != Step::CoverageCheck || a_check_blocks);
        }
        reports.push(report);
    }
    let json =
        json!({"market": session.settings.name(), "partition": session.day, "warnings": warnings, "steps": reports});
    Ok(Outcome { red, ..Outcome::new(json, page) }.summarised(summaries.join("; ")).failing(failure))
}
