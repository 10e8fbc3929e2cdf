//! `mongo-sync`: plan every sync and decide every guard, and only then write any.

pub mod journal;
mod options;
mod report;

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::Path;

use futures::future::join_all;
use itertools::Itertools;

pub use options::{Allow, Options};
pub use report::Report;

use super::Session;
use super::dealer_rules::OptionRules;
use crate::compute::audit::{Audit, Judge};
use crate::compute::coverage::history;
use crate::compute::dealer_rules::{Attribute, Stored};
use crate::compute::sync_plan::{Guard, Shape, Situation, Wanted};
use crate::error::{Context, Error, Result};
use crate::model::settings::{Step, SyncSettings};
use crate::model::{Asset, Inputs, Outcome, Writes, deadline};
use crate::output::html::LastSync;
use crate::output::mongo::{Claim, Ending, Mongo, Prepared};
use crate::output::prose;
use report::SyncReport;

/// What each of the chosen syncs would write.
pub struct Plan {
    pub syncs: Vec<Prepared>,
    guards: Guards,
    batch_id: String,
    from_stored_rules: bool,
}

/// Step 3 of the lease protocol: the guards and the audit, with what they need to know of the lake.
struct Guards {
    options: Options,
    /// What the lease knows is filled in for each plan.
    situation: Situation,
}

/// Compares the day's rules with each collection. They are the stored ones, unless a dry run hands over its own.
pub async fn plan(session: &Session, options: &Options, inferred: Option<OptionRules>) -> Result<Plan> {
    let settings = &session.settings;
    let syncs = settings.components.syncs(options.name.as_deref())?;
    syncs.iter().try_for_each(|sync| Step::MongoSync.check_started(sync.start_date, session.day))?;
    let (batch_id, from_stored_rules) = (uuid::Uuid::new_v4().to_string(), inferred.is_none());

    let (mongo, inputs, guards, _) = tokio::join!(
        Mongo::connect(settings, &session.warnings),
        inputs(session, &syncs, from_stored_rules),
        Guards::new(session, options, from_stored_rules),
        deadline::head_start(read_ahead(session, options.mode.dry_run)),
    );
    let (mongo, wanted) = match (mongo, inputs.and_then(|it| wanted_from(session, &syncs, it, inferred, &batch_id))) {
        (Ok(mongo), Ok(wanted)) => (mongo, wanted),
        (mongo, wanted) => return Err(every_problem(mongo, wanted.err(), &syncs).await),
    };
    let guards = guards?;
    let mut prepared = Vec::new();
    for wanted in wanted {
        let turn = mongo.turn(settings, wanted, options.mode.dry_run, &session.progress, &session.warnings);
        let sync = turn.prepare().await?;
        session.warn(prose::audit::warnings(&guards.audit(&sync)));
        prepared.push(sync);
    }
    if let Some(path) = &options.changes {
        write_changes(path, &prepared).or_invalid(format!("--changes: cannot write {}", path.display()))?;
    }
    Ok(Plan { syncs: prepared, guards, batch_id, from_stored_rules })
}

/// [`plan`] for a run of the step. A real run that ends here, refused or failed, says so in the journal.
pub async fn plan_and_note(session: &Session, options: &Options, inferred: Option<OptionRules>) -> Result<Plan> {
    let planned = plan(session, options, inferred).await;
    match &planned {
        _ if options.mode.dry_run => {}
        Ok(plan) if super::Plan::is_refused(plan) => plan.note_refusals(session, 0).await,
        Ok(_) => {}
        Err(error) => {
            for sync in session.settings.components.syncs(options.name.as_deref()).unwrap_or_default() {
                journal::note_unplanned(session, sync, error).await;
            }
        }
    }
    planned
}

/// The documents that each of `syncs` should have. This needs no server.
pub async fn wanted(session: &Session, syncs: &[&SyncSettings], batch_id: &str) -> Result<Vec<Wanted>> {
    wanted_from(session, syncs, inputs(session, syncs, true).await?, None, batch_id)
}

