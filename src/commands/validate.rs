//! `forecourt validate`: everything that a run would do up to its first write, with no stop at a problem.

use itertools::Itertools;
use serde::Serialize;
use serde_json::json;

use super::mongo_sync::{self, Allow, Planner};
use super::{Context, Outcome, Session};
use crate::compute::coverage::{self, Survey, history};
use crate::compute::dealer_rules::changes::Changes;
use crate::compute::dealer_rules::{Inference, RulesTable, Stored};
use crate::compute::sync_plan::Wanted;
use crate::config;
use crate::error::{Error, Kind, Result};
use crate::model::settings::{CoverageSettings, RulesSettings, Settings, Step, SyncSettings};
use crate::model::{Asset, Inputs, Select, Warnings, words};
use crate::output::mongo::Mongo;
use crate::output::terminal::{self, Page, Tone};

#[derive(clap::Args)]
pub struct Args {
    /// Check only the configuration, and connect to nothing; for CI
    #[arg(long)]
    offline: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
enum Level {
    Error,
    Warning,
    Note,
    Ok,
}

#[derive(Serialize)]
struct Finding {
    level: Level,
    area: &'static str,
    message: String,
}

struct Findings {
    list: Vec<Finding>,
    /// What is being checked now.
    area: &'static str,
    warnings: Warnings,
}

pub async fn run(context: &Context, args: &Args) -> Result<Outcome> {
    let mut findings = Findings { list: Vec::new(), area: "configuration", warnings: context.warnings.clone() };
    let settings = context
        .overlay()
        .map_err(|error| vec![error])
        .and_then(|overlay| config::read(&context.config_path(), &overlay));
    let settings =
        settings.map_err(|problems| problems.into_iter().for_each(|problem| findings.add(Level::Error, problem))).ok();
    if let Some(settings) = &settings {
        findings.add(Level::Ok, format!("{} is valid", context.config_path().display()));
        if let Err(error) = super::run::configured(settings, &super::run::Args::default()) {
            findings.add(Level::Warning, error);
        }
        if let Some(session) =
            (!args.offline).then(|| context.session_with(settings.clone())).and_then(|session| findings.check(session))
        {
            findings.online(&session).await;
        }
    }
    outcome(&findings.list, settings.as_ref().map(|settings| (settings, context.day(settings))))
}

impl Findings {
    /// Two steps that read one table find the same fault in it.
    fn add(&mut self, level: Level, message: impl ToString) {
        let message = message.to_string();
        if self.list.iter().all(|finding| finding.message != message) {
            self.list.push(Finding { level, area: self.area, message });
        }
    }

    fn check<T>(&mut self, result: Result<T>) -> Option<T> {
        self.warnings.take().into_iter().for_each(|warning| self.add(Level::Warning, warning));
        result.map_err(|error| self.add(Level::Error, error)).ok()
    }

    async fn inputs(&mut self, session: &Session, selects: Vec<Select>) -> Option<Inputs> {
        let (rows, problems) = session.lake.read_what_can_be(selects, session.day).await;
        let complete = problems.is_empty();
        problems.into_iter().for_each(|problem| self.add(Level::Error, problem));
        complete.then(|| rows.into_iter().collect())
    }

    async fn online(&mut self, session: &Session) {
        let settings = &session.settings;
        self.area = "catalog";
        let reachable = self.check(session.lake.find(&Asset::MODELS).await).is_some();
        if let Some(coverage) = settings.coverage.as_ref().filter(|_| reachable) {
            self.coverage(session, coverage).await;
        }
        if let Some(rules) = settings.rules.as_ref().filter(|_| reachable) {
            self.rules(session, rules).await;
        }
        self.area = Step::MongoSync.into();
        let mongo = if settings.syncs.is_empty() { None } else { self.check(Mongo::connect(settings).await) };
        for sync in &settings.syncs {
            if let Some(mongo) = &mongo {
                self.index(mongo, sync).await;
            }
            if reachable {
                self.sync(session, mongo.as_ref(), sync).await;
            }
        }
    }

    async fn coverage(&mut self, session: &Session, settings: &CoverageSettings) -> Option<()> {
        self.area = Step::CoverageCheck.into();
        self.check(Step::CoverageCheck.check_started(settings.start_date, session.day));
        if session.settings.history {
            self.output(session, &Asset::HISTORY, history::schema().ok()?).await;
        }
        let inputs = self.inputs(session, Survey::selects(settings, false, false)).await?;
        let checks = self.check(
            Survey::of(settings, inputs)
                .map(|survey| coverage::checks(&survey, settings, session.day, &session.warnings)),
        )?;
        self.add(
            Level::Ok,
            format!(
                "its tables and predicate work, with {} in scope",
                words::count(checks[0].metadata.models_in_scope, "model")
            ),
        );
        for check in checks.iter().filter(|check| !check.passed) {
            self.add(Level::Note, format!("a run would fail {}", terminal::coverage::verdict(check)));
        }
        Some(())
    }

