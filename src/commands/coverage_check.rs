//! `forecourt coverage-check`.

use itertools::Itertools;
use serde_json::json;

use super::outcome::title;
use super::{Outcome, Session};
use crate::compute::coverage::history::{self, Record};
use crate::compute::coverage::{self, Check, Survey};
use crate::error::{Error, Kind, Result};
use crate::model::settings::{CoverageSettings, Step};
use crate::model::{Asset, Day};
use crate::output::terminal;

#[derive(clap::Args, Clone, Default)]
pub struct Args {
    /// Treat empty candidates or inventory as late input (exit 5), instead of grading them
    #[arg(long)]
    pub require_inputs: bool,
    /// Record no history
    #[arg(long)]
    pub dry_run: bool,
}

pub async fn run(session: &Session, args: &Args) -> Result<Outcome> {
    let settings = session.settings.coverage()?;
    Step::CoverageCheck.check_started(settings.start_date, session.day)?;
    let survey = survey(session, settings, session.day, false, args.require_inputs).await?;
    let mut checks =
        tracing::info_span!("compute").in_scope(|| coverage::checks(&survey, settings, session.day, &session.warnings));

    let summary = checks.iter().map(terminal::coverage::verdict).join("; ");
    let blocked =
        checks.iter().filter(|check| check.blocking && !check.passed).map(terminal::coverage::verdict).join("; ");
    let mut failure =
        (!blocked.is_empty()).then(|| Error::new(Kind::CheckFailed, format!("a blocking check failed: {blocked}")));
    if session.settings.history {
        if let Err(error) = compare_with_previous(session, &mut checks).await {
            session.warnings.add(format!("cannot tell new shortfalls from continuing ones: {error}"));
        }
        if !args.dry_run
            && let Err(error) = record(session, &checks).await
        {
            let error =
                Error::new(error.kind, format!("cannot record history: {error} (`history: false` turns it off)"));
            // A red blocking check must never look like a fault that is worth retrying.
            match failure {
                Some(_) => session.warnings.add(error.message),
                None => failure = Some(error),
            }
        }
    }
    if !args.dry_run {
        checks.iter().for_each(|check| session.metrics().check(check));
    }

    let result = json!({"dry_run": args.dry_run, "checks": checks});
    let outcome = Outcome::of(session, &title(Step::CoverageCheck, args.dry_run), result, |page| {
        terminal::coverage::checks(page, &checks)
    })?;
    Ok(Outcome { red: checks.iter().any(|check| !check.passed), ..outcome }.summarised(summary).failing(failure))
}

pub async fn survey(
    session: &Session,
    settings: &CoverageSettings,
    day: Day,
    with_axes: bool,
    require_inputs: bool,
) -> Result<Survey> {
    Survey::of(settings, session.lake.read(Survey::selects(settings, with_axes, require_inputs), day).await?)
}

pub async fn records(session: &Session, day: Day) -> Result<Vec<Record>> {
    history::records(session.lake.rows(history::select()?, day).await?)
}

async fn compare_with_previous(session: &Session, checks: &mut [Check]) -> Result<()> {
    let Some(&previous) = session.lake.days(&Asset::HISTORY).await?.range(..session.day).next_back() else {
        return Ok(());
    };
    let records = records(session, previous).await?;
    for check in checks {
        check.since_previous =
            records.iter().find(|record| record.name == check.name).map(|record| record.compare(&check.grades));
    }
    Ok(())
}

async fn record(session: &Session, checks: &[Check]) -> Result<()> {
    let target = session.lake.target(&Asset::HISTORY, history::schema()?).await?;
    target.replace(session.day, rayon::iter::once(history::to_batch(checks))).await.map(drop)
}
