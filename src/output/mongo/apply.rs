//! Carries out a plan.
//!
//! Every batch knows how many documents it must affect. Any other number means that the collection has changed under
//! the plan: a dealer set a lock, an insert lost a race, or a resent batch had landed already. Nothing is inferred
//! from an error code. The batch's dealers are read and planned again, until every count is right.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::time::Duration;

use futures::{StreamExt, TryStreamExt, stream};
use indicatif::ProgressBar;
use itertools::Itertools;
use mongodb::bson::raw::{CStr, RawArrayBuf, RawDocumentBuf, cstr};
use mongodb::bson::rawdoc;
use serde::Deserialize;
use tracing::{Instrument, info_span};

use super::lease::Lease;
use super::writes::{self, Write};
use super::{Collection, DUPLICATE_KEY, WRITE_CONCERN_TIMEOUT, request, retrying, server_error, unacknowledged};
use crate::compute::sync_plan::{Action, DealerPlan, Plan};
use crate::error::{Error, Result};

const ROUNDS: u32 = 8;
/// Four writers contend on a two-core server and take 40% longer, and the app needs its share of a larger one.
const CONCURRENT_BATCHES: usize = 2;
const BATCH_DOCUMENTS: usize = 10_000;
const BATCH_BYTES: usize = 2 * 1024 * 1024;

/// A write command's name, and the name of its list. The driver's own bulk write needs MongoDB 8.
type Command = (&'static CStr, &'static CStr);
const INSERT: Command = (cstr!("insert"), cstr!("documents"));
const UPDATE: Command = (cstr!("update"), cstr!("updates"));
const DELETE: Command = (cstr!("delete"), cstr!("deletes"));

/// Positions in the plan.
type Dealers = BTreeSet<usize>;

/// A raw command is `Ok` even when its writes failed.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Reply {
    n: usize,
    #[serde(default)]
    write_errors: Vec<Failure>,
    write_concern_error: Option<Failure>,
}

#[derive(Deserialize)]
struct Failure {
    code: i32,
    #[serde(default)]
    errmsg: String,
}

struct Writer<'a> {
    collection: &'a Collection,
    index: String,
    lease: &'a Lease,
    progress: &'a ProgressBar,
    /// The latest round's last duplicate-key error.
    rejection: RefCell<Option<String>>,
}

impl Collection {
    /// Makes the collection what `plan` wants, for as long as `lease` holds. `index` is made first if it is `None`.
    pub(super) async fn apply(
        &self,
        plan: &mut Plan,
        index: Option<String>,
        lease: &Lease,
        progress: &ProgressBar,
    ) -> Result<()> {
        progress.set_message(format!("writing {self}"));
        let work = async {
            let index = match index {
                Some(name) => name,
                None => self.create_index().await?,
            };
            Writer { collection: self, index, lease, progress, rejection: RefCell::default() }.converge(plan).await?;
            lease.renew().await
        };
        let outcome = tokio::select! {
            outcome = work => outcome,
            lost = lease.keep() => Err(lost),
        };
        outcome.map_err(|error| error.at(self))
    }
}

