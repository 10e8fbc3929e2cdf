//! The life of the process. However a command ends, its result is printed, its pod says why, and telemetry is flushed.

use std::io::Write;
use std::time::{Duration, Instant};

use console::style;
use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};
use tokio::runtime::{Builder, Runtime};
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::oneshot;
use tracing::{Instrument, Span};

use super::args::{Cli, Command, ProcessOptions, StepCommand};
use super::outcome::{exit_code, failure_of};
use super::{Context, Outcome, dispatch};
use crate::cluster::{self, event, pod_files};
use crate::error::{Error, Kind, Result};
use crate::model::Warnings;
use crate::model::settings::Step;
use crate::output::metrics::Metrics;
use crate::output::telemetry::{LogFormat, Telemetry};
use crate::output::terminal::printable;

/// How long an interrupted command gets to let go of its lease. Everything else is safe to abandon.
const GRACE: Duration = Duration::from_millis(1500);
/// Polars recurses deeply on long predicates.
const STACK_BYTES: usize = 32 * 1024 * 1024;

/// Runs the command, and returns the exit code.
pub fn execute(Cli { command, common, process }: Cli) -> u8 {
    let began = Instant::now();
    let format = process.log_format.unwrap_or(if cluster::in_pod() { LogFormat::Json } else { LogFormat::Text });
    let runtime = match start(&process) {
        Ok(runtime) => runtime,
        Err(error) => {
            say(&format!("error: cannot start: {error}"));
            return Kind::Fault.exit_code();
        }
    };
    let telemetry = {
        let _entered = runtime.enter();
        Telemetry::start(format)
    };
    let step = if let Command::Step(step) = &command { Some(step) } else { None };
    let real_step = step.filter(|step| !step.is_dry_run()).cloned();
    let context =
        Context { common, progress: progress(format), warnings: Warnings::default(), opened: Default::default() };

    let result = runtime.block_on(until_signal(command, context.clone(), telemetry.root.clone()));
    context.progress.finish_and_clear();
    print(&result, &context, format);
    let (metrics, day) = context.opened.get().map(|(settings, day)| (Metrics::of(settings), day)).unzip();
    let event = runtime.spawn(leave_traces(
        &result,
        &process,
        real_step.as_ref().map(StepCommand::step),
        day.map(|day| day.to_string()).unwrap_or_default(),
    ));
    if let Some(step) = real_step {
        metrics.unwrap_or_default().step(step.step(), step.sync_name(), began.elapsed(), exit_code(&result));
    }
    telemetry.finish(failure_of(&result));
    let _ = runtime.block_on(event);
    // Its threads end with the process, sooner than they could be wound down.
    std::mem::forget(runtime);
    exit_code(&result)
}

fn start(options: &ProcessOptions) -> Result<Runtime, Box<dyn std::error::Error>> {
    // With two providers linked in, rustls panics unless one is chosen.
    let _ = rustls::crypto::aws_lc_rs::default_provider().install_default();
    std::panic::set_hook(Box::new(|panic| tracing::debug!("{panic}")));
    let threads =
        options.threads.map_or_else(|| std::thread::available_parallelism().map_or(1, usize::from), usize::from);
    rayon::ThreadPoolBuilder::new().num_threads(threads).stack_size(STACK_BYTES).build_global()?;
    Ok(Builder::new_multi_thread().worker_threads(threads.min(4)).enable_all().build()?)
}

/// The command gets a thread of its own, so that a signal is heard even while it computes.
async fn until_signal(command: Command, context: Context, span: Span) -> Result<Outcome> {
    let mut terminate = signal(SignalKind::terminate()).map_err(Error::fault)?;
    let mut interrupt = signal(SignalKind::interrupt()).map_err(Error::fault)?;
    let ((stop, stopped), (finish, mut finished)) = (oneshot::channel::<()>(), oneshot::channel());
    let runtime = tokio::runtime::Handle::current();
    let work = move || {
        let command = async {
            tokio::select! {
                biased;
                _ = stopped => Err(Error::fault("stopped")),
                result = dispatch(command, &context).instrument(span) => result,
            }
        };
        let result = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| runtime.block_on(command)));
        let _ = finish.send(result.unwrap_or_else(|panic| {
            let cause = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
            Err(Error::fault(format!("this is a bug in forecourt: {}", cause.unwrap_or("unknown cause"))))
        }));
    };
    std::thread::Builder::new().stack_size(STACK_BYTES).spawn(work).map_err(Error::fault)?;

    let (name, code) = tokio::select! {
        result = &mut finished => return result.map_err(Error::fault)?,
        _ = terminate.recv() => ("SIGTERM", 143),
        _ = interrupt.recv() => ("SIGINT", 130),
    };
    drop(stop);
    let _ = tokio::time::timeout(GRACE, finished).await;
    Err(Error::new(Kind::Exited(code), format!("stopped by {name}; it is safe to run again")))
}

