//! `forecourt mongo-sync`: plan every sync, decide every guard, and only then write.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use itertools::Itertools;
use serde_json::json;
use tokio::time::Instant;

use super::outcome::{merged, title};
use super::{Outcome, Session};
use crate::compute::coverage::history;
use crate::compute::sync_plan::{Allowances, Overview, Plan, Refusal, Shape, Situation, Tally, Wanted};
use crate::error::{Context, Error, Result};
use crate::model::settings::{Step, SyncSettings};
use crate::model::{Asset, Day};
use crate::output::mongo::{Collection, LeaseState, Leases, Mongo};
use crate::output::report::LastSync;
use crate::output::terminal;

#[derive(clap::Args, Clone, Default)]
pub struct Args {
    /// Run only the sync component with this name
    #[arg(long)]
    pub name: Option<String>,
    /// Write nothing to MongoDB, and show what would change
    #[arg(long)]
    pub dry_run: bool,
    /// Write every planned insert, update and retirement to this file, as JSON Lines
    #[arg(long, value_name = "FILE")]
    pub changes: Option<PathBuf>,
    #[command(flatten)]
    pub allow: Allow,
}

#[derive(clap::Args, Clone, Copy, Default)]
pub struct Allow {
    /// Go ahead though most documents would be retired
    #[arg(long)]
    pub allow_mass_retire: bool,
    /// Go ahead though most documents hold their verdict in another field, or as other values
    #[arg(long)]
    pub allow_new_shape: bool,
    /// Go ahead though a newer partition exists or has been synced: this rolls back
    #[arg(long)]
    pub allow_older: bool,
}

/// One sync's plan, and the state of the world that it holds for.
pub struct Prepared<'a> {
    pub plan: Plan<'a>,
    pub refusals: Vec<Refusal>,
    index: Option<String>,
    collection: Collection,
    leases: Leases,
    seen: LeaseState,
}

pub struct Planner<'a> {
    session: &'a Session,
    mongo: &'a Mongo,
    allow: Allowances,
    newest_in_rules_table: Option<Day>,
    /// A dry run takes no lease, so it waits for none.
    waits: bool,
}

pub async fn run(session: &Session, args: &Args) -> Result<Outcome> {
    let syncs = session.settings.syncs(args.name.as_deref())?;
    syncs.iter().try_for_each(|sync| Step::MongoSync.check_started(sync.start_date, session.day))?;
    let mongo = Mongo::connect(&session.settings).await?;
    let batch_id = uuid::Uuid::new_v4().to_string();
    let mut wanted = Vec::new();
    for sync in syncs {
        wanted.push(self::wanted(session, sync, &batch_id).await?);
    }

    let planner = Planner::new(session, &mongo, args.allow, !args.dry_run).await?;
    let mut prepared = Vec::new();
    for wanted in &wanted {
        prepared.push(planner.prepare(wanted, planner.deadline()).await?);
    }
    if let Some(path) = &args.changes {
        write_changes(path, &prepared).or_invalid(format!("--changes: cannot write {}", path.display()))?;
    }
    let (mut overviews, mut go_on) =
        (Vec::new(), !args.dry_run && prepared.iter().all(|sync| sync.refusals.is_empty()));
    for mut sync in prepared {
        if go_on {
            go_on = match (planner.apply(&mut sync).await, overviews.last()) {
                (applied @ Ok(true), _) | (applied, None) => applied?,
                // Exit 4 promises that nothing was written. The retry will refuse before it writes.
                (stopped, Some((Overview { collection, .. }, _))) => {
                    let error = stopped.err().unwrap_or(Error::transient(
                        "another run got in first, and a guard refuses the new plan; run again",
                    ));
                    return Err(error.at(format!("after syncing {collection}")));
                }
            };
        }
        let overview = sync.plan.overview(sync.refusals);
        if go_on {
            session.metrics().sync(&overview);
            note_in_history(session, &overview, &batch_id).await;
        }
        overviews.push((overview, go_on));
    }
    outcome(session, args, &batch_id, &overviews)
}

pub async fn wanted(session: &Session, sync: &SyncSettings, batch_id: &str) -> Result<Wanted> {
    let inputs = session.lake.read(Wanted::selects(sync), session.day).await?;
    Wanted::read(sync, Shape::new(sync, session.settings.name(), batch_id.to_owned())?, inputs, &session.warnings)
}

impl<'a> Planner<'a> {
    pub async fn new(session: &'a Session, mongo: &'a Mongo, allow: Allow, waits: bool) -> Result<Self> {
        let allow = Allowances {
            mass_retire: allow.allow_mass_retire,
            new_shape: allow.allow_new_shape,
            older: allow.allow_older,
        };
        Ok(Self {
            session,
            mongo,
            allow,
            waits,
            newest_in_rules_table: session.lake.days(&Asset::RULES).await?.pop_last(),
        })
    }

