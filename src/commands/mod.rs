//! The commands. Each reads as load, read, compute, write, and decides nothing of its own.

mod args;
mod backtest;
mod calibrate;
mod coverage_check;
mod dealer_rules;
mod demo;
mod explain;
mod mongo_sync;
mod onboard;
mod outcome;
mod process;
mod report;
mod run;
mod session;
mod submit;
mod validate;

use clap::CommandFactory;

pub use args::Cli;
use args::{Command, StepCommand};
use outcome::Outcome;
pub use process::execute;
use session::{Context, Session};

use crate::error::Result;

async fn dispatch(command: Command, context: &Context) -> Result<Outcome> {
    match command {
        Command::Step(step) => run_step(&context.session()?, &step).await,
        Command::Run(args) => run::run(&context.session()?, &args).await,
        Command::Demo(args) => demo::run(context, &args).await,
        Command::Validate(args) => validate::run(context, &args).await,
        Command::Explain(args) => explain::run(&context.session()?, &args).await,
        Command::Report(args) => report::run(&context.session()?, &args).await,
        Command::Onboard => onboard::run(&context.session()?).await,
        Command::Calibrate(args) => calibrate::run(context, &args).await,
        Command::Backtest(args) => backtest::run(&context.session()?, &args).await,
        Command::Submit(args) => submit::run(context, &args).await,
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "forecourt", &mut script);
            Ok(Outcome::plain(
                String::from_utf8_lossy(&script).trim_end(),
                serde_json::json!({"script": String::from_utf8_lossy(&script)}),
            ))
        }
    }
}

#[tracing::instrument(name = "step", skip_all, fields(otel.name = %command.step(), market = session.settings.name(), otel.status_code, partition = %session.day))]
async fn run_step(session: &Session, command: &StepCommand) -> Result<Outcome> {
    let result = match command {
        StepCommand::CoverageCheck(args) => coverage_check::run(session, args).await,
        StepCommand::DealerRules(args) => dealer_rules::run(session, args).await,
        StepCommand::MongoSync(args) => mongo_sync::run(session, args).await,
    };
    tracing::Span::current().record("otel.status_code", if outcome::exit_code(&result) == 0 { "OK" } else { "ERROR" });
    result
}
