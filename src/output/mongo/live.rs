//! Reads the live documents into a plan. Nothing here writes.

use std::collections::HashSet;
use std::sync::Arc;

use backon::RetryableWithContext;
use foldhash::HashMap;
use futures::future::try_join_all;
use indicatif::ProgressBar;
use itertools::Itertools;
use mongodb::bson::raw::{RawArrayBuf, RawBson, RawDocumentBuf, cstr};
use mongodb::bson::{Document, rawbson, rawdoc};
use serde::Serialize;

use super::{Collection, backoff, request, retrying};
use crate::compute::sync_plan::locks::Locked;
use crate::compute::sync_plan::{DealerPlan, Live, Lock, Plan, Shape, Wanted, id_from_bson, id_to_bson, to_json};
use crate::error::{Error, Result};
use crate::model::{Id, IdType, OPTION_CODE, field};

/// Few, because before the index exists each cursor scans the whole collection.
const CURSORS: usize = 2;

/// One document, for `explain`.
#[derive(Serialize)]
pub struct Found {
    pub collection: String,
    pub exists: bool,
    pub locked: bool,
    pub rule: serde_json::Value,
}

impl Collection {
    /// Compares `wanted` with the live documents. With `must_restamp`, `restamp_unchanged: false` is set aside.
    #[tracing::instrument(skip_all, fields(collection = self.documents.name()))]
    pub(super) async fn plan(&self, wanted: Arc<Wanted>, must_restamp: bool, progress: &ProgressBar) -> Result<Plan> {
        progress.set_message(format!("reading {self}"));
        let restamps = must_restamp || wanted.settings.restamp_unchanged;
        let mut plan = Plan::new(wanted.clone(), restamps);
        let mut unknown = self.dealers(rawdoc! {}).await?;
        unknown.retain(|id| !wanted.dealers.contains_key(id) && !wanted.left_out.contains(id));
        let owner = wanted.shape.owner.as_str();
        let could_be_ours = rawdoc! {(field::OWNER): {"$in": [null, owner]}};

        // `1007` is the likely fate of "01007" too.
        let loosely = |id: &Id| IdType::Integer.id(&id.to_string());
        let ours: HashSet<_> = wanted.dealers.keys().map(|id| (id.id_type() == IdType::Text, loosely(id))).collect();
        let mistyped = unknown.iter().filter(|id| ours.contains(&(id.id_type() != IdType::Text, loosely(id))));
        plan.mistyped_dealers = self.dealers_among(mistyped.collect(), could_be_ours).await?;

        let mut left_beside = vec![None, Some(owner)];
        if wanted.settings.active_dealers_column.is_none() {
            let stamped = rawdoc! {(field::ATTRIBUTE_TYPE): OPTION_CODE, (field::OWNER): owner};
            let departed = self.dealers_among(unknown.iter().collect(), stamped).await?;
            plan.dealers.extend(departed.into_iter().map(|id| DealerPlan::new(wanted.clone(), id, restamps)));
            left_beside.pop();
        }
        self.observe(plan.dealers.iter_mut().collect(), &wanted.shape, progress).await?;
        if plan.finds_few_keys() && !unknown.is_empty() {
            let owners: RawArrayBuf =
                left_beside.into_iter().map(|owner| owner.map_or(RawBson::Null, Into::into)).collect();
            let mut filter = of_dealers(&unknown);
            filter.append(field::OWNER, rawdoc! {"$in": owners});
            let filter = Document::try_from(filter)?;
            plan.unknown_dealers_documents =
                retrying(|| request(self.documents.count_documents(filter.clone()))).await?;
        }
        Ok(plan)
    }

    /// Shows each dealer's plan its live documents.
    pub(super) async fn observe(
        &self,
        mut dealers: Vec<&mut DealerPlan>,
        shape: &Shape,
        progress: &ProgressBar,
    ) -> Result<()> {
        let size = dealers.len().div_ceil(CURSORS).max(1);
        let groups = dealers.chunks_mut(size).map(|group| async {
            let attempt = |group| async move {
                let group: &mut [&mut DealerPlan] = group;
                let read = self.observe_once(group, shape, progress).await;
                (group, read)
            };

            attempt.retry(backoff()).context(group).when(Error::is_worth_retrying).await.1
        });
        try_join_all(groups).await.map(drop)
    }

