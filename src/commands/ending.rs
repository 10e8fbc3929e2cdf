//! What a command leaves behind: its result on stdout, its warnings and error on stderr, and its pod's traces.

use std::io::{ErrorKind, Write};
use std::path::PathBuf;

use console::style;
use serde::Serialize;

use super::args::ProcessOptions;
use super::context::Context;
use crate::cluster::{self, event, pod_files};
use crate::error::{Error, Kind, Result};
use crate::model::Day;
use crate::model::settings::Step;
use crate::output::Printed;
use crate::output::dagster::Pipes;
use crate::output::telemetry::LogFormat;
use crate::output::terminal::printable;

/// The JSON of a refusal that came before there was any report.
#[derive(Serialize)]
struct BareRefusal<'a> {
    market: Option<String>,
    partition: Option<Day>,
    warnings: Vec<String>,
    error: &'a Error,
}

/// Writes a line to stderr, which has nowhere to report its own faults.
pub fn say(line: &str) {
    let _ = writeln!(std::io::stderr(), "{line}");
}

/// Writes the result to stdout. If that fails, so does a command that had succeeded.
pub fn print(result: Result<Printed>, context: &Context) -> Result<Printed> {
    let text = match &result {
        Ok(printed) if context.common.json => format!("{:#}\n", printed.json),
        Ok(printed) => printed.page.text().to_owned(),
        Err(error) if error.kind == Kind::Refused && context.common.json => {
            let (market, partition) = context.opened.get().map(|(settings, day)| (settings.name(), *day)).unzip();
            let refusal = BareRefusal { market, partition, warnings: context.warnings.all(), error };
            format!("{}\n", serde_json::to_string_pretty(&refusal)?)
        }
        Err(_) => return result,
    };
    let mut stdout = std::io::stdout();
    match stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush()) {
        // A reader that has gone away, as `head` does, has had what it wanted.
        Err(error) if error.kind() != ErrorKind::BrokenPipe => {
            let lost = Error::fault(format!("the work is done, but its result cannot be written to stdout: {error}"));
            result.map(|printed| Printed { failure: printed.failure.or(Some(lost)), ..printed })
        }
        _ => result,
    }
}

/// Hands the result to the Dagster run that launched this one.
pub fn tell_dagster(pipes: Pipes, result: Result<Printed>, context: &Context) -> Result<Printed> {
    let market = context.opened.get().map(|(settings, _)| settings.name()).unwrap_or_default();
    pipes.close(&market, result.as_ref().map_or(&[], |printed| &printed.events))?;
    // Dagster drops what it was told if the process fails, and halts what follows a blocking check by itself.
    result
        .map(|printed| Printed { failure: printed.failure.filter(|error| error.kind != Kind::CheckFailed), ..printed })
}

/// Says how it went. A result shows its own warnings to people, but a pod's log must have them too.
pub fn log(result: &Result<Printed>, context: &Context, format: LogFormat) {
    let (unshown, failure) = (context.warnings.take(), Printed::failure_of(result));
    if format == LogFormat::Json {
        let shown = result.iter().flat_map(|printed| &printed.warnings);
        unshown.iter().chain(shown).for_each(|warning| tracing::warn!("{warning}"));
        failure.inspect(|error| tracing::error!(exit_code = error.kind.exit_code(), "{error}"));
    } else {
        for warning in &unshown {
            say(&format!("{} {}", style("warning:").for_stderr().yellow().bold(), printable(warning)));
        }
        if let Some(error) = failure {
            say(&format!("{} {}", style("error:").for_stderr().red().bold(), printable(&error.message)));
        }
    }
    if failure.is_none() {
        tracing::info!(exit_code = 0, "{}", summary(result));
    }
}

/// Writes the pod's files now, and returns the posting of its event. Only a real run of a `step` posts one.
pub fn leave_traces(
    result: &Result<Printed>,
    options: &ProcessOptions,
    step: Option<Step>,
    day: Option<Day>,
) -> impl Future<Output = ()> + use<> {
    let red = result.as_ref().is_ok_and(|printed| printed.red);
    let (verdict, reason) = match Printed::failure_of(result).map(|error| error.kind) {
        None if !red => ("green", None),
        None | Some(Kind::CheckFailed) => ("red", Some("CheckFailed")),
        Some(Kind::Refused) => ("error", Some("GuardRefused")),
        Some(_) => ("error", Some("StepFailed")),
    };
    let (summary, partition) = (summary(result).to_owned(), day.map(|day| day.to_string()).unwrap_or_default());
    let in_pod = Some(PathBuf::from(pod_files::TERMINATION_LOG)).filter(|path| cluster::in_pod() && path.exists());
    if let Some(path) = options.termination_log.clone().or(in_pod) {
        pod_files::termination_message(&path, &format!("exit {}: {summary}", Printed::exit_code(result)));
    }
    if let Some(folder) = &options.outputs_dir {
        pod_files::outputs(folder, &[("verdict", verdict), ("partition", &partition), ("summary", &summary)]);
    }
    async move {
        if let Some((step, reason)) = step.zip(reason) {
            event::warn(reason, step.into(), &format!("{step} {partition}: {summary}")).await;
        }
    }
}

fn summary(result: &Result<Printed>) -> &str {
    match result {
        Ok(Printed { failure: None, summary, .. }) => summary,
        Ok(Printed { failure: Some(error), .. }) | Err(error) => &error.message,
    }
}
