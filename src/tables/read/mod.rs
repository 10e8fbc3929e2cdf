//! The one read path: plan from manifests, fetch column chunks ahead, decode on every core.

mod columns;
mod convert;
mod decode;
mod delete_files;
mod deletes;
mod fetch;
mod ids;
mod lineage;
mod member;
mod pieces;
mod projection;
mod resolve;
mod scan;
mod windows;

use std::collections::BTreeSet;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::Date32Type;
use iceberg::spec::{ManifestContentType, ManifestFile, NestedFieldRef};
use indicatif::ProgressBar;
use itertools::Itertools;

use deletes::Deletes;
use fetch::collect;
use projection::Projection;
use scan::{Keep, Scan, Wanted};

use super::Table;
use super::day::DayColumn;
use super::manifests::{self, Entry};
use crate::error::Result;
use crate::model::{Chunk, Day, Rows, Select, Today, Warnings};

/// Plans the read of a day, and starts fetching. Batches are decoded as the caller takes them. A look-back reads every
/// day `since` an earlier one, and any of its days may be missing.
pub async fn rows(
    table: Arc<Table>,
    select: Select,
    since: Option<Day>,
    today: Today,
    warnings: Warnings,
    progress: ProgressBar,
) -> Result<Rows> {
    let (day, column) = (today.day, DayColumn::of(&table)?);
    let projection = Arc::new(Projection::new(&table, &select, today)?);
    let days = since.unwrap_or(day).iter_days().take_while(|&other| other <= day).collect_vec();
    let on_some_day = |holds: &dyn Fn(&DayColumn, Day) -> bool| {
        column.as_ref().is_none_or(|column| days.iter().any(|&day| holds(column, day)))
    };
    let may_hold = |manifest: &_, spec: &Arc<_>| on_some_day(&|it, day| it.manifest_may_hold(day, manifest, spec));
    let (manifests, others) = manifests::open_some(&table, may_hold).await?;
    if let (Some(column), None) = (&column, since) {
        column.check_spelling(&table, day, &manifests, &others)?;
    }
    let day_of = |manifest: &ManifestFile| {
        column.as_ref()?.only_day_in_manifest(manifest, table.spec(manifest.partition_spec_id).ok()?)
    };
    let entries = manifests.iter().flat_map(|manifest| &manifest.entries).filter(|entry| entry.is_data());
    let in_files = entries.filter_map(|entry| column.as_ref()?.only_day_in_file(entry.file(), &entry.spec));
    let newest_other_day = others.iter().filter_map(day_of).chain(in_files).filter(|&other| other != day).max();
    let (data, deletes) =
        manifests.into_iter().flat_map(|manifest| manifest.entries).partition::<Vec<_>, _>(Entry::is_data);
    let data = data
        .into_iter()
        .filter(|entry| on_some_day(&|column, day| column.file_may_hold(day, entry.file(), &entry.spec)))
        .collect_vec();

    let deletes = delete_files::load(&table, deletes, &data).await?;
    let keep = column.map_or(Keep::All, |column| Keep::Days(column, days));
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

/// Every column of a data file's live rows, except those of `days`. `None` if it has no such row to lose.
/// The rows are decoded as they are taken, and taking them blocks.
pub async fn survivors(
    table: &Arc<Table>,
    column: &DayColumn,
    days: &BTreeSet<Day>,
    file: &Entry,
    deletes: &[Entry],
) -> Result<Option<Chunk>> {
    let files = vec![file.clone()];
    let load = || delete_files::load(table, deletes.to_vec(), &files);
    if days_in(table, column, files.clone(), load().await?).await?.is_disjoint(days) {
        return Ok(None);
    }
    let wanted = survivors_fields(table, file).iter().map(Wanted::plain).collect();
    let keep = Keep::OtherDays(column.clone(), days.clone());
    let scan = Scan { table: table.clone(), wanted, keep, deletes: load().await? };
    Ok(Some(Box::new(fetch::start(scan, files).flatten())))
}

/// The columns that [`survivors`] reads.
pub fn survivors_fields(table: &Table, file: &Entry) -> Vec<NestedFieldRef> {
    table.fields().iter().cloned().chain(lineage::fields(file)).collect()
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
            Some(day) if !has_deletes && manifests::has_counts(&manifest) => {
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
    days.extend(days_in(&table, &column, mixed, deletes).await?);
    Ok(days)
}

async fn days_in(table: &Arc<Table>, column: &DayColumn, files: Vec<Entry>, deletes: Deletes) -> Result<BTreeSet<Day>> {
    let scan = Scan { table: table.clone(), wanted: vec![Wanted::plain(&column.field)], keep: Keep::All, deletes };
    let column = column.clone();
    let days_in_batch = move |batch: RecordBatch| {
        let days = column.days(batch.column(0))?;
        Ok(days.iter().flatten().dedup().filter_map(Date32Type::to_naive_date_opt).collect::<BTreeSet<_>>())
    };
    Ok(collect(scan, files, days_in_batch).await?.into_iter().flatten().collect())
}