/// Starts fetching what each sync needs. The rules come with the first, since they are the same for all.
async fn inputs(session: &Session, syncs: &[&SyncSettings], with_rules: bool) -> Result<Vec<Inputs>> {
    let read = |(index, sync): (usize, &&SyncSettings)| {
        let rules = (with_rules && index == 0).then(Stored::select);
        session.lake.read(Wanted::selects(sync).into_iter().chain(rules).collect(), session.day)
    };
    join_all(syncs.iter().enumerate().map(read)).await.into_iter().collect()
}

/// Looks up the tables that a sync leaves its notes in.
async fn read_ahead(session: &Session, dry_run: bool) {
    let tables = [(Asset::JOURNAL, session.settings.journal), (Asset::HISTORY, session.settings.history)];
    let written = tables.iter().filter(|&&(_, is_on)| is_on && !dry_run);
    join_all(written.map(async |(asset, _)| session.lake.read_ahead(asset, &BTreeSet::new()).await)).await;
}

fn wanted_from(
    session: &Session,
    syncs: &[&SyncSettings],
    inputs: Vec<Inputs>,
    mut rules: Option<OptionRules>,
    batch_id: &str,
) -> Result<Vec<Wanted>> {
    let mut wanted = Vec::new();
    for (sync, mut inputs) in syncs.iter().zip(inputs) {
        let OptionRules { rules, names } = match &mut rules {
            Some(rules) => rules,
            None => {
                let names = Default::default();
                let stored = Stored::read(inputs.take(&Asset::RULES)?, &names, Attribute::is_option)?;
                rules.insert(OptionRules { rules: stored, names: names.into() })
            }
        };
        let shape = Shape::new(sync, session.settings.name(), batch_id.to_owned())?;
        wanted.push(Wanted::read(sync, shape, (rules, names), inputs, &session.warnings)?);
    }
    Ok(wanted)
}

/// A fault in the lake does not hide one in MongoDB, nor the reverse.
async fn every_problem(mongo: Result<Mongo>, in_lake: Option<Error>, syncs: &[&SyncSettings]) -> Error {
    let mut problems = Vec::new();
    match mongo {
        Err(error) => problems.push(error),
        Ok(mongo) => {
            for sync in syncs {
                problems.extend(mongo.collection(sync).index().await.err());
            }
        }
    }
    Error::all(problems.into_iter().chain(in_lake)).err().unwrap_or_else(|| Error::fault("no sync was planned"))
}

/// The file is the user's own, so it is no write in the sense of [`Writes`].
fn write_changes(path: &Path, syncs: &[Prepared]) -> std::io::Result<()> {
    let mut file = BufWriter::new(File::create(path)?);
    for change in syncs.iter().flat_map(|sync| sync.plan.changes()) {
        serde_json::to_writer(&mut file, &change)?;
        file.write_all(b"\n")?;
    }
    file.flush()
}

impl Guards {
    async fn new(session: &Session, options: &Options, from_stored_rules: bool) -> Result<Self> {
        let table = session.lake.find(&Asset::RULES).await?.filter(|_| from_stored_rules);
        let situation = Situation {
            partition: session.day,
            deployment: session.settings.deployment,
            limits: session.settings.audit,
            newest_in_rules_table: session.lake.trusted_days(&Asset::RULES).await?.pop_last(),
            rules_by_branch: table.is_some_and(|table| !session.lake.trusts(&table, session.day)),
            last_synced: None,
            synced_by_prod: false,
        };
        Ok(Self { options: options.clone(), situation })
    }

    fn refusing(&self, Prepared { plan, seen, .. }: &Prepared) -> Vec<Guard> {
        let situation =
            Situation { last_synced: seen.partition, synced_by_prod: seen.synced_by_prod, ..self.situation };
        Guard::all(plan, &situation, self.options.allow.into())
    }

