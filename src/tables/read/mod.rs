//! The one read path: plan from manifests, fetch column chunks ahead, decode on every core.

mod decode;
mod delete_files;
mod deletes;
mod fetch;
mod ids;
mod pieces;
mod projection;
mod resolve;
mod scan;

use std::collections::BTreeSet;
use std::sync::Arc;

use arrow::array::{AsArray, RecordBatch};
use arrow::compute::cast;
use arrow::datatypes::DataType;
use iceberg::spec::{ManifestContentType, ManifestFile};
use indicatif::ProgressBar;
use itertools::Itertools;

use fetch::collect;
use projection::Projection;
use scan::{Keep, Scan, Wanted};

use super::Table;
use super::manifests::{self, Entry};
use super::partition::DayColumn;
use crate::error::Result;
use crate::model::{Chunk, Day, Rows, Select, Today, Warnings, parse_day};

/// Plans the read of `day` and starts fetching. Batches are decoded as the caller takes them.
pub async fn rows(
    table: Arc<Table>,
    select: Select,
    today: Today,
    warnings: Warnings,
    progress: ProgressBar,
) -> Result<Rows> {
    let (day, column) = (today.day, DayColumn::of(&table)?);
    let projection = Arc::new(Projection::new(&table, &select, today)?);
    let (manifests, others) = manifests::for_day(&table, column.as_ref(), day).await?;
    let day_of = |manifest: &ManifestFile| {
        column.as_ref()?.only_day_in_manifest(manifest, table.spec(manifest.partition_spec_id).ok()?)
    };
    let newest_other_day = others.iter().filter_map(day_of).max();
    let (data, deletes) =
        manifests.into_iter().flat_map(|manifest| manifest.entries).partition::<Vec<_>, _>(Entry::is_data);
    let data = data
        .into_iter()
        .filter(|entry| column.as_ref().is_none_or(|column| column.file_may_hold(day, entry.file(), &entry.spec)))
        .collect_vec();

    let deletes = delete_files::load(&table, deletes, &data).await?;
    let keep = column.map_or(Keep::All, |column| Keep::Day(column, day));
    let (name, schema) = (table.name().to_owned(), projection.schema.clone());
    let scan = Scan { wanted: projection.wanted.clone(), table: table.clone(), keep, deletes };
    let own_warnings = warnings.clone();
    let chunks = fetch::start(scan, data).map(move |chunk| {
        let chunk = projection.clone().apply(chunk, table.clone(), own_warnings.clone());
        let (table, progress) = (table.clone(), progress.clone());
        progress.set_message(format!("reading {}", table.name()));
        Box::new(chunk.map(move |batch| {
            batch.inspect(|batch| progress.inc(batch.num_rows() as u64)).map_err(|error| error.at(&table))
        })) as Chunk
    });
    Ok(Rows { select, table: name, today, newest_other_day, schema, chunks: Box::new(chunks), warnings })
}

/// Every column of a data file's live rows, except those of `day`. `None` if it has no row of `day` to lose.
pub async fn survivors(
    table: &Arc<Table>,
    column: &DayColumn,
    day: Day,
    file: &Entry,
    deletes: &[Entry],
) -> Result<Option<Vec<RecordBatch>>> {
    let files = std::slice::from_ref(file);
    let read = async |wanted, keep| {
        let deletes = delete_files::load(table, deletes.to_vec(), files).await?;
        collect(Scan { table: table.clone(), wanted, keep, deletes }, files.to_vec(), Ok).await
    };
    let of_day = read(vec![Wanted::plain(&column.field)], Keep::Day(column.clone(), day)).await?;
    if of_day.iter().all(|batch| batch.num_rows() == 0) {
        return Ok(None);
    }
    read(table.fields().iter().map(Wanted::plain).collect(), Keep::OtherDays(column.clone(), day)).await.map(Some)
}

/// The days that have rows, opening only the manifests and files whose metadata does not say.
pub async fn days(table: Arc<Table>) -> Result<BTreeSet<Day>> {
    let Some(column) = DayColumn::of(&table)? else { return Ok(BTreeSet::new()) };
    let listed = manifests::list(&table).await?;
    // Delete files may have emptied a day, and only reading it can tell.
    let has_deletes = listed.iter().any(|manifest| manifest.content == ManifestContentType::Deletes);
    let (mut days, mut unknown) = (BTreeSet::new(), Vec::new());
    for manifest in listed {
        match column.only_day_in_manifest(&manifest, table.spec(manifest.partition_spec_id)?) {
            Some(day) if !has_deletes && manifest.added_rows_count.or(manifest.existing_rows_count).is_some() => {
                days.extend(
                    (manifest.added_rows_count > Some(0) || manifest.existing_rows_count > Some(0)).then_some(day),
                );
            }
            _ => unknown.push(manifest),
        }
    }
    let entries = manifests::open_all(&table, unknown).await?.into_iter().flat_map(|manifest| manifest.entries);
    let (data, deletes) =
        entries.filter(|entry| entry.file().record_count() > 0).partition::<Vec<_>, _>(Entry::is_data);
    let deletes = delete_files::load(&table, deletes, &data).await?;
    let mut mixed = Vec::new();
    for entry in data {
        match column.only_day_in_file(entry.file(), &entry.spec).filter(|_| !deletes.touch(&entry)) {
            Some(day) => drop(days.insert(day)),
            None => mixed.push(entry),
        }
    }
    let scan = Scan { table, wanted: vec![Wanted::plain(&column.field)], keep: Keep::All, deletes };
    let days_in = |batch: RecordBatch| {
        let texts = cast(batch.column(0), &DataType::Utf8)?;
        Ok(texts
            .as_string::<i32>()
            .iter()
            .flatten()
            .dedup()
            .filter_map(|text| parse_day(text).ok())
            .collect::<BTreeSet<_>>())
    };
    days.extend(collect(scan, mixed, days_in).await?.into_iter().flatten());
    Ok(days)
}
