//! `coverage-check`: grade every orderable model, and record the grades.

use futures::future::join;
use itertools::Itertools;
use serde::Serialize;

use super::audit::{Finding, Inputs, Past};
use super::{Mode, Session};
use crate::compute::audit::{Audit, Profile};
use crate::compute::coverage::history::{self, Record};
use crate::compute::coverage::{self, Check, Comparison, Population, Survey};
use crate::error::{Error, Kind, Result};
use crate::model::settings::Step;
use crate::model::{Asset, Outcome, Rows, Writes, deadline};
use crate::output::dagster::Event;
use crate::output::metrics::Metrics;
use crate::output::prose::{self, coverage::verdict};
use crate::output::terminal::{self, Page};
use crate::tables::{Provenance, Target};

/// The step's flags.
#[derive(clap::Args, Clone, Default)]
pub struct Options {
    #[command(flatten)]
    pub mode: Mode,
    /// Treat empty candidates or inventory as late input (exit 5), instead of grading them
    #[arg(long)]
    pub require_inputs: bool,
}

/// The verdicts, and where they would be recorded.
pub struct Plan {
    pub report: Report,
    /// `None` when nothing is to be recorded. A table that cannot be written does not keep the verdicts back.
    pub history: Option<Result<Target>>,
    provenance: Provenance,
}

/// The step's result.
#[derive(Serialize)]
pub struct Report {
    dry_run: bool,
    /// None if the audit refused: verdicts on half a catalog would only mislead.
    pub checks: Vec<Check>,
    pub audit: Audit,
}

/// Surveys the day, audits the population, and grades it.
pub async fn plan(session: &Session, options: &Options) -> Result<Plan> {
    let settings = session.settings.components.coverage()?;
    Step::CoverageCheck.check_started(settings.start_date, session.day)?;
    let inputs = session.lake.read(Survey::selects(settings, false, options.require_inputs), session.day);
    let (inputs, previous) = join(inputs, deadline::head_start(previous_rows(session))).await;
    let inputs = inputs?;
    session.lake.read_model_names_ahead(session.day);
    let Survey { population, profile } = Survey::read(settings, inputs)?;
    let mut snapshots = session.lake.snapshots();
    snapshots.remove(&session.settings.table(&Asset::HISTORY).identifier);
    let provenance = Provenance::new(session.settings.deployment, settings, snapshots)?;
    session.warn(prose::coverage::warnings(&population, settings));

    let (baseline, moves) = judge(session, &profile).await?;
    let audit = Audit::new(profile, baseline, moves, options.mode.allow_unusual_inputs);
    session.warn(prose::audit::warnings(&audit));
    let mut checks = Vec::new();
    if !audit.refused {
        checks = tracing::info_span!("compute").in_scope(|| coverage::checks(&population, settings));
    }

    let previous = match previous {
        Some(previous) => previous,
        None => previous_rows(session).await,
    };
    if let Err(error) = previous.and_then(|rows| rows.map(|rows| compare_with(rows, &mut checks)).transpose()) {
        session.warnings.add(format!("cannot tell new shortfalls from continuing ones: {error}"));
    }

    let mut history = None;
    if session.settings.history && !options.mode.dry_run {
        history = Some(session.lake.target(&Asset::HISTORY, history::schema()?).await);
    }
    Ok(Plan { report: Report { dry_run: options.mode.dry_run, checks, audit }, history, provenance })
}

/// What is known of every model on the session's day. See [`Survey::selects`] for the two flags.
pub async fn survey(session: &Session, with_axes: bool, require_inputs: bool) -> Result<Survey> {
    let settings = session.settings.components.coverage()?;
    let inputs = session.lake.read(Survey::selects(settings, with_axes, require_inputs), session.day).await?;
    Survey::read(settings, inputs)
}

/// What history has for one day.
pub async fn records(session: &Session, day: crate::model::Day) -> Result<Vec<Record>> {
    history::records(session.lake.rows(history::select()?, day).await?)
}

async fn judge(session: &Session, tonight: &Profile) -> Result<Finding> {
    let settings = session.settings.components.coverage()?;
    let profile = async |session: &Session| {
        let mut inputs = session.lake.read(Population::selects(settings, false), session.day).await?;
        Ok(Population::read(settings, &mut inputs)?.profile(settings))
    };
    let inputs = Inputs { asset: Asset::MODELS, profile };
    // A history that cannot be read is reported where it is compared and written.
    if session.settings.history
        && let Ok(past) = Past::of(session, &Asset::HISTORY).await
    {
        return past.judge(session, tonight, inputs).await;
    }
    inputs.judge_by_recent_days(session, tonight).await
}

/// Starts fetching the record of the last day before the session's, if history has one.
async fn previous_rows(session: &Session) -> Result<Option<Rows>> {
    if !session.settings.history {
        return Ok(None);
    }
    let days = session.lake.trusted_days(&Asset::HISTORY).await?;
    let previous = days.range(..session.day).next_back().copied();
    session.lake.read_ahead(&Asset::HISTORY, &previous.into_iter().chain([session.day]).collect()).await;
    let Some(previous) = previous else { return Ok(None) };
    session.lake.rows(history::select()?, previous).await.map(Some)
}

fn compare_with(previous: Rows, checks: &mut [Check]) -> Result<()> {
    let records = history::records(previous)?;
    for check in checks {
        let record = records.iter().find(|record| record.name == check.definition.name);
        check.since_previous = record.map(|record| Comparison::of(record.day, &record.grades, &check.grades));
    }
    Ok(())
}

impl super::Plan for Plan {
    type Report = Report;

    fn is_refused(&self) -> bool {
        self.report.audit.refused
    }

    fn preview(self) -> Outcome<Report> {
        Outcome { failure: self.report.failure(), report: self.report }
    }

    async fn apply(self, session: &Session, writes: &Writes) -> Result<Outcome<Report>> {
        let Self { report, history, provenance } = self;
        let mut failure = report.failure();
        let Some(history) = history else { return Ok(Outcome { report, failure }) };
        let record = async {
            let rows = rayon::iter::once(history::to_batch(&report.checks));
            let properties = provenance.properties(session.day, report.audit.stored())?;
            history?.stage(session.day, rows)?.commit(properties, writes).await
        };
        if let Err(error) = record.await {
            let message = format!("cannot record history: {error} (`history: false` turns it off)");
            // A red blocking check must never look like a fault that is worth retrying.
            match failure {
                Some(_) => session.warnings.add(message),
                None => failure = Some(Error::new(error.kind, message)),
            }
        }
        Ok(Outcome { report, failure })
    }
}

impl Report {
    fn failure(&self) -> Option<Error> {
        let blocked = self.checks.iter().filter(|check| check.blocking && !check.passed).map(verdict).join("; ");
        let blocked =
            (!blocked.is_empty()).then(|| Error::new(Kind::CheckFailed, format!("a blocking check failed: {blocked}")));
        prose::audit::refusal(&self.audit).or(blocked)
    }
}

impl crate::output::Report for Report {
    fn render(&self, page: &mut Page) {
        terminal::coverage::checks(page, &self.checks);
        terminal::audit(page, &self.audit);
    }

    fn summary(&self) -> String {
        self.checks.iter().map(verdict).join("; ")
    }

    fn is_red(&self) -> bool {
        self.checks.iter().any(|check| !check.passed)
    }

    fn record(&self, metrics: &Metrics) {
        metrics.audit(Step::CoverageCheck, None, &self.audit);
        self.checks.iter().for_each(|check| metrics.check(check));
    }

    fn events(&self) -> Vec<Event> {
        self.checks.iter().map(Event::check).collect()
    }
}
