//! Row-level deletes, once they are in memory: which of a data file's rows are still live?

use std::collections::HashMap;
use std::sync::Arc;

use arrow::array::{ArrayRef, BooleanArray, BooleanBufferBuilder};
use arrow::row::RowConverter;
use iceberg::spec::{NestedFieldRef, Struct};
use itertools::Itertools;
use roaring::RoaringTreemap;

use crate::error::Result;
use crate::tables::manifests::Entry;

/// A partition spec's id and a partition. `None` is the whole table.
pub type Scope = Option<(i32, Struct)>;

/// The deletes that can apply to a scan's files, held in memory.
#[derive(Default)]
pub struct Deletes {
    pub positions: HashMap<String, RoaringTreemap>,
    pub equalities: HashMap<Scope, Vec<Arc<Equality>>>,
}

/// The equality deletes of one scope on one set of columns.
pub struct Equality {
    pub fields: Vec<NestedFieldRef>,
    pub converter: RowConverter,
    /// Each deleted key, with the newest sequence number that deletes it.
    pub keys: foldhash::HashMap<Box<[u8]>, i64>,
    pub newest: i64,
}

impl Deletes {
    /// Leaves out equality deletes that are for another partition, or are no newer than the file.
    pub fn for_file(&self, entry: &Entry) -> FileDeletes {
        let equalities =
            [None, scope(entry)].into_iter().dedup().filter_map(|scope| self.equalities.get(&scope)).flatten();
        FileDeletes {
            positions: self.positions.get(entry.path()).cloned(),
            equalities: equalities.filter(|equality| equality.newest > entry.sequence_number).cloned().collect(),
            sequence_number: entry.sequence_number,
        }
    }

    /// Whether any of the file's rows may have been deleted.
    pub fn touch(&self, entry: &Entry) -> bool {
        let deletes = self.for_file(entry);
        deletes.positions.is_some() || !deletes.equalities.is_empty()
    }
}

/// The deletes that can apply to one data file.
pub struct FileDeletes {
    positions: Option<RoaringTreemap>,
    equalities: Vec<Arc<Equality>>,
    sequence_number: i64,
}

impl FileDeletes {
    /// The columns that [`Self::live_rows`] needs.
    pub fn fields(&self) -> impl Iterator<Item = &NestedFieldRef> {
        self.equalities.iter().flat_map(|equality| &equality.fields)
    }

    /// Masks that are all true for a live row.
    pub fn live_rows(&self, first_row: u64, rows: usize, mut columns: &[ArrayRef]) -> Result<Vec<BooleanArray>> {
        let mut masks = Vec::new();
        if let Some(positions) = &self.positions {
            let (mut live, mut deleted) = (BooleanBufferBuilder::new(rows), positions.iter());
            live.append_n(rows, true);
            deleted.advance_to(first_row);
            deleted
                .map(|row| (row - first_row) as usize)
                .take_while(|&row| row < rows)
                .for_each(|row| live.set_bit(row, false));
            masks.push(live.finish().into());
        }
        for Equality { fields, converter, keys, .. } in self.equalities.iter().map(Arc::as_ref) {
            let own;
            (own, columns) = columns.split_at(fields.len());
            let is_live = |key: &[u8]| keys.get(key).is_none_or(|&deleted| deleted <= self.sequence_number);
            masks.push(converter.convert_columns(own)?.iter().map(|row| Some(is_live(row.as_ref()))).collect());
        }
        Ok(masks)
    }
}

/// The partition whose deletes apply to a file, or that a delete file applies to.
pub fn scope(entry: &Entry) -> Scope {
    (!entry.spec.is_unpartitioned()).then(|| (entry.spec.spec_id(), entry.file().partition().clone()))
}

#[cfg(test)]
mod tests {
    use arrow::array::StringArray;
    use arrow::datatypes::DataType;
    use arrow::row::SortField;
    use iceberg::spec::{NestedField, PrimitiveType};
    use proptest::collection::btree_set;
    use proptest::prelude::*;

    use super::*;
    use crate::model::testing::seeded;

    fn live(deletes: &FileDeletes, first_row: u64, rows: usize, columns: &[ArrayRef]) -> Vec<bool> {
        let masks = deletes.live_rows(first_row, rows, columns).unwrap();
        (0..rows).map(|row| masks.iter().all(|mask| mask.value(row))).collect()
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn positions_count_from_the_start_of_the_file_whatever_the_batch(
            deleted in btree_set(0..200_u64, 0..80), first_row in 0..150_u64, rows in 1..70_usize
        ) {
            let positions = Some(deleted.iter().collect());
            let deletes = FileDeletes { positions, equalities: Vec::new(), sequence_number: 1 };
            let expected: Vec<_> = (first_row..).take(rows).map(|row| !deleted.contains(&row)).collect();
            prop_assert_eq!(live(&deletes, first_row, rows, &[]), expected);
        }
    }

    #[test]
    fn an_equality_delete_removes_only_older_rows_and_takes_null_for_a_value() {
        let column = |values: &[Option<&str>]| [Arc::new(StringArray::from(values.to_vec())) as ArrayRef];
        let converter = RowConverter::new(vec![SortField::new(DataType::Utf8)]).unwrap();
        let deleted = converter.convert_columns(&column(&[Some("later"), Some("together"), None])).unwrap();
        let keys = deleted.iter().map(|row| row.as_ref().into()).zip([6, 5, 6]).collect();
        let fields = vec![NestedField::optional(1, "vin", PrimitiveType::String.into()).into()];
        let equalities = vec![Arc::new(Equality { fields, converter, keys, newest: 6 })];
        let deletes = FileDeletes { positions: None, equalities, sequence_number: 5 };
        let rows = column(&[Some("later"), Some("together"), Some("never"), None]);
        assert_eq!(live(&deletes, 0, 4, &rows), [false, true, true, false]);
    }
}