    async fn observe_once(&self, dealers: &mut [&mut DealerPlan], shape: &Shape, progress: &ProgressBar) -> Result<()> {
        dealers.iter_mut().for_each(|dealer| dealer.reset(false));
        let positions: HashMap<Id, usize> = dealers.iter().map(|dealer| dealer.id.clone()).zip(0..).collect();
        let mut cursor = request(self.documents.find(of_dealers(positions.keys()).try_into()?)).await?;
        let mut seen = 0_u64;
        while request(cursor.advance()).await? {
            let live = Live::parse(cursor.current(), shape)?;
            if let Some(&position) = id_from_bson(live.dealer).and_then(|id| positions.get(&id)) {
                dealers[position].observe(&live);
            }
            seen += 1;
            if seen.is_multiple_of(4096) {
                progress.inc(4096);
            }
        }
        Ok(())
    }

    /// Looks one document up by its key.
    pub async fn find(&self, shape: &Shape, dealer: &Id, model_key: &str, code: &str) -> Result<Found> {
        let mut filter = of_dealers([dealer]);
        filter.append(field::MODEL_KEY, model_key);
        filter.append(field::ATTRIBUTE_CODE, code);
        let document = request(self.documents.find_one(filter.try_into()?)).await?;
        let live = document.as_deref().map(|document| Live::parse(document, shape)).transpose()?;
        Ok(Found {
            collection: self.documents.name().to_owned(),
            exists: live.is_some(),
            locked: live.as_ref().is_some_and(|live| live.lock != Lock::Open),
            rule: live.map(|live| to_json(live.rule)).unwrap_or_default(),
        })
    }

    /// The documents that `dealers` have locked, in this market.
    pub async fn locks(&self, wanted: &Wanted, dealers: Vec<&Id>) -> Result<Vec<Locked>> {
        let mut filter = of_dealers(dealers);
        filter.append(field::OWNER, rawdoc! {"$in": [null, wanted.shape.owner.as_str()]});
        filter.append(cstr!("$nor"), rawbson!([{(field::LOCK): Lock::open_filter()}]));
        let (mut cursor, mut locks) = (request(self.documents.find(filter.try_into()?)).await?, Vec::new());
        while request(cursor.advance()).await? {
            locks.extend(Locked::of(&Live::parse(cursor.current(), &wanted.shape)?, wanted));
        }
        locks.sort_by_cached_key(|lock| (lock.dealer_id.clone(), lock.model_key.clone(), lock.attribute_code.clone()));
        Ok(locks)
    }

    /// The distinct dealers of the documents that match.
    async fn dealers(&self, filter: RawDocumentBuf) -> Result<Vec<Id>> {
        let filter = Document::try_from(filter)?;
        let values = retrying(|| request(self.documents.distinct(field::DEALER_ID, filter.clone()))).await?;
        let id = |value| id_from_bson(RawBson::try_from(value).ok()?.as_raw_bson_ref());
        Ok(values.into_iter().filter_map(id).sorted().dedup().collect())
    }

    async fn dealers_among(&self, ids: Vec<&Id>, mut filter: RawDocumentBuf) -> Result<Vec<Id>> {
        if ids.is_empty() {
            return Ok(Vec::new());
        }
        filter.append(field::DEALER_ID, any_of(ids));
        self.dealers(filter).await
    }
}

/// The filter for some dealers' option-code documents.
fn of_dealers<'a>(ids: impl IntoIterator<Item = &'a Id>) -> RawDocumentBuf {
    rawdoc! {(field::DEALER_ID): any_of(ids), (field::ATTRIBUTE_TYPE): OPTION_CODE}
}

fn any_of<'a>(ids: impl IntoIterator<Item = &'a Id>) -> RawDocumentBuf {
    rawdoc! {"$in": ids.into_iter().map(id_to_bson).collect::<RawArrayBuf>()}
}
