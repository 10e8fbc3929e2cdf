//! The unique index, without which a locked document could gain an unlocked twin.

use futures::TryStreamExt;
use itertools::Itertools;
use mongodb::IndexModel;
use mongodb::bson::{Bson, Document, doc};
use mongodb::options::IndexOptions;

use super::{Collection, code_of, long_request, request, retrying};
use crate::error::{Error, Result};
use crate::model::field;

const NAMESPACE_NOT_FOUND: i32 = 26;
const DUPLICATES_SHOWN: i32 = 20;

impl Collection {
    /// The index's name, whatever it is. An error if there is none, and none could be made.
    pub async fn index(&self) -> Result<Option<String>> {
        let list = || {
            request(async {
                match self.documents.list_indexes().await {
                    Err(error) if code_of(&error) == Some(NAMESPACE_NOT_FOUND) => Ok(Vec::new()),
                    listed => listed?.try_collect::<Vec<_>>().await,
                }
            })
        };
        let indexes = retrying(list).await?;
        let mut options = indexes.iter().filter_map(|index| index.options.as_ref());
        if options.any(|options| options.name.as_deref() == Some("_id_") && options.collation.is_some()) {
            return Err(Error::invalid(format!(
                "{self} has a default collation, under which different ids can be equal; sync to one without"
            )));
        }
        let on_key = indexes
            .iter()
            .filter(|index| index.keys.keys().eq(field::KEY.map(|name| name.as_str())))
            .map(|index| index.options.clone().unwrap_or_default())
            .collect_vec();
        if let Some(usable) = on_key.iter().find(|options| flaw(options).is_none()) {
            return Ok(usable.name.clone());
        }
        let flawed = on_key.iter().map(|options| {
            let (name, flaw) = (options.name.as_deref().unwrap_or_default(), flaw(options).unwrap_or_default());
            Error::invalid(format!(
                "{self}: the index {name} is on the sync's key, but {flaw}; \
                 drop it, and the next sync makes a unique one"
            ))
        });
        let duplicates = if indexes.is_empty() { None } else { self.duplicates().await? };
        Error::all(flawed.chain(duplicates).chain(self.unfit_shard_key().await?)).map(|()| None)
    }

    /// Returns its name.
    pub(super) async fn create_index(&self) -> Result<String> {
        let index =
            IndexModel::builder().keys(key(|_| 1.into())).options(IndexOptions::builder().unique(true).build()).build();
        match retrying(|| long_request(&self.database, self.documents.create_index(index.clone()))).await {
            Ok(created) => Ok(created.index_name),
            // Someone else made it, or a duplicate, since the plan.
            Err(error) => self.index().await?.ok_or(error),
        }
    }

    /// A sharded collection can have a unique index only if the index starts with the shard key.
    async fn unfit_shard_key(&self) -> Result<Option<Error>> {
        let collections = self.database.client().database("config").collection::<Document>("collections");
        let found = collections.find_one(doc! {"_id": self.documents.namespace().to_string()});
        let entry = match request(found).await {
            Err(error) if error.is_transient() => return Err(error),
            // A user with readWrite alone may not look, and learns it when the index is refused.
            entry => entry.unwrap_or_default().unwrap_or_default(),
        };
        let Ok(shard_key) = entry.get_document("key") else { return Ok(None) };
        let ours = field::KEY.map(|name| name.as_str());
        let fits = entry.get_bool("unsplittable").unwrap_or(false)
            || shard_key.keys().eq(ours.into_iter().take(shard_key.len()));
        Ok((!fits).then(|| {
            Error::invalid(format!(
                "{self} has the shard key {shard_key}, which rules out the unique index on {}; \
                 shard it on the first of those fields, or sync to a collection that is not sharded",
                ours.join(", ")
            ))
        }))
    }

    async fn duplicates(&self) -> Result<Option<Error>> {
        // To an index, a missing field is null.
        let key = key(|name| doc! {"$ifNull": [format!("${name}"), null]}.into());
        let pipeline = [
            doc! {"$group": {"_id": key, "copies": {"$sum": 1}}},
            doc! {"$match": {"copies": {"$gt": 1}}},
            doc! {"$sort": {"_id": 1}},
            doc! {"$limit": DUPLICATES_SHOWN},
        ];
        let find = || async {
            let found = async {
                self.documents.aggregate(pipeline.clone()).allow_disk_use(true).await?.try_collect::<Vec<_>>().await
            };
            long_request(&self.database, found).await
        };
        let found = retrying(find).await?;
        let line = |found: &Document| Some(format!("\n      {} copies of {}", found.get("copies")?, found.get("_id")?));
        let list = found.iter().filter_map(line).join("");
        Ok((!found.is_empty()).then(|| {
            Error::invalid(format!(
                "{self}: duplicate documents block the unique index; keep one of each, the locked one if there is one \
                 (at most {DUPLICATES_SHOWN} are listed):{list}"
            ))
        }))
    }
}

fn key(value: impl Fn(&str) -> Bson) -> Document {
    field::KEY.into_iter().map(|name| (name.to_string(), value(name.as_str()))).collect()
}

fn flaw(options: &IndexOptions) -> Option<&'static str> {
    let flaws = [
        (options.unique != Some(true), "is not unique"),
        (options.partial_filter_expression.is_some(), "is partial"),
        (options.hidden == Some(true), "is hidden"),
        (options.sparse == Some(true), "is sparse"),
        (options.collation.as_ref().is_some_and(|collation| collation.locale != "simple"), "has a collation"),
    ];
    flaws.into_iter().find_map(|(has, flaw)| has.then_some(flaw))
}
