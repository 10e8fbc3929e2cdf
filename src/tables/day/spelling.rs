//! How a table that has its day as text or digits spells it, judged by the values in its metadata.

use iceberg::spec::{ManifestFile, PrimitiveLiteral};
use itertools::Itertools;

use super::{DayColumn, Form};
use crate::error::{Error, Result};
use crate::model::Day;
use crate::tables::Table;
use crate::tables::manifests::{self, Opened};

impl DayColumn {
    /// The column, set to write days as the table already has them.
    pub async fn spelt_as_in(self, table: &Table) -> Result<Self> {
        if !self.has_spellings() {
            return Ok(self);
        }
        let newest = manifests::list(table).await?.into_iter().take(1).collect();
        let values = self.samples(table, &manifests::open_all(table, newest).await?, &[]);
        let (known, odd): (Vec<_>, Vec<_>) = values.into_iter().partition(|value| self.day_of(value).is_some());
        match (known.first(), odd.first()) {
            (None, Some(value)) => Err(self.unknown_spelling(table, value)),
            (Some(PrimitiveLiteral::String(text)), _) => {
                Ok(Self { form: Form::Text { compact: !text.contains('-') }, ..self })
            }
            _ => Ok(self),
        }
    }

    /// Tells a day in another spelling from one that is late, since no waiting would bring the first.
    pub fn check_spelling(&self, table: &Table, day: Day, opened: &[Opened], others: &[ManifestFile]) -> Result<()> {
        if !self.has_spellings() {
            return Ok(());
        }
        let values = self.samples(table, opened, others);
        let odd = values.iter().filter(|value| self.day_of(value).is_none()).collect_vec();
        let mut files = opened.iter().flat_map(|manifest| &manifest.entries);
        let is_absent = !files.any(|entry| entry.is_data() && self.file_may_hold(day, entry.file(), &entry.spec));
        let year = day.format("%Y").to_string();
        let of_this_year = odd.iter().find(|value| is_absent && shown(value).contains(&year));
        match of_this_year.or(odd.first().filter(|_| odd.len() == values.len())) {
            Some(value) => Err(self.unknown_spelling(table, value)),
            None => Ok(()),
        }
    }

    fn has_spellings(&self) -> bool {
        matches!(self.form, Form::Text { .. } | Form::Integer) && self.mapping.is_none()
    }

    fn samples(&self, table: &Table, opened: &[Opened], others: &[ManifestFile]) -> Vec<PrimitiveLiteral> {
        let files = opened.iter().flat_map(|manifest| &manifest.entries).filter(|entry| entry.is_data());
        let in_files = files.flat_map(|entry| self.range_in_file(entry.file(), &entry.spec));
        let in_manifests = others
            .iter()
            .flat_map(|manifest| self.range_in_manifest(manifest, table.spec(manifest.partition_spec_id).ok()?));
        in_files.chain(in_manifests).flatten().unique().collect()
    }

    fn unknown_spelling(&self, table: &Table, value: &PrimitiveLiteral) -> Error {
        let name = table.settings.partition_column.as_deref().unwrap_or_default();
        Error::invalid(format!(
            "the partition column `{}` has values such as `{}`, which is no day as YYYY-MM-DD or YYYYMMDD; \
             make it one with SQL under tables.{}.columns.{name}",
            self.field.name,
            shown(value),
            table.asset
        ))
    }
}

fn shown(value: &PrimitiveLiteral) -> String {
    match value {
        PrimitiveLiteral::String(text) => text.chars().take(40).collect(),
        PrimitiveLiteral::Int(number) => number.to_string(),
        PrimitiveLiteral::Long(number) => number.to_string(),
        other => format!("{other:?}"),
    }
}
