//! Reads the live documents into a plan. Nothing here writes.

use std::collections::HashSet;

use backon::RetryableWithContext;
use foldhash::HashMap;
use futures::future::try_join_all;
use indicatif::ProgressBar;
use itertools::Itertools;
use mongodb::bson::raw::RawBson;
use mongodb::bson::{Bson, Document, doc};
use serde::Serialize;

use super::{Collection, patience, request, retrying};
use crate::compute::sync_plan::{DealerPlan, Live, Plan, Shape, Wanted, field, id_from_bson, id_to_bson, to_json};
use crate::error::{Error, Result};
use crate::model::{Id, IdType, OPTION_CODE};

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
    #[tracing::instrument(skip_all, fields(collection = self.documents.name()))]
    pub async fn plan<'a>(&self, wanted: &'a Wanted, progress: &ProgressBar) -> Result<Plan<'a>> {
        progress.set_message(format!("reading {self}"));
        let mut plan = Plan::new(wanted);
        let owner = &wanted.shape.owner;
        let strangers =
            self.dealers(doc! {}).await?.into_iter().filter(|id| !wanted.dealers.contains_key(id)).collect_vec();

        // `1007` is the likely fate of "01007" too.
        let loosely = |id: &Id| IdType::Integer.id(&id.to_string());
        let ours: HashSet<_> = wanted.dealers.keys().map(|id| (id.id_type() == IdType::Text, loosely(id))).collect();
        let mistyped = strangers.iter().filter(|id| ours.contains(&(id.id_type() != IdType::Text, loosely(id))));
        plan.mistyped_dealers = self.dealers_among(mistyped, doc! {field::OWNER: {"$in": [null, owner]}}).await?;

        if wanted.settings.active_dealers_column.is_none() {
            let departed = self
                .dealers_among(strangers.iter(), doc! {field::ATTRIBUTE_TYPE: OPTION_CODE, field::OWNER: owner})
                .await?;
            plan.dealers.extend(departed.into_iter().map(|id| DealerPlan::departed(wanted, id)));
        }
        self.observe(plan.dealers.iter_mut().collect(), &wanted.shape, progress).await?;
        Ok(plan)
    }

    pub(super) async fn observe(
        &self,
        mut dealers: Vec<&mut DealerPlan<'_>>,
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

            attempt.retry(patience()).context(group).when(Error::is_transient).await.1
        });
        try_join_all(groups).await.map(drop)
    }

    async fn observe_once(
        &self,
        dealers: &mut [&mut DealerPlan<'_>],
        shape: &Shape,
        progress: &ProgressBar,
    ) -> Result<()> {
        dealers.iter_mut().for_each(|dealer| dealer.reset(false));
        let positions: HashMap<Id, usize> = dealers.iter().map(|dealer| dealer.id.clone()).zip(0..).collect();
        let filter = doc! {field::DEALER_ID: {"$in": bsons(positions.keys())?}, field::ATTRIBUTE_TYPE: OPTION_CODE};
        let mut cursor = request(self.documents.find(filter)).await?;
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

    pub async fn find(&self, shape: &Shape, dealer: &Id, model_key: &str, code: &str) -> Result<Found> {
        let dealer = Bson::try_from(id_to_bson(dealer))?;
        let filter = doc! {field::DEALER_ID: dealer, field::MODEL_KEY: model_key, field::ATTRIBUTE_TYPE: OPTION_CODE, field::ATTRIBUTE_CODE: code};
        let document = request(self.documents.find_one(filter)).await?;
        let live = document.as_deref().map(|document| Live::parse(document, shape)).transpose()?;
        Ok(Found {
            collection: self.documents.name().to_owned(),
            exists: live.is_some(),
            locked: live.as_ref().is_some_and(|live| live.locked),
            rule: live.map(|live| to_json(live.rule)).unwrap_or_default(),
        })
    }

    /// The distinct dealers of the documents that match.
    async fn dealers(&self, filter: Document) -> Result<Vec<Id>> {
        let values = retrying(|| request(self.documents.distinct(field::DEALER_ID, filter.clone()))).await?;
        Ok(values
            .into_iter()
            .filter_map(|value| id_from_bson(RawBson::try_from(value).ok()?.as_raw_bson_ref()))
            .sorted()
            .dedup()
            .collect())
    }

    async fn dealers_among(&self, ids: impl Iterator<Item = &Id>, mut filter: Document) -> Result<Vec<Id>> {
        let ids = bsons(ids)?;
        if ids.is_empty() {
            return Ok(Vec::new());
        }
        filter.insert(field::DEALER_ID, doc! {"$in": ids});
        self.dealers(filter).await
    }
}

fn bsons<'a>(ids: impl Iterator<Item = &'a Id>) -> Result<Vec<Bson>> {
    Ok(ids.map(|id| Bson::try_from(id_to_bson(id))).try_collect()?)
}
