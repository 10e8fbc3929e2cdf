//! `forecourt validate`: plans every step of a night, and lists each problem instead of stopping at it.

mod findings;

use std::path::Path;

pub use findings::{Answer, Answers};

use crate::compute::audit::Audit;
use crate::compute::sync_plan::Overview;
use crate::config::{self, Overlay};
use crate::error::{Error, Result};
use crate::model::settings::{Settings, Step};
use crate::model::{Asset, Day, words};
use crate::output::prose;
use crate::steps::dealer_rules::OptionRules;
use crate::steps::{AnyStep, Mode, NightOptions, Plan, Session, coverage_check, dealer_rules, mongo_sync, night};
use findings::{Findings, Level};

/// The command's flags.
#[derive(clap::Args)]
pub struct Options {
    /// Check only the configuration, and connect to nothing; for CI
    #[arg(long)]
    offline: bool,
}

/// Checks one market's file. `day_of` and `open` are how the command line would go on from its settings.
pub async fn answer(
    path: &Path,
    overlay: Result<Overlay>,
    options: &Options,
    day_of: impl Fn(&Settings) -> Day,
    open: impl Fn(Settings) -> Result<Session>,
) -> Result<Answer> {
    let mut findings = Findings::default();
    let settings = match overlay.map_err(|error| vec![error]).and_then(|overlay| config::read(path, &overlay)) {
        Ok(settings) => settings,
        Err(problems) => {
            problems.iter().for_each(|problem| findings.add(Level::Error, problem));
            return findings.into_answer(None);
        }
    };
    findings.add(Level::Ok, format!("{} is valid", path.display()));
    if let Err(error) = night::configured(&settings, NightOptions::default()) {
        findings.add(Level::Warning, error);
    }
    if !options.offline
        && let Some(session) = findings.check(open(settings.clone()))
    {
        Validator { session: &session, findings: &mut findings }.plan_every_step().await;
    }
    findings.into_answer(Some((&settings, day_of(&settings))))
}

struct Validator<'a> {
    session: &'a Session,
    findings: &'a mut Findings,
}

impl Validator<'_> {
    async fn plan_every_step(&mut self) {
        self.findings.area = "catalog";
        if self.check(self.session.lake.find(&Asset::MODELS).await).is_none() {
            return;
        }
        let mut rules = None;
        for step in Step::all().filter(|&step| self.session.settings.components.has(step)) {
            self.findings.area = step.into();
            match step {
                Step::CoverageCheck => _ = self.coverage().await,
                Step::DealerRules => rules = self.rules().await,
                Step::MongoSync => _ = self.sync(rules.take()).await,
                #[allow(unreachable_patterns, reason = "a new step is validated before it has any advice of its own")]
                other => _ = self.check(AnyStep::dry_run(other).run(self.session, &mut None).await),
            }
        }
    }

    async fn coverage(&mut self) -> Option<()> {
        let plan = self.check(coverage_check::plan(self.session, &Default::default()).await)?;
        if let Some(history) = plan.history
            && self.check(history).is_some()
        {
            self.note_if_new(&Asset::HISTORY).await;
        }
        self.audit(&plan.report.audit);
        let models = words::count(plan.report.checks.first()?.metadata.models_in_scope, "model");
        self.findings.add(Level::Ok, format!("its tables and predicate work, with {models} in scope"));
        for check in plan.report.checks.iter().filter(|check| !check.passed) {
            self.findings.add(Level::Note, format!("a run would fail {}", prose::coverage::verdict(check)));
        }
        Some(())
    }

    async fn rules(&mut self) -> Option<OptionRules> {
        let options = dealer_rules::Options { hand_over: true, ..Default::default() };
        let plan = self.check(dealer_rules::plan(self.session, &options).await)?;
        self.note_if_new(&Asset::RULES).await;
        self.audit(&plan.report.audit);
        let rules = words::count(plan.report.summary.rules, "rule");
        self.findings.add(Level::Ok, format!("its tables and overrides work, and give {rules}"));
        plan.handed_over
    }

    async fn sync(&mut self, inferred: Option<OptionRules>) -> Option<()> {
        let (lake, day) = (&self.session.lake, self.session.day);
        let may_come =
            self.session.settings.components.rules.is_some() || matches!(lake.find(&Asset::RULES).await, Ok(Some(_)));
        let lacks_rules = inferred.is_none() && may_come && !self.check(lake.days(&Asset::RULES).await)?.contains(&day);
        // Without any rules, its own tables, the server and the index can still be checked.
        let rules = if lacks_rules { Some(OptionRules::default()) } else { inferred };
        let options = mongo_sync::Options { mode: Mode::DRY_RUN, ..Default::default() };
        let plan = self.check(mongo_sync::plan(self.session, &options, rules).await)?;
        for sync in &plan.syncs {
            let collection = sync.collection();
            match sync.index {
                Some(_) => self.findings.add(Level::Ok, format!("{collection} has its unique index")),
                None => self
                    .findings
                    .add(Level::Note, format!("the first sync will create the unique index on {collection}")),
            }
        }
        if lacks_rules {
            let note = format!("there are no rules for {day} yet, so planned keys were not compared with live ones");
            self.findings.add(Level::Note, note);
            return None;
        }
        for sync in plan.preview().report.syncs {
            self.overlap(&sync.overview);
            self.findings.add(Level::Note, format!("inputs: {}", prose::audit::profile(&sync.audit.profile)));
            for refusal in sync.refusals {
                let collection = &sync.overview.collection;
                self.findings
                    .add(Level::Warning, format!("a sync to {collection} would be refused: {}", refusal.message));
            }
        }
        Some(())
    }

    fn overlap(&mut self, Overview { collection, tally, .. }: &Overview) {
        let (planned, live) = (tally.wanted(), tally.wanted() - tally.inserted);
        let overlap = format!(
            "{collection}: {} of {} planned keys are live ({}), and {} would be retired",
            words::number(live),
            words::number(planned),
            words::percent(live as f64, planned as f64),
            words::count(tally.retired, "document")
        );
        if tally.retired > live {
            let cure = "check dealer_id_field, base_model_id_fields and model_key_separator";
            self.findings.add(Level::Warning, format!("{overlap}; {cure}"));
        } else {
            self.findings.add(if live == 0 { Level::Note } else { Level::Ok }, overlap);
        }
    }

    fn audit(&mut self, audit: &Audit) {
        self.findings.add(Level::Note, format!("inputs: {}", prose::audit::profile(&audit.profile)));
        if let Some(Error { message, .. }) = prose::audit::refusal(audit) {
            self.findings.add(Level::Warning, format!("a run would be refused: {message}"));
        }
    }

    async fn note_if_new(&mut self, output: &Asset) {
        if matches!(self.session.lake.find(output).await, Ok(None)) {
            let table = self.session.settings.table(output).identifier;
            self.findings.add(Level::Note, format!("the first run will create the table {table}"));
        }
    }

    /// Lists the warnings that led up to `result`, and its problems.
    fn check<T>(&mut self, result: Result<T>) -> Option<T> {
        self.session.warnings.take().into_iter().for_each(|warning| self.findings.add(Level::Warning, warning));
        self.findings.check(result)
    }
}
