//! `forecourt submit`.

use std::io::Write;
use std::time::Duration;

use serde_json::json;

use super::args::{Common, StepCommand};
use super::outcome::merged;
use super::process::say;
use super::{Context, Outcome};
use crate::cluster::{Cluster, JobRequest};
use crate::config::Overlay;
use crate::error::{Error, Kind, Result};
use crate::output::terminal::printable;

#[derive(clap::Args)]
#[command(subcommand_value_name = "STEP", subcommand_help_heading = "Steps")]
pub struct Args {
    #[command(subcommand)]
    step: StepCommand,
    /// The market's Helm release [default: the only one in the namespace]
    #[arg(long, global = true)]
    release: Option<String>,
    /// [default: the context's]
    #[arg(long, short, global = true)]
    namespace: Option<String>,
    /// The kubeconfig context [default: the current one]
    #[arg(long, global = true)]
    context: Option<String>,
    /// Print the Job instead of creating it
    #[arg(long, global = true)]
    print: bool,
    /// Create the Job, and do not wait for it
    #[arg(long, global = true, conflicts_with = "print")]
    detach: bool,
    /// Delete the Job if no pod has started after this long
    #[arg(long, global = true, default_value_t = 300, value_name = "SECONDS")]
    start_timeout: u64,
}

pub async fn run(context: &Context, args: &Args) -> Result<Outcome> {
    if let Some(key) = Overlay::of_assignments(&context.common.set)?.first_secret() {
        return Err(Error::invalid(format!(
            "--set {key} would put a secret into the Job's manifest; give it to the release as a Secret instead"
        )));
    }
    context.progress.finish_and_clear();

    let request = JobRequest {
        release: args.release.as_deref(),
        step: args.step.step(),
        sync_name: args.step.sync_name(),
        arguments: arguments(&context.common, &args.step),
    };
    let cluster = Cluster::connect(args.context.clone(), args.namespace.clone()).await?;
    let job = cluster.job(&request).await?;
    if args.print {
        return Ok(Outcome::plain(serde_saphyr::to_string(&job).map_err(Error::fault)?.trim_end(), json!(job)));
    }

    let name = cluster.create(&job).await?;
    let (created, identity) = (
        format!("created the Job {name} in {}", cluster.namespace),
        json!({"job": name, "namespace": cluster.namespace}),
    );
    if args.detach {
        return Ok(Outcome::plain(&created, identity));
    }
    say(&format!("{created}; it goes on if you interrupt this"));
    // With --json, stdout is kept for the one object.
    let log = |line: &str| if context.common.json { say(line) } else { drop(writeln!(std::io::stdout(), "{line}")) };
    let ending =
        cluster.follow(&name, Duration::from_secs(args.start_timeout), log, |note| say(&printable(note))).await?;
    let failure = (ending.exit_code != 0)
        .then(|| Error::new(Kind::Exited(ending.exit_code), format!("the Job {name} failed: {}", ending.message)));
    let text = if failure.is_some() {
        format!("the Job {name} ended with exit code {}", ending.exit_code)
    } else {
        format!("the Job {name} is done: {}", ending.message)
    };
    Ok(Outcome::plain(&text, merged([identity, json!(ending)])).failing(failure))
}

/// The time is fixed now, so that every attempt of the Job works on one partition.
fn arguments(common: &Common, step: &StepCommand) -> Vec<String> {
    let scheduled_at = common
        .scheduled_at
        .flatten()
        .unwrap_or_else(chrono::Utc::now)
        .to_rfc3339_opts(chrono::SecondsFormat::Secs, true);
    let mut arguments =
        vec![common.date.flatten().map_or(format!("--scheduled-at={scheduled_at}"), |day| format!("--date={day}"))];
    arguments.extend(common.set.iter().map(|assignment| format!("--set={assignment}")));
    let mut flags = vec![("--dry-run", step.is_dry_run()), ("--json", common.json)];
    match step {
        StepCommand::CoverageCheck(args) => flags.push(("--require-inputs", args.require_inputs)),
        StepCommand::DealerRules(args) => arguments.extend(args.against.map(|day| format!("--against={day}"))),
        StepCommand::MongoSync(args) => {
            arguments.extend(args.changes.iter().map(|path| format!("--changes={}", path.display())));
            let allow = args.allow;
            flags.extend([
                ("--allow-mass-retire", allow.allow_mass_retire),
                ("--allow-new-shape", allow.allow_new_shape),
                ("--allow-older", allow.allow_older),
            ]);
        }
    }
    arguments
        .into_iter()
        .chain(flags.into_iter().filter(|&(_, given)| given).map(|(flag, _)| flag.to_owned()))
        .collect()
}