    async fn rules(&mut self, session: &Session, settings: &RulesSettings) -> Option<()> {
        self.area = Step::DealerRules.into();
        self.check(Step::DealerRules.check_started(settings.start_date, session.day));
        let inputs = self.inputs(session, Inference::selects(settings)).await?;
        let inference = self.check(Inference::read(settings, inputs, Default::default(), &session.warnings))?;
        self.output(session, &Asset::RULES, RulesTable::schema(inference.dealer_type, inference.base_type)).await;
        let (_, summary) = self.check(Changes::of(&inference, &Stored::default()))?;
        self.add(Level::Ok, format!("its tables and overrides work, and give {}", words::count(summary.rules, "rule")));
        Some(())
    }

    async fn output(&mut self, session: &Session, asset: &Asset, schema: arrow::datatypes::Schema) {
        if self.check(session.lake.target(asset, schema).await).is_some()
            && matches!(session.lake.find(asset).await, Ok(None))
        {
            self.add(
                Level::Note,
                format!("the first run will create the table {}", session.settings.table(asset).identifier),
            );
        }
    }

    async fn index(&mut self, mongo: &Mongo, sync: &SyncSettings) {
        let collection = mongo.collection(sync);
        match self.check(collection.index().await) {
            Some(Some(_)) => self.add(Level::Ok, format!("{collection} has its unique index")),
            Some(None) => self.add(Level::Note, format!("the first sync will create the unique index on {collection}")),
            None => {}
        }
    }

    async fn sync(&mut self, session: &Session, mongo: Option<&Mongo>, sync: &SyncSettings) -> Option<()> {
        self.check(Step::MongoSync.check_started(sync.start_date, session.day));
        let mut selects = Wanted::selects(sync);
        let has_rules =
            self.check(session.lake.find(&Asset::RULES).await)?.is_some() || session.settings.rules.is_none();
        selects.retain(|select| has_rules || select.asset != Asset::RULES);
        drop(self.inputs(session, selects).await?);
        let wanted = match if has_rules { Some(mongo_sync::wanted(session, sync, "").await) } else { None } {
            Some(Err(error)) if error.kind == Kind::LateInput && error.message.contains(&Asset::RULES.to_string()) => {
                None
            }
            wanted => wanted,
        };
        let Some(wanted) = wanted else {
            self.add(Level::Note, format!("no rules are stored for {} yet; after dealer-rules, validate again to compare the planned keys with the live ones", session.day));
            return None;
        };
        let wanted = self.check(wanted)?;
        let planner = self.check(Planner::new(session, mongo?, Allow::default(), false).await)?;
        let prepared = self.check(planner.prepare(&wanted, planner.deadline()).await)?;
        let tally = prepared.plan.tally();
        let (planned, live) = (tally.wanted(), tally.wanted() - tally.inserted);
        let overlap = format!(
            "{}: {} of {} planned keys are live ({}), and {} would be retired",
            sync.collection,
            words::number(live),
            words::number(planned),
            words::percent(live as f64, planned as f64),
            words::count(tally.retired, "document")
        );
        match tally.retired > live {
            true => self.add(
                Level::Warning,
                format!("{overlap}; check dealer_id_field, base_model_id_fields and model_key_separator"),
            ),
            false => self.add(if live == 0 { Level::Note } else { Level::Ok }, overlap),
        }
        for refusal in prepared.refusals {
            self.add(Level::Warning, format!("a sync to {} would be refused: {}", sync.collection, refusal.message));
        }
        Some(())
    }
}

fn outcome(findings: &[Finding], settings: Option<(&Settings, crate::model::Day)>) -> Result<Outcome> {
    let mut page = Page::default();
    if let Some((settings, day)) = settings {
        page.heading("Effective settings").line(serde_saphyr::to_string(settings).map_err(Error::fault)?.trim_end());
        page.heading(format!("validate  {}  {day}", settings.name())).gap();
    }
    for Finding { level, area, message } in findings {
        let (tone, word) = match level {
            Level::Error => (Tone::Bad, "error  "),
            Level::Warning => (Tone::Warn, "warning"),
            Level::Note => (Tone::Quiet, "note   "),
            Level::Ok => (Tone::Good, "ok     "),
        };
        page.status(tone, word, format!("{area}: {message}"));
    }
    let at = |level| {
        findings.iter().filter(move |finding| finding.level == level).map(|finding| &finding.message).collect_vec()
    };
    let (errors, (settings, day)) = (at(Level::Error).len(), settings.unzip());
    let json = json!({"market": settings.map(Settings::name), "partition": day, "warnings": at(Level::Warning), "valid": errors == 0, "findings": findings, "settings": settings});
    Ok(Outcome::new(json, page)
        .failing((errors > 0).then(|| Error::invalid(format!("found {}", words::count(errors, "problem"))))))
}