impl Writer<'_> {
    async fn converge(&self, plan: &mut Plan) -> Result<()> {
        let mut to_upsert: Dealers = (0..plan.dealers.len()).collect();
        let mut to_retire = to_upsert.clone();
        for round in 0..ROUNDS {
            self.rejection.take();
            let mut stale = self.upsert(plan, &to_upsert).instrument(info_span!("upsert")).await?;
            // Nothing is retired until every upsert of every dealer has been acknowledged.
            if stale.is_empty() {
                stale = self.retire(plan, &std::mem::take(&mut to_retire)).instrument(info_span!("retire")).await?;
            }
            if stale.is_empty() {
                return Ok(());
            }
            tracing::info!(dealers = stale.len(), "documents changed under the plan; planning their dealers again");
            tokio::time::sleep(Duration::from_millis(20) * round).await;
            self.plan_again(plan, &stale).await?;
            // Without this, a run that had lost the lease unawares could take a newer run's documents for its own.
            self.lease.renew().await?;
            to_retire.extend(&stale);
            to_upsert = stale;
        }
        Err(match self.rejection.take() {
            Some(rejection) => Error::fault(format!(
                "another unique index rejects a wanted document, so nothing was retired; drop or widen it: {rejection}"
            )),
            None => Error::transient("its documents kept changing under the sync; run again"),
        })
    }

    async fn plan_again(&self, plan: &mut Plan, stale: &Dealers) -> Result<()> {
        let mut dealers = plan
            .dealers
            .iter_mut()
            .enumerate()
            .filter(|(position, _)| stale.contains(position))
            .map(|(_, dealer)| dealer)
            .collect_vec();
        dealers.iter_mut().for_each(|dealer| dealer.reset(true));
        self.collection.observe(dealers, &plan.wanted.shape, self.progress).await?;
        match plan.dealers.iter().flat_map(|dealer| &dealer.other_owners).next() {
            Some(owner) => Err(Error::transient(format!(
                "{owner} took over a wanted document during the sync; run again to see which"
            ))),
            None => Ok(()),
        }
    }

    async fn upsert(&self, plan: &Plan, dealers: &Dealers) -> Result<Dealers> {
        let mut stale = self.send(INSERT, plan, dealers, |dealer| writes::inserts(dealer, &plan.wanted)).await?;
        stale.extend(
            self.send(UPDATE, plan, dealers, |dealer| writes::updates(dealer, &plan.wanted.shape, &self.index)).await?,
        );
        // Mixed batch ids may mean a run that stopped half-way, whose last write could slip in under our restamp.
        let unsettled = |dealer: &DealerPlan| {
            dealer.batch_ids().nth(1).is_some() && dealer.needing(Action::Restamp).next().is_some()
        };
        stale.extend(dealers.iter().filter(|&&position| unsettled(&plan.dealers[position])));
        Ok(stale)
    }

    /// Marks, proves the lease, then deletes by the mark. However late the deletes arrive, a newer run has seen the
    /// marks, and has replaced those on documents that it wants.
    async fn retire(&self, plan: &Plan, dealers: &Dealers) -> Result<Dealers> {
        let shape = &plan.wanted.shape;
        let mut stale = self.send(UPDATE, plan, dealers, |dealer| writes::marks(dealer, shape)).await?;
        self.lease.renew().await?;
        stale.extend(self.send(DELETE, plan, dealers, |dealer| writes::deletes(dealer, shape)).await?);
        Ok(stale)
    }

    /// Returns the dealers of every batch whose count was wrong.
    async fn send<'p, W>(
        &self,
        command: Command,
        plan: &'p Plan,
        dealers: &Dealers,
        writes: impl Fn(&'p DealerPlan) -> W,
    ) -> Result<Dealers>
    where
        W: IntoIterator<Item = Write>,
    {
        let writes = dealers
            .iter()
            .flat_map(|&position| writes(&plan.dealers[position]).into_iter().map(move |write| (position, write)));
        let batches = writes.batching(|writes| {
            let (mut list, mut dealers, mut expected) = (RawArrayBuf::new(), Dealers::new(), 0);
            while expected < BATCH_DOCUMENTS
                && list.as_bytes().len() < BATCH_BYTES
                && let Some((dealer, write)) = writes.next()
            {
                list.push(write.body);
                dealers.insert(dealer);
                expected += write.expected;
            }
            (expected > 0).then_some((list, dealers, expected))
        });
        let send = async |(list, dealers, expected): (RawArrayBuf, Dealers, usize)| {
            let mut body = RawDocumentBuf::new();
            body.append(command.0, self.collection.documents.name());
            body.append(command.1, list);
            body.append(cstr!("ordered"), false);
            body.append(
                cstr!("writeConcern"),
                rawdoc! {"w": "majority", "wtimeout": WRITE_CONCERN_TIMEOUT.as_millis() as i64},
            );
            let affected = retrying(|| self.send_once(body.clone())).await?;
            self.progress.inc(expected as u64);
            Ok::<_, Error>(if affected == expected { Dealers::new() } else { dealers })
        };
        stream::iter(batches).map(send).buffer_unordered(CONCURRENT_BATCHES).try_concat().await
    }

    /// How many documents the command affected.
    async fn send_once(&self, command: RawDocumentBuf) -> Result<usize> {
        self.lease.check()?;
        let reply: Reply = mongodb::bson::deserialize_from_document(
            request(self.collection.database.run_raw_command(command)).await?,
        )?;
        if let Some(failure) = reply.write_concern_error {
            return Err(unacknowledged(&failure.errmsg));
        }
        for Failure { code, errmsg } in reply.write_errors {
            if code != DUPLICATE_KEY {
                return Err(server_error(code, &errmsg));
            }
            self.rejection.replace(Some(errmsg));
        }
        Ok(reply.n)
    }
}
