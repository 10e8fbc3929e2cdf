//! A sync's record in the journal table: one row for how it ended, and one for each change that it made.
//!
//! Both kinds of row share a table so that one commit adds a whole record.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, DictionaryArray, RecordBatch, StringArray, StringDictionaryBuilder, UInt32Array};
use arrow::datatypes::{DataType, Field, Schema, UInt32Type};
use chrono::{DateTime, SecondsFormat, Utc};
use itertools::Itertools;
use rayon::prelude::*;
use serde::Serialize;

use super::dealer::{DealerPlan, Made};
use super::plan::Plan;
use super::tally::Tally;
use crate::error::Result;
use crate::model::{Asset, ColumnKind, Day, Labels, Rows, Select};

/// Every row has these.
const OF_SYNC: [&str; 5] = ["finished_at", "sync_batch_id", "name", "collection", "outcome"];
/// Only the row of the sync itself has these.
const OF_ENDING: [&str; 2] = ["reason", "tally"];
/// Only a change has these. `oem_id` is the document's `dealer_id`.
const OF_CHANGE: [&str; 6] = ["change", "oem_id", "model_key", "attribute_code", "before", "after"];
const DEALERS_A_BATCH: usize = 32;

/// How a sync ended.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, strum::IntoStaticStr, strum::EnumString, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Outcome {
    Applied,
    /// A guard or the audit stopped it before its first write.
    Refused,
    /// Any changes that are listed with it were planned, and each may or may not have landed.
    Failed,
}

/// One run of one sync.
#[derive(Clone, Serialize)]
pub struct Ending {
    pub partition: Day,
    pub finished_at: DateTime<Utc>,
    /// A run that had no plan has none.
    pub sync_batch_id: Option<String>,
    pub name: String,
    pub collection: String,
    pub outcome: Outcome,
    pub reason: Option<String>,
    pub tally: Option<Tally>,
}

/// One document that a sync changed.
#[derive(Serialize)]
pub struct Change {
    pub partition: Day,
    pub finished_at: DateTime<Utc>,
    pub collection: String,
    pub outcome: Outcome,
    pub change: String,
    pub model_key: String,
    pub attribute_code: String,
    pub from: Option<String>,
    pub to: Option<String>,
}

/// The journal's columns, without the day.
pub fn schema() -> Schema {
    Schema::new(columns().map(|name| Field::new(name, DataType::Utf8, true)).collect_vec())
}

/// The columns to read.
pub fn select() -> Select {
    columns().fold(Select::stream(Asset::JOURNAL).required(false), |select, name| select.column(name, ColumnKind::Code))
}

fn columns() -> impl Iterator<Item = &'static str> {
    OF_SYNC.into_iter().chain(OF_ENDING).chain(OF_CHANGE)
}

