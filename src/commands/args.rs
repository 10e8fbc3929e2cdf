//! The command line. Doc comments here are the help text.

use std::path::PathBuf;

use chrono::{DateTime, Utc};
use clap::error::ErrorKind;
use clap::{Args, CommandFactory, Parser, Subcommand};

use crate::demo;
use crate::model::{Day, parse_day};
use crate::on_call::{backtest, calibrate, explain, report, validate};
use crate::output::telemetry::LogFormat;
use crate::steps::{AnyStep, maintain, range};

const AFTER_HELP: &str = "\
Exit codes: 0 done, 1 fault, 2 bad usage, configuration or data, 3 a blocking check failed,
4 a safety guard refused, 5 input is late, 75 passing fault.

New here? Start with `forecourt demo`.";

/// Nightly dealer-ordering jobs: check candidate coverage, infer dealer rules, and sync them to MongoDB
#[derive(Parser)]
#[command(name = "forecourt", version, after_help = AFTER_HELP, args_override_self = true, max_term_width = 110)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
    #[command(flatten)]
    pub common: Common,
    #[command(flatten)]
    pub process: ProcessOptions,
}

impl Cli {
    /// Exits on bad usage, as `parse` does.
    pub fn from_arguments() -> Self {
        let cli = Self::parse();
        // Of a repeated global flag, clap keeps only the values that follow the last command word.
        for (flag, kept) in [("--set", cli.common.set.len()), ("--config", cli.common.config.len())] {
            let given =
                std::env::args_os().filter(|word| word.to_string_lossy().split('=').next() == Some(flag)).count();
            if given > kept {
                Self::command()
                    .error(ErrorKind::ArgumentConflict, format!("put every {flag} after the command"))
                    .exit();
            }
        }
        cli
    }
}

/// Every command.
#[derive(Subcommand)]
pub enum Command {
    #[command(flatten)]
    Step(AnyStep),
    /// Run a market's steps in order, halting as the DAG would
    Run(range::Options),
    /// Expire old snapshots, remove the files that nothing needs, and drop old or mistaken days
    Maintain(maintain::Options),
    /// Create a small market in a folder, and run the steps on it; needs no server
    Demo(demo::Options),
    /// Check the configuration, the tables and MongoDB, and list every problem; --config may be repeated
    Validate(validate::Options),
    /// Say why a model is red, what a dealer has and why, or where dealers overrule the rules
    Explain(explain::Options),
    /// Write an HTML page of check history, floors, rule churn and the last sync; --config may be repeated
    Report(report::Options),
    /// Suggest a coverage configuration for a new OEM; needs only `oem`, `market` and `catalog`
    Onboard,
    /// Find the largest coverage factor that past days pass; repeat --config for several markets
    Calibrate(calibrate::Options),
    /// Score a day's option-code rules, or its candidates, on the vehicles that dealers took in afterwards
    Backtest(backtest::Options),
    /// Print the market as one YAML file, with `extends` and defs.yaml files inlined; for `helm --set-file`
    Config,
    /// Run a step as a Kubernetes Job of an installed release, and follow it
    Submit(SubmitOptions),
    /// Print a shell completion script
    Completions { shell: clap_complete::Shell },
}

/// The flags of `submit`.
#[derive(Args)]
#[command(subcommand_value_name = "STEP", subcommand_help_heading = "Steps")]
pub struct SubmitOptions {
    #[command(subcommand)]
    pub step: AnyStep,
    /// The market's Helm release [default: the only one in the namespace]
    #[arg(long, global = true)]
    pub release: Option<String>,
    /// [default: the context's]
    #[arg(long, short, global = true)]
    pub namespace: Option<String>,
    /// The kubeconfig context [default: the current one]
    #[arg(long, global = true)]
    pub context: Option<String>,
    /// Print the Job instead of creating it
    #[arg(long, global = true)]
    pub print: bool,
    /// Create the Job, and do not wait for it
    #[arg(long, global = true, conflicts_with = "print")]
    pub detach: bool,
    /// Delete the Job if no pod has started after this long
    #[arg(long, global = true, default_value_t = 300, value_name = "SECONDS")]
    pub start_timeout: u64,
}

/// The flags that choose a market and a day.
#[derive(Args, Clone, Default)]
#[command(next_help_heading = "Market and day")]
pub struct Common {
    /// The market's configuration [default: forecourt.yaml]
    #[arg(long, global = true, env = "FORECOURT_CONFIG", hide_env_values = true, value_name = "FILE")]
    pub config: Vec<PathBuf>,
    /// The partition [default: the market's date at --scheduled-at, less partition_lag_days]
    #[arg(long, global = true, value_name = "YYYY-MM-DD", value_parser = blank_or(parse_day))]
    pub date: Option<Blank<Day>>,
    /// When the run was scheduled, in RFC 3339 [default: now]
    #[arg(long, global = true, value_name = "TIME", value_parser = blank_or(parse_time))]
    pub scheduled_at: Option<Blank<DateTime<Utc>>>,
    /// Override a setting, as in --set dealer-rules.nobs_min=20; `validate` shows those in effect
    #[arg(long, global = true, value_name = "KEY=VALUE")]
    pub set: Vec<String>,
    /// Print the result as one JSON object
    #[arg(long, global = true)]
    pub json: bool,
}

/// The flags that concern the process, and so have no key in the file.
#[derive(Args)]
#[command(next_help_heading = "Process")]
pub struct ProcessOptions {
    /// Threads to compute on, of which at most 16 are used [default: the CPUs available]
    #[arg(long, global = true, env = "FORECOURT_THREADS", hide_short_help = true, value_name = "N")]
    #[arg(value_parser = clap::value_parser!(u16).range(1..=1024))]
    pub threads: Option<u16>,
    /// [default: json in a pod, else text]
    #[arg(long, global = true, env = "FORECOURT_LOG_FORMAT", hide_short_help = true, value_name = "FORMAT")]
    pub log_format: Option<LogFormat>,
    /// Where to say why the run ended [default: /dev/termination-log in a pod]
    #[arg(long, global = true, env = "FORECOURT_TERMINATION_LOG", hide_short_help = true, value_name = "FILE")]
    pub termination_log: Option<PathBuf>,
    /// Where to write the files `verdict`, `partition` and `summary`, for Argo's output parameters
    #[arg(long, global = true, env = "FORECOURT_OUTPUTS_DIR", hide_short_help = true, value_name = "DIR")]
    pub outputs_dir: Option<PathBuf>,
}

/// A workflow cannot leave an argument out, so it passes an empty one.
pub type Blank<T> = Option<T>;

fn blank_or<T>(parse: fn(&str) -> Result<T, String>) -> impl Fn(&str) -> Result<Blank<T>, String> + Clone {
    move |text| Some(text.trim()).filter(|text| !text.is_empty()).map(parse).transpose()
}

fn parse_time(text: &str) -> Result<DateTime<Utc>, String> {
    DateTime::parse_from_rfc3339(text)
        .map(|time| time.to_utc())
        .map_err(|_| "expected an RFC 3339 time, such as 2027-01-02T03:00:00Z".into())
}