    /// The baseline is whatever the last run to take the lease noted in it.
    fn audit(&self, Prepared { plan, seen, .. }: &Prepared) -> Audit {
        let (profile, Situation { partition, limits, .. }) = (plan.wanted.profile.clone(), self.situation);
        let last = seen.partition.zip(seen.profile()).filter(|(_, last)| last.basis == profile.basis);
        let judge = last.map(|(day, last)| Judge::new(limits, day, last));
        let moves = judge.as_ref().map(|judge| judge.moves(partition, &profile)).unwrap_or_default();
        Audit::new(profile, judge.map(|judge| judge.baseline()), moves, self.options.mode.allow_unusual_inputs)
    }

    fn accept(&self, sync: &Prepared) -> bool {
        self.refusing(sync).is_empty() && !self.audit(sync).refused
    }
}

impl Plan {
    /// One refusal stops every sync but the first `applied`.
    async fn note_refusals(&self, session: &Session, applied: usize) {
        let reason = self.outcome(applied).failure;
        for sync in &self.syncs[applied..] {
            journal::note_refused(session, &sync.plan, reason.as_ref()).await;
        }
    }

    /// The report, of which the first `applied` syncs have been carried out.
    fn outcome(&self, applied: usize) -> Outcome<Report> {
        let report = |(index, sync): (usize, &Prepared)| {
            SyncReport::new(&sync.plan, &self.guards.refusing(sync), self.guards.audit(sync), index < applied)
        };
        let syncs = self.syncs.iter().enumerate().map(report).collect_vec();
        let report = Report::new(self.guards.options.mode.dry_run, self.from_stored_rules, &self.batch_id, syncs);
        Outcome { failure: report.failure(), report }
    }
}

impl super::Plan for Plan {
    type Report = Report;

    fn is_refused(&self) -> bool {
        !self.syncs.iter().all(|sync| self.guards.accept(sync))
    }

    fn preview(self) -> Outcome<Report> {
        self.outcome(0)
    }

    async fn apply(mut self, session: &Session, writes: &Writes) -> Result<Outcome<Report>> {
        let mut synced = Vec::new();
        for index in 0..self.syncs.len() {
            let sync = &mut self.syncs[index];
            let profile = sync.plan.wanted.profile.stored();
            let claim = Claim { holder: self.batch_id.clone(), partition: session.day, profile };
            let ending = sync.apply(&claim, |again| self.guards.accept(again), writes).await;
            let plan = &sync.plan;
            match ending {
                Ok(Ending::Applied) => synced.push(plan.wanted.settings.collection.clone()),
                Ok(Ending::Overtaken) => {
                    self.note_refusals(session, synced.len()).await;
                    break;
                }
                Err(error) => {
                    journal::note_applied(session, plan, Some(&error)).await;
                    let place = (!synced.is_empty()).then(|| format!("after syncing {}", synced.join(", ")));
                    return Err(place.into_iter().fold(error, Error::at));
                }
            }
            // At once, since the next sync may fail.
            let overview = plan.overview();
            session.metrics().sync(&overview);
            let note = LastSync::of(&overview, session.day, &self.batch_id);
            tokio::join!(biased; journal::note_applied(session, plan, None), note_in_history(session, note, writes));
        }
        Ok(self.outcome(synced.len()))
    }
}

/// Lets `report` show the last sync without being given the MongoDB URI. The sync itself has succeeded either way.
async fn note_in_history(session: &Session, note: LastSync, writes: &Writes) {
    let write = async {
        let target = session.lake.target(&Asset::HISTORY, history::schema()?).await?;
        target.set_property(&LastSync::property(&note.name), &serde_json::to_string(&note)?, writes).await
    };
    if session.settings.history
        && let Err(error) = write.await
    {
        session.warnings.add(format!("the sync is done, but `report` will not show it: {error}"));
    }
}
