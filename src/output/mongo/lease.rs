//! One writer at a time for each market and collection, judged by the server's clock.
//!
//! A run plans without the lease, then takes it only if its `generation` has not moved, so a refusal writes nothing.
//! A lease that has lapsed can never be renewed: whoever saw it lapse may already be planning.

use std::cell::Cell;
use std::time::Duration;

use mongodb::bson::{Document, doc};
use serde::Deserialize;
use tokio::time::{Instant, sleep, timeout_at};

use super::{DUPLICATE_KEY, Mongo, code_of, request, retrying};
use crate::error::{Error, Result};
use crate::model::Day;
use crate::model::settings::{Settings, SyncSettings};

const POLL_INTERVAL: Duration = Duration::from_millis(200);
const RELEASE_TIMEOUT: Duration = Duration::from_secs(1);
const RENEWALS_PER_TERM: u32 = 5;

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct LeaseState {
    pub generation: i64,
    pub held: bool,
    holder: Option<String>,
    expires_at: Option<mongodb::bson::DateTime>,
    /// The partition of the last run that began to write.
    pub partition: Option<Day>,
}

/// The lease of one sync, held or not.
#[derive(Clone)]
pub struct Leases {
    documents: mongodb::Collection<Document>,
    id: String,
    term: Duration,
}

impl Mongo {
    pub fn leases(&self, settings: &Settings, sync: &SyncSettings) -> Leases {
        Leases {
            documents: self.database.collection(SyncSettings::LEASE_COLLECTION),
            id: format!("{}/{}", settings.name(), sync.collection),
            term: Duration::from_secs(settings.mongo.lease_seconds.into()),
        }
    }
}

impl Leases {
    pub async fn state(&self) -> Result<LeaseState> {
        let states = self.documents.clone_with_type::<LeaseState>();
        let fields = doc! {"generation": 1, "holder": 1, "expires_at": 1, "partition": 1, "held": unexpired()};
        Ok(retrying(|| request(states.find_one(doc! {"_id": &self.id}).projection(fields.clone())))
            .await?
            .unwrap_or_default())
    }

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
    pub async fn acquire(&self, seen: &LeaseState, holder: &str, partition: Day) -> Result<Option<Lease>> {
        // Made first, so that a run that is stopped while it waits for the answer still lets go.
        let lease = Lease {
            leases: self.clone(),
            holder: holder.to_owned(),
            valid_until: Cell::new(Instant::now() + self.term),
        };
        let filter = doc! {"_id": &self.id, "$or": [{"generation": seen.generation, "expires_at": seen.expires_at}, {"generation": null}, {"holder": holder}]};
        let fields = doc! {"generation": seen.generation + 1, "holder": holder, "partition": partition.to_string(), "expires_at": self.expiry()};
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
        Ok(retrying(|| request(take())).await?.then_some(lease))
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
}

impl Lease {
    /// Costs nothing, and stops a run that wakes from a stall before it sends another write.
    pub fn check(&self) -> Result<()> {
        if Instant::now() < self.valid_until.get() { Ok(()) } else { Err(self.lost()) }
    }

    /// Success proves that the lease has been held without a break until now.
    pub async fn renew(&self) -> Result<()> {
        let Leases { documents, id, term } = &self.leases;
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
        Error::transient(format!("the lease {} lapsed, and another run may have taken over; run again", self.leases.id))
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        let (documents, filter) =
            (self.leases.documents.clone(), doc! {"_id": &self.leases.id, "holder": &self.holder});
        let (done, wait) = std::sync::mpsc::channel();
        tokio::spawn(async move {
            done.send(
                documents
                    .find_one_and_update(filter, doc! {"$set": {"holder": null, "expires_at": null}})
                    .await
                    .is_ok(),
            )
        });
        if wait.recv_timeout(RELEASE_TIMEOUT) != Ok(true) {
            tracing::warn!("cannot release the lease {}; it will lapse", self.leases.id);
        }
    }
}
