//! One writer at a time for each market and collection, judged by the server's clock.
//!
//! A lease that has lapsed can never be renewed: whoever saw it lapse may already be planning.

use std::cell::Cell;
use std::time::Duration;

use mongodb::bson::{Document, doc};
use serde::Deserialize;
use tokio::time::{Instant, sleep, timeout_at};

use super::{DUPLICATE_KEY, Mongo, code_of, request, retrying};
use crate::error::{Error, Result};
use crate::model::settings::{Deployment, Settings, SyncSettings};
use crate::model::{Day, StoredProfile, Writes};

const POLL_INTERVAL: Duration = Duration::from_millis(200);
const RELEASE_TIMEOUT: Duration = Duration::from_secs(1);
const RENEWALS_PER_TERM: u32 = 5;

/// A lease document, which is a stored format. It is all defaults before the first sync.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct LeaseState {
    /// Goes up by one each time that the lease is taken.
    pub generation: i64,
    pub held: bool,
    holder: Option<String>,
    expires_at: Option<mongodb::bson::DateTime>,
    /// The last run stopped half-way.
    unfinished: bool,
    /// The partition of the last run that began to write.
    pub partition: Option<Day>,
    /// That run's [`StoredProfile`], as JSON.
    profile: Option<String>,
    /// For any market. Only a branch looks.
    #[serde(skip)]
    pub synced_by_prod: bool,
}

impl LeaseState {
    /// The inputs of the last run that began to write.
    pub fn profile(&self) -> Option<StoredProfile> {
        serde_json::from_str(self.profile.as_deref()?).ok()
    }

    /// Whether a write of the last run could still be on its way. Restamping makes it match nothing when it lands.
    pub(super) fn may_have_stragglers(&self) -> bool {
        self.unfinished || self.holder.is_some()
    }
}

/// What a run records as it takes the lease.
pub struct Claim {
    /// The run's batch id.
    pub holder: String,
    pub partition: Day,
    pub profile: StoredProfile,
}

/// The lease of one sync, held or not.
#[derive(Clone)]
pub struct Leases {
    documents: mongodb::Collection<Document>,
    id: String,
    collection: String,
    deployment: Deployment,
    term: Duration,
}

impl Mongo {
    /// It touches nothing yet.
    pub(super) fn leases(&self, settings: &Settings, sync: &SyncSettings) -> Leases {
        Leases {
            documents: self.database.collection(SyncSettings::LEASE_COLLECTION),
            id: format!("{}/{}", settings.name(), sync.collection),
            collection: sync.collection.clone(),
            deployment: settings.deployment,
            term: Duration::from_secs(settings.mongo.lease_seconds.into()),
        }
    }
}

impl Leases {
    /// The lease as it is now.
    pub async fn state(&self) -> Result<LeaseState> {
        let states = self.documents.clone_with_type::<LeaseState>();
        let fields = doc! {
            "generation": 1, "holder": 1, "expires_at": 1, "unfinished": 1, "partition": 1, "profile": 1,
            "held": unexpired(),
        };
        let find = async |filter: Document| {
            retrying(|| request(states.find_one(filter.clone()).projection(fields.clone()))).await
        };
        let mut state = find(doc! {"_id": &self.id}).await?.unwrap_or_default();
        if self.deployment == Deployment::Branch {
            let by_prod = doc! {"collection": &self.collection, "deployment": Deployment::Prod.to_string()};
            state.synced_by_prod = find(by_prod).await?.is_some();
        }
        Ok(state)
    }

    /// Exit 75 if it is still held at `deadline`.
    pub async fn wait_until_free(&self, deadline: Instant) -> Result<LeaseState> {
        loop {
            match self.state().await? {
                state if !state.held => return Ok(state),
                state if Instant::now() >= deadline => {
                    let holder = state.holder.unwrap_or_default();
                    return Err(Error::transient(format!(
                        "another run (sync_batch_id {holder}) holds the lease {}; let it finish, then run again",
                        self.id
                    )));
                }
                _ => sleep(POLL_INTERVAL).await,
            }
        }
    }

