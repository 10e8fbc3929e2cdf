//! From a parsed command to whatever carries it out.

use std::path::Path;

use clap::CommandFactory;
use itertools::Itertools;
use serde::Serialize;

use super::args::{Cli, Command};
use super::context::Context;
use super::submit;
use crate::error::{Error, Result};
use crate::model::Outcome;
use crate::on_call::{backtest, calibrate, explain, fleet, onboard, report, validate};
use crate::output::terminal::Page;
use crate::output::{Printed, Report};
use crate::steps::{Session, maintain, night, range};
use crate::{config, demo};

/// Runs one command to its result.
pub async fn dispatch(command: Command, context: &Context) -> Result<Printed> {
    if !matches!(command, Command::Validate(_) | Command::Calibrate(_) | Command::Report(_)) {
        context.config_path()?;
    }
    match command {
        Command::Step(step) => step.run(&context.session()?, &mut None).await,
        Command::Run(options) => {
            let session = context.session()?;
            match options.from {
                Some(from) => Printed::of(range::run(&session, from, &options).await?),
                None => Printed::of(night::run(&session, &night::configured(&session.settings, options.night)?).await?),
            }
        }
        Command::Maintain(options) => {
            let session = context.session()?;
            session.print("maintain", maintain::run(&session, &options).await?).await
        }
        Command::Demo(options) => Printed::of(demo::run(&options, |path, set| context.session_of(path, set)).await?),
        Command::Validate(options) => {
            let mut answers = Vec::new();
            for path in context.config_paths() {
                let (day_of, open) = (|settings: &_| context.day(settings), |settings| context.session_with(settings));
                answers.push(validate::answer(path, context.overlay(&[]), &options, day_of, open).await?);
            }
            Printed::of(validate::Answers::outcome(answers))
        }
        Command::Explain(options) => explain::answer(&context.session()?, &options).await,
        Command::Report(options) if context.config_path().is_err() => {
            let markets = context.config_paths().map(|path| (path, context.session_of(path, &[]))).collect();
            Printed::of(Outcome::success(fleet::answer(markets, &options).await?))
        }
        Command::Report(options) => ask(context, "report", async |it| report::answer(it, &options).await).await,
        Command::Onboard => ask(context, "onboard", onboard::answer).await,
        Command::Backtest(options) => {
            backtest::answer(&context.session()?, &options, |assignment| context.session_under(assignment)).await
        }
        Command::Calibrate(options) => {
            let markets: Vec<_> = context.config_paths().map(|path| context.session_of(path, &[])).try_collect()?;
            let last = &markets[markets.len() - 1];
            let answer = calibrate::answer(&markets, last.day, &options).await?;
            Session { day: answer.to, ..last.clone() }.print("calibrate", Outcome::success(answer)).await
        }
        Command::Config => Printed::of(Outcome::success(MarketFile::of(context.config_path()?)?)),
        Command::Submit(options) => submit::run(context, &options).await,
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "forecourt", &mut script);
            Printed::of(Outcome::success(Completions { script: String::from_utf8_lossy(&script).into() }))
        }
    }
}

async fn ask<R: Report>(
    context: &Context,
    title: &str,
    of: impl AsyncFnOnce(&Session) -> Result<R>,
) -> Result<Printed> {
    let session = context.session()?;
    session.print(title, Outcome::success(of(&session).await?)).await
}

#[derive(Serialize)]
struct Completions {
    script: String,
}

impl Report for Completions {
    fn render(&self, page: &mut Page) {
        page.line(self.script.trim_end());
    }
}

#[derive(Serialize)]
#[serde(transparent)]
struct MarketFile {
    values: serde_json::Map<String, serde_json::Value>,
    #[serde(skip)]
    yaml: String,
}

impl MarketFile {
    fn of(path: &Path) -> Result<Self> {
        let values = config::standalone(path)?;
        Ok(Self { yaml: serde_saphyr::to_string(&values).map_err(Error::fault)?, values })
    }
}

impl Report for MarketFile {
    fn render(&self, page: &mut Page) {
        page.line(self.yaml.trim_end());
    }
}