impl Ending {
    /// Its rows, with the changes of `plan` if it was carried out, or begun.
    pub fn batches<'a>(&'a self, plan: Option<&'a Plan>) -> impl ParallelIterator<Item = Result<RecordBatch>> {
        let tally = self.tally.map(|tally| serde_json::json!(tally).to_string());
        let own = [self.reason.as_deref(), tally.as_deref()].map(|value| repeated(value, 1));
        let own = self.batch(1, own, OF_CHANGE.map(|_| repeated(None, 1)));
        let changes = plan.into_par_iter().flat_map(move |plan| {
            plan.dealers.par_chunks(DEALERS_A_BATCH).map(move |dealers| self.changes(plan, dealers))
        });
        rayon::iter::once(own).chain(changes)
    }

    fn changes(&self, plan: &Plan, dealers: &[DealerPlan]) -> Result<RecordBatch> {
        let (model_keys, codes) = (&plan.wanted.model_keys, &plan.wanted.codes);
        let mut columns = OF_CHANGE.map(|_| StringDictionaryBuilder::<UInt32Type>::new());
        for dealer in dealers {
            let oem_id = dealer.id.to_string();
            for Made { change, key, from, to } in dealer.made() {
                let [changes, oem_ids, keys, attributes, befores, afters] = &mut columns;
                changes.append_value(change);
                oem_ids.append_value(&oem_id);
                keys.append_value(&*model_keys.name(key.model_key));
                attributes.append_value(&*codes.name(key.code));
                befores.append_option(from.map(|it| it.as_ref().map_or_else(ToString::to_string, ToString::to_string)));
                afters.append_option(to.map(<&str>::from));
            }
        }
        let columns = columns.map(|mut column| Arc::new(column.finish()) as ArrayRef);
        let rows = columns[0].len();
        self.batch(rows, OF_ENDING.map(|_| repeated(None, rows)), columns)
    }

    fn batch(&self, rows: usize, of_ending: [ArrayRef; 2], of_change: [ArrayRef; 6]) -> Result<RecordBatch> {
        let time = self.finished_at.to_rfc3339_opts(SecondsFormat::Millis, true);
        let of_sync = [
            Some(&*time),
            self.sync_batch_id.as_deref(),
            Some(&self.name),
            Some(&self.collection),
            Some(self.outcome.into()),
        ];
        let arrays = of_sync.map(|value| repeated(value, rows)).into_iter().chain(of_ending).chain(of_change);
        Ok(RecordBatch::try_from_iter_with_nullable(columns().zip(arrays).map(|(name, array)| (name, array, true)))?)
    }
}

/// Every sync that a day's rows record, in order.
pub fn endings(rows: Rows) -> Result<Vec<Ending>> {
    let partition = rows.today.day;
    let mut endings = read(
        rows,
        "change",
        |change| change.is_none(),
        |get| {
            Some(Ending {
                partition,
                finished_at: get("finished_at")?.parse().ok()?,
                sync_batch_id: get("sync_batch_id"),
                name: get("name")?,
                collection: get("collection")?,
                outcome: get("outcome")?.parse().ok()?,
                reason: get("reason"),
                tally: get("tally").and_then(|json| serde_json::from_str(&json).ok()),
            })
        },
    )?;
    endings.sort_by_key(|ending| ending.finished_at);
    Ok(endings)
}

/// The changes that a day's syncs made for a dealer, which is known by any of `oem_ids`.
pub fn changes(rows: Rows, oem_ids: &[String]) -> Result<Vec<Change>> {
    let partition = rows.today.day;
    read(
        rows,
        "oem_id",
        |id| oem_ids.iter().any(|own| Some(&**own) == id),
        |get| {
            Some(Change {
                partition,
                finished_at: get("finished_at")?.parse().ok()?,
                collection: get("collection")?,
                outcome: get("outcome")?.parse().ok()?,
                change: get("change")?,
                model_key: get("model_key")?,
                attribute_code: get("attribute_code")?,
                from: get("before"),
                to: get("after"),
            })
        },
    )
}

/// What `make` makes of each row whose `column` is `wanted`. It is given the row's values by name.
fn read<T: Send>(
    rows: Rows,
    column: &str,
    wanted: impl Fn(Option<&str>) -> bool + Sync,
    make: impl Fn(&dyn Fn(&str) -> Option<String>) -> Option<T> + Sync,
) -> Result<Vec<T>> {
    let threads = rows.fold(|found: &mut Vec<T>, batch| {
        let is_wanted = Labels::of(batch, column)?.map(wanted(None), |value| wanted(Some(value)));
        let value = |name: &str, row| Some(Labels::of(batch, name).ok()?.get(row)?.to_owned());
        found.extend(is_wanted.into_iter().positions(|is| is).filter_map(|row| make(&|name| value(name, row))));
        Ok(())
    })?;
    Ok(threads.into_iter().flatten().collect())
}

fn repeated(value: Option<&str>, rows: usize) -> ArrayRef {
    let keys = if value.is_some() { UInt32Array::from_value(0, rows) } else { UInt32Array::new_null(rows) };
    Arc::new(DictionaryArray::new(keys, Arc::new(StringArray::from(vec![value.unwrap_or_default()]))))
}