    /// `None` if someone has taken or renewed the lease since it was `seen`.
    pub async fn acquire(&self, seen: &LeaseState, claim: &Claim, writes: &Writes) -> Result<Option<Lease>> {
        let holder = &claim.holder;
        // Made first, so that a run that is stopped while it waits for the answer still lets go.
        let valid_until = Cell::new(Instant::now() + self.term);
        let lease = Lease { leases: self.clone(), holder: holder.clone(), valid_until, finished: false };
        // The last is for a second try, when the answer to the first was lost.
        let unchanged = [
            doc! {"generation": seen.generation, "expires_at": seen.expires_at},
            doc! {"generation": null},
            doc! {"holder": holder},
        ];
        let filter = doc! {"_id": &self.id, "$or": unchanged.to_vec()};
        let fields = doc! {
            "generation": seen.generation + 1,
            "holder": holder,
            "expires_at": self.expiry(),
            "partition": claim.partition.to_string(),
            "profile": {"$literal": serde_json::to_string(&claim.profile)?},
            "collection": {"$literal": &self.collection},
            "deployment": self.deployment.to_string(),
        };
        let take = || async {
            match self
                .documents
                .find_one_and_update(filter.clone(), vec![doc! {"$set": fields.clone()}])
                .upsert(true)
                .await
            {
                Err(error) if code_of(&error) == Some(DUPLICATE_KEY) => Ok(false),
                taken => taken.map(|_| true),
            }
        };
        let taken = retrying(|| request(take())).await?;
        if taken {
            writes.record();
        }
        Ok(taken.then_some(lease))
    }

    fn expiry(&self) -> Document {
        doc! {"$add": ["$$NOW", self.term.as_millis() as i64]}
    }
}

fn unexpired() -> Document {
    doc! {"$gt": ["$expires_at", "$$NOW"]}
}

/// Released when dropped.
pub struct Lease {
    leases: Leases,
    holder: String,
    /// By our clock, and never later than by the server's.
    valid_until: Cell<Instant>,
    finished: bool,
}

impl Lease {
    /// Releases it, and says that every write has been answered.
    pub fn finish(mut self) {
        self.finished = true;
    }

    /// Costs nothing, and stops a run that wakes from a stall before it sends another write.
    pub fn check(&self) -> Result<()> {
        if Instant::now() < self.valid_until.get() { Ok(()) } else { Err(self.lost()) }
    }

    /// Success proves that the lease has been held without a break until now.
    pub async fn renew(&self) -> Result<()> {
        let Leases { documents, id, term, .. } = &self.leases;
        let filter = doc! {"_id": id, "holder": &self.holder, "$expr": unexpired()};
        let asked = Instant::now();
        let renew = || {
            request(
                documents
                    .find_one_and_update(filter.clone(), vec![doc! {"$set": {"expires_at": self.leases.expiry()}}]),
            )
        };
        if retrying(renew).await?.is_none() {
            self.valid_until.set(asked);
            return Err(self.lost());
        }
        self.valid_until.set(self.valid_until.get().max(asked + *term));
        Ok(())
    }

    /// Keeps renewing, and returns only when the lease is lost.
    pub async fn keep(&self) -> Error {
        loop {
            sleep(self.leases.term / RENEWALS_PER_TERM).await;
            let renewed = timeout_at(self.valid_until.get(), self.renew()).await;
            if let Err(lost) = self.check() {
                return lost;
            }
            if let Ok(Err(error)) = renewed {
                tracing::warn!("cannot renew the lease: {error}");
            }
        }
    }

    fn lost(&self) -> Error {
        Error::transient(format!(
            "the lease {} lapsed, since MongoDB was silent or this run stalled, and another run may have taken over; \
             run again",
            self.leases.id
        ))
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        let documents = self.leases.documents.clone();
        let filter = doc! {"_id": &self.leases.id, "holder": &self.holder};
        let release = doc! {"$set": {"holder": null, "expires_at": null, "unfinished": !self.finished}};
        let (done, wait) = std::sync::mpsc::channel();
        tokio::spawn(async move { done.send(documents.find_one_and_update(filter, release).await.is_ok()) });
        if wait.recv_timeout(RELEASE_TIMEOUT) != Ok(true) {
            tracing::warn!("cannot release the lease {}; it will lapse", self.leases.id);
        }
    }
}
