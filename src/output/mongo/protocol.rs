//! How runs take turns at a collection.
//!
//! 1. Wait until the lease is free, and note its `generation`.
//! 2. Plan, without the lease. If the generation has moved by the end, start again.
//! 3. Let the guards decide. A refusal has written nothing, not even a lease.
//! 4. Take the lease, on condition that the generation is still the same. If it is not, start again.
//! 5. Write, renewing the lease all the while.

use std::sync::Arc;
use std::time::Duration;

use indicatif::ProgressBar;
use tokio::time::Instant;

use super::lease::{Claim, LeaseState, Leases};
use super::{Collection, Mongo};
use crate::compute::sync_plan::{Plan, Wanted};
use crate::error::Result;
use crate::model::settings::Settings;
use crate::model::{Warnings, Writes, words};

/// A plan, and the state of the collection that it holds for.
pub struct Prepared {
    pub plan: Plan,
    pub seen: LeaseState,
    /// The name of the unique index. The first sync makes it.
    pub index: Option<String>,
    turn: Turn,
}

/// Whether a run's plan was carried out.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Ending {
    Applied,
    /// Another run got in first, and the plan that was made afterwards was not acceptable.
    Overtaken,
}

/// One run's way to one collection.
#[derive(Clone)]
pub struct Turn {
    collection: Collection,
    leases: Leases,
    wanted: Arc<Wanted>,
    /// A dry run takes no lease, so it waits for none.
    longest_wait: Option<Duration>,
    progress: ProgressBar,
    warnings: Warnings,
}

impl Mongo {
    /// A turn at publishing `wanted`.
    pub fn turn(
        &self,
        settings: &Settings,
        wanted: Wanted,
        dry_run: bool,
        progress: &ProgressBar,
        warnings: &Warnings,
    ) -> Turn {
        Turn {
            collection: self.collection(&wanted.settings),
            leases: self.leases(settings, &wanted.settings),
            wanted: Arc::new(wanted),
            longest_wait: (!dry_run).then(|| Duration::from_secs(settings.mongo.lease_wait_seconds.into())),
            progress: progress.clone(),
            warnings: warnings.clone(),
        }
    }
}

impl Turn {
    /// Steps 1 and 2.
    pub async fn prepare(&self) -> Result<Prepared> {
        self.prepare_by(self.deadline()).await
    }

    fn deadline(&self) -> Option<Instant> {
        self.longest_wait.map(|wait| Instant::now() + wait)
    }

    async fn prepare_by(&self, deadline: Option<Instant>) -> Result<Prepared> {
        let Self { collection, leases, .. } = self;
        loop {
            self.progress.set_message("waiting for the lease");
            let seen = match deadline {
                Some(deadline) => leases.wait_until_free(deadline).await?,
                None => leases.state().await?,
            };
            let index = collection.index().await?;
            let plan = collection.plan(self.wanted.clone(), seen.may_have_stragglers(), &self.progress).await?;
            let was_disturbed = seen.held || leases.state().await?.generation != seen.generation;
            if was_disturbed && deadline.is_some() {
                continue;
            }
            if was_disturbed {
                self.warnings.add(format!("another run is writing to {collection}, so this plan may be out of date"));
            }
            self.warn_of_unusual_locks(&plan);
            return Ok(Prepared { plan, seen, index, turn: self.clone() });
        }
    }

    fn warn_of_unusual_locks(&self, plan: &Plan) {
        let documents = plan.total(|dealer| dealer.unusual_locks);
        if documents > 0 {
            let dealers = plan.dealers.iter().filter(|dealer| dealer.unusual_locks > 0).map(|dealer| &dealer.id);
            self.warnings.add(format!(
                "{}: isDealerSet is neither true, false nor null on {}, of dealers {}; that is taken for a lock",
                self.collection,
                words::count(documents, "document"),
                words::first_of(5, dealers)
            ));
        }
    }
}

impl Prepared {
    /// The collection that the plan is for.
    pub fn collection(&self) -> &Collection {
        &self.turn.collection
    }

    /// Steps 4 and 5. `is_acceptable` is step 3, for any plan that has to be made again.
    pub async fn apply(
        &mut self,
        claim: &Claim,
        is_acceptable: impl Fn(&Self) -> bool,
        writes: &Writes,
    ) -> Result<Ending> {
        let (turn, deadline) = (self.turn.clone(), self.turn.deadline());
        loop {
            if let Some(lease) = turn.leases.acquire(&self.seen, claim, writes).await? {
                turn.collection.apply(&mut self.plan, self.index.clone(), &lease, &turn.progress).await?;
                lease.finish();
                return Ok(Ending::Applied);
            }
            *self = turn.prepare_by(deadline).await?;
            if !is_acceptable(self) {
                return Ok(Ending::Overtaken);
            }
        }
    }
}
