//! The life of the process. However a command ends, its result is printed, its pod says why, and telemetry is flushed.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};
use tokio::runtime::{Builder, Runtime};
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::oneshot;
use tracing::{Instrument, Span};

use super::args::{Cli, Command, ProcessOptions};
use super::context::Context;
use super::dispatch::dispatch;
use super::ending;
use crate::error::{self, Error, Kind, Result};
use crate::model::Warnings;
use crate::output::Printed;
use crate::output::dagster::Pipes;
use crate::output::metrics::Metrics;
use crate::output::telemetry::{LogFormat, Telemetry};
use crate::{cluster, secrets};

/// How long an interrupted command gets to let go of its lease. Everything else is safe to abandon.
const GRACE: Duration = Duration::from_millis(1500);
/// Parsers recurse deeply on long SQL and long templates.
const STACK_BYTES: usize = 32 * 1024 * 1024;
/// About as many as a national market has row groups to share out. Each thread keeps memory of its own.
const MOST_THREADS: usize = 16;

/// Runs the command that the process was started with, and returns the exit code.
pub fn execute() -> u8 {
    let began = Instant::now();
    let Cli { command, common, process } = Cli::from_arguments();
    let format = process.log_format.unwrap_or(if cluster::in_pod() { LogFormat::Json } else { LogFormat::Text });
    let runtime = match start(&process) {
        Ok(runtime) => runtime,
        Err(error) => {
            ending::say(&format!("error: cannot start: {error}"));
            return Kind::Fault.exit_code();
        }
    };
    let telemetry = {
        let _entered = runtime.enter();
        Telemetry::start(format)
    };
    let real_step = match &command {
        Command::Step(step) if !step.mode().dry_run => Some(step.clone()),
        _ => None,
    };
    let context =
        Context { common, progress: progress(format), warnings: Warnings::default(), opened: Default::default() };

    let result = runtime.block_on(run(command, context.clone(), telemetry.root.clone()));
    ending::log(&result, &context, format);
    let (metrics, day) = context.opened.get().map(|(settings, day)| (Metrics::of(settings), *day)).unzip();
    let event = runtime.spawn(ending::leave_traces(&result, &process, real_step.as_ref().map(|it| it.step()), day));
    if let Some(step) = real_step {
        metrics.unwrap_or_default().step(step.step(), step.sync_name(), began.elapsed(), Printed::exit_code(&result));
    }
    telemetry.finish(Printed::failure_of(&result));
    let _ = runtime.block_on(event);
    // Its threads end with the process, sooner than they could be wound down.
    std::mem::forget(runtime);
    Printed::exit_code(&result)
}

/// Runs the command, and delivers its result.
async fn run(command: Command, mut context: Context, span: Span) -> Result<Printed> {
    let is_one_night =
        matches!(&command, Command::Step(_)) || matches!(&command, Command::Run(it) if it.from.is_none());
    let pipes = if is_one_night { Pipes::open()? } else { None };
    let given = context.common.date.flatten();
    context.common.date = Some(given.or(pipes.as_ref().and_then(Pipes::partition)));
    let result = until_signal(command, context.clone(), span).await;
    context.progress.finish_and_clear();
    let result = ending::print(result, &context);
    match pipes {
        Some(pipes) => ending::tell_dagster(pipes, result, &context),
        None => result,
    }
}

fn start(options: &ProcessOptions) -> Result<Runtime, Box<dyn std::error::Error>> {
    // With two providers linked in, rustls panics unless one is chosen.
    let _ = rustls::crypto::aws_lc_rs::default_provider().install_default();
    secrets::remember_environment();
    // Nothing but our own lines may reach stderr, or a JSON log is no longer JSON.
    std::panic::set_hook(Box::new(error::note_panic));
    polars::error::set_warning_function(|warning, _| tracing::debug!("Polars: {warning}"));
    let threads =
        options.threads.map_or_else(|| std::thread::available_parallelism().map_or(1, usize::from), usize::from);
    rayon::ThreadPoolBuilder::new().num_threads(threads.min(MOST_THREADS)).stack_size(STACK_BYTES).build_global()?;
    Ok(Builder::new_multi_thread().worker_threads(threads.min(4)).enable_all().build()?)
}

/// The command gets a thread of its own, so that a signal is heard even while it computes.
async fn until_signal(command: Command, context: Context, span: Span) -> Result<Printed> {
    let advice = if matches!(command, Command::Submit(_)) { "any Job goes on" } else { "it is safe to run again" };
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
        let result = catch_unwind(AssertUnwindSafe(|| runtime.block_on(command)));
        let _ = finish.send(result.unwrap_or_else(|_| Err(Error::bug())));
    };
    std::thread::Builder::new().stack_size(STACK_BYTES).spawn(work).map_err(Error::fault)?;

    let (name, code) = tokio::select! {
        result = &mut finished => return result.map_err(Error::fault)?,
        _ = terminate.recv() => ("SIGTERM", 143),
        _ = interrupt.recv() => ("SIGINT", 130),
    };
    drop(stop);
    let _ = tokio::time::timeout(GRACE, finished).await;
    Err(Error::new(Kind::Exited(code), format!("stopped by {name}; {advice}")))
}

/// Draws only on a terminal.
fn progress(format: LogFormat) -> ProgressBar {
    let target = if format == LogFormat::Text { ProgressDrawTarget::stderr() } else { ProgressDrawTarget::hidden() };
    let style = ProgressStyle::with_template("{spinner} {prefix}{elapsed} {human_pos} rows  {wide_msg}")
        .unwrap_or(ProgressStyle::default_spinner());
    let progress = ProgressBar::with_draw_target(None, target).with_style(style);
    if !progress.is_hidden() {
        progress.enable_steady_tick(Duration::from_millis(100));
    }
    progress
}