/// Draws only on a terminal.
fn progress(format: LogFormat) -> ProgressBar {
    let target = if format == LogFormat::Text { ProgressDrawTarget::stderr() } else { ProgressDrawTarget::hidden() };
    let style = ProgressStyle::with_template("{spinner} {elapsed} {human_pos} rows  {wide_msg}")
        .unwrap_or(ProgressStyle::default_spinner());
    let progress = ProgressBar::with_draw_target(None, target).with_style(style);
    if !progress.is_hidden() {
        progress.enable_steady_tick(Duration::from_millis(100));
    }
    progress
}

fn print(result: &Result<Outcome>, context: &Context, format: LogFormat) {
    let mut warnings = context.warnings.take();
    if let Err(error @ Error { kind: Kind::Refused, .. }) = result
        && context.common.json
    {
        let (market, partition) = context.opened.get().map(|(settings, day)| (settings.name(), day)).unzip();
        let json = serde_json::json!({"market": market, "partition": partition, "warnings": warnings, "error": error});
        let _ = writeln!(std::io::stdout(), "{json:#}");
    }
    if let Ok(outcome) = result {
        let text = if context.common.json { &format!("{:#}\n", outcome.json) } else { outcome.page.text() };
        // A reader that has gone away, as `head` does, is no reason to change the exit code.
        let _ = std::io::stdout().write_all(text.as_bytes());
        if format == LogFormat::Json {
            warnings.extend(
                outcome.json["warnings"]
                    .as_array()
                    .into_iter()
                    .flatten()
                    .filter_map(|warning| warning.as_str().map(Into::into)),
            );
        }
    }
    for warning in warnings {
        match format {
            LogFormat::Json => tracing::warn!("{warning}"),
            LogFormat::Text => {
                say(&format!("{} {}", style("warning:").for_stderr().yellow().bold(), printable(&warning)))
            }
        }
    }
    match (failure_of(result), format) {
        (Some(error), LogFormat::Json) => tracing::error!(exit_code = error.kind.exit_code(), "{error}"),
        (Some(error), LogFormat::Text) => {
            say(&format!("{} {}", style("error:").for_stderr().red().bold(), printable(&error.message)))
        }
        (None, _) => tracing::info!(exit_code = 0, "{}", result.as_ref().map_or("", |outcome| &outcome.summary)),
    }
}

pub fn say(line: &str) {
    let _ = writeln!(std::io::stderr(), "{line}");
}

/// Writes the pod's files now, and returns the posting of its event.
fn leave_traces(
    result: &Result<Outcome>,
    options: &ProcessOptions,
    step: Option<Step>,
    partition: String,
) -> impl Future<Output = ()> + use<> {
    let red = result.as_ref().is_ok_and(|outcome| outcome.red);
    let (verdict, reason) = match failure_of(result).map(|error| error.kind) {
        None if !red => ("green", None),
        None | Some(Kind::CheckFailed) => ("red", Some("CheckFailed")),
        Some(Kind::Refused) => ("error", Some("GuardRefused")),
        Some(_) => ("error", Some("StepFailed")),
    };
    let summary = failure_of(result)
        .map_or_else(|| result.iter().map(|outcome| outcome.summary.clone()).collect(), |error| error.message.clone());
    let default_log =
        cluster::in_pod().then(|| pod_files::TERMINATION_LOG.into()).filter(|path: &std::path::PathBuf| path.exists());
    if let Some(path) = options.termination_log.clone().or(default_log) {
        pod_files::termination_message(&path, &format!("exit {}: {summary}", exit_code(result)));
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