    pub fn deadline(&self) -> Instant {
        Instant::now() + Duration::from_secs(self.session.settings.mongo.lease_wait_seconds.into())
    }

    /// Plans at a time when nobody else was writing.
    pub async fn prepare<'w>(&self, wanted: &'w Wanted, deadline: Instant) -> Result<Prepared<'w>> {
        let Session { settings, progress, warnings, day, .. } = self.session;
        let (collection, leases) =
            (self.mongo.collection(&wanted.settings), self.mongo.leases(settings, &wanted.settings));
        loop {
            progress.set_message("waiting for the lease");
            let seen = if self.waits { leases.wait_until_free(deadline).await? } else { leases.state().await? };
            let index = collection.index().await?;
            let plan = collection.plan(wanted, progress).await?;
            if seen.held || leases.state().await?.generation != seen.generation {
                if self.waits {
                    continue;
                }
                warnings.add(format!("another run is writing to {collection}, so this plan may be out of date"));
            }
            let situation = Situation {
                partition: *day,
                newest_in_rules_table: self.newest_in_rules_table,
                last_synced: seen.partition,
            };
            return Ok(Prepared {
                refusals: plan.refusals(situation, self.allow),
                plan,
                index,
                collection,
                leases,
                seen,
            });
        }
    }

    /// Returns false if another run got in first, and a guard refuses the new plan.
    async fn apply(&self, sync: &mut Prepared<'_>) -> Result<bool> {
        let (wanted, deadline) = (sync.plan.wanted, self.deadline());
        while sync.refusals.is_empty() {
            if let Some(lease) = sync.leases.acquire(&sync.seen, &wanted.shape.batch_id, self.session.day).await? {
                return sync
                    .collection
                    .apply(&mut sync.plan, sync.index.clone(), &lease, &self.session.progress)
                    .await
                    .map(|()| true);
            }
            *sync = self.prepare(wanted, deadline).await?;
        }
        Ok(false)
    }
}

fn write_changes(path: &Path, syncs: &[Prepared]) -> std::io::Result<()> {
    let mut file = BufWriter::new(File::create(path)?);
    for change in syncs.iter().flat_map(|sync| sync.plan.changes()) {
        serde_json::to_writer(&mut file, &change)?;
        file.write_all(b"\n")?;
    }
    file.flush()
}

/// Lets `report` show the last sync without being given the MongoDB URI. The sync itself has succeeded either way.
async fn note_in_history(session: &Session, Overview { name, collection, tally, .. }: &Overview, batch_id: &str) {
    let (name, collection, sync_batch_id) = (name.clone(), collection.clone(), batch_id.to_owned());
    let note = LastSync {
        name,
        collection,
        partition: session.day,
        finished_at: chrono::Utc::now(),
        sync_batch_id,
        tally: *tally,
    };
    let write = async {
        let target = session.lake.target(&Asset::HISTORY, history::schema()?).await?;
        target.set_property(&LastSync::property(&note.name), &serde_json::to_string(&note)?).await
    };
    if session.settings.history
        && let Err(error) = write.await
    {
        session.warnings.add(format!("the sync is done, but `report` will not show it: {error}"));
    }
}

/// Each overview comes with whether it was applied.
fn outcome(session: &Session, args: &Args, batch_id: &str, syncs: &[(Overview, bool)]) -> Result<Outcome> {
    let overviews = syncs.iter().map(|(overview, _)| overview).collect_vec();
    let total: Tally = overviews.iter().map(|sync| sync.tally).sum();
    let refusals = overviews.iter().flat_map(|sync| {
        sync.refusals
            .iter()
            .map(|refusal| Error::refused(format!("refused to sync {}: {}", sync.collection, refusal.message)))
    });
    let result = merged([
        json!({"dry_run": args.dry_run, "sync_batch_id": batch_id}),
        json!(total),
        json!({"syncs": overviews}),
    ]);
    let outcome = Outcome::of(session, &title(Step::MongoSync, args.dry_run), result, |page| {
        syncs.iter().for_each(|(overview, applied)| terminal::sync::overview(page, overview, *applied));
        if args.dry_run {
            page.gap().line(
                "This is planned from the stored rules. To preview other thresholds, use `dealer-rules --dry-run`.",
            );
        }
        page.facts(&[("sync_batch_id", syncs.iter().any(|(_, applied)| *applied).then(|| batch_id.to_owned()))]);
    })?;
    Ok(outcome.summarised(terminal::sync::tally(&total)).failing(Error::all(refusals).err()))
}
