//! Ids and codes as upstream writes them, made into the one clean form that computations handle.
//!
//! `" 501 "` is `501`, and a blank is null. So is `501.0` the id `501`, with a warning. All of this is done to a
//! column's dictionary, which is nearly always found clean at a glance.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, DictionaryArray, ListArray, StringArray, UInt32Array};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Field, Int64Type, UInt32Type};
use indexmap::IndexSet;

use crate::error::Result;
use crate::model::{ColumnKind, Labels, clean, dictionary, float_digits, is_float_code};

/// Ids in the one form that computations handle: a dictionary of text.
pub fn labels(array: &ArrayRef) -> Result<ArrayRef> {
    let (keys, values): (Vec<u32>, ArrayRef) = match array.data_type() {
        DataType::Dictionary(..) => return Ok(array.clone()),
        integer if integer.is_integer() => {
            let mut distinct = IndexSet::<i64, foldhash::fast::RandomState>::default();
            let ids = cast(array, &DataType::Int64)?;
            let keys =
                ids.as_primitive::<Int64Type>().values().iter().map(|&id| distinct.insert_full(id).0 as u32).collect();
            (keys, Arc::new(StringArray::from_iter_values(distinct.iter().map(i64::to_string))))
        }
        _ => ((0..array.len() as u32).collect(), cast(array, &DataType::Utf8)?),
    };
    Ok(Arc::new(DictionaryArray::try_new(UInt32Array::new(keys.into(), array.logical_nulls()), values)?))
}

/// Cleans one column, batch after batch.
pub struct Cleaner {
    kind: ColumnKind,
    /// The last dictionary that needed nothing. A row group's batches all share one.
    known_clean: Option<StringArray>,
    /// A value that went through a float.
    pub float: Option<String>,
}

impl Cleaner {
    /// For a column that was selected as `kind`.
    pub fn new(kind: ColumnKind) -> Self {
        Self { kind, known_clean: None, float: None }
    }

    /// A column of ids or codes, as clean [`Labels`].
    pub fn labels(&mut self, array: &ArrayRef) -> Result<ArrayRef> {
        let array = labels(array)?;
        let (keys, values) = (array.as_dictionary::<UInt32Type>().keys(), array.as_any_dictionary().values());
        let texts = values.as_string::<i32>();
        let is_known = self.known_clean.as_ref().is_some_and(|known| dictionary::is_same(known, texts));
        if is_known || !texts.iter().flatten().any(may_be_dirty) {
            self.known_clean = Some(texts.clone());
            return Ok(array);
        }

        let joins = matches!(self.kind, ColumnKind::Id | ColumnKind::ListOf(_));
        if self.float.is_none() && self.kind != ColumnKind::Any {
            let labels = Labels::new(&array)?;
            let mut used = labels.counts().map(|(text, _)| clean(text));
            self.float = used.find(|text| is_float_code(text) || joins && float_digits(text).is_some()).map(Into::into);
        }
        let mend = |text| {
            let text = clean(text);
            float_digits(text).filter(|_| joins).unwrap_or(text)
        };
        let cleaned = StringArray::from_iter_values(texts.iter().map(|text| mend(text.unwrap_or_default())));
        let keys: UInt32Array =
            keys.iter().map(|key| key.filter(|&key| cleaned.value_length(key as usize) > 0)).collect();
        Ok(Arc::new(DictionaryArray::try_new(keys, Arc::new(cleaned))?))
    }

    /// A column of lists of ids, as lists of clean [`Labels`].
    pub fn lists(&mut self, array: &ArrayRef) -> Result<ArrayRef> {
        let array = match array.data_type() {
            DataType::LargeList(item) => &cast(array, &DataType::List(item.clone()))?,
            _ => array,
        };
        let (_, offsets, items, nulls) = array.as_list::<i32>().clone().into_parts();
        let items = self.labels(&items)?;
        let item = Field::new_list_field(items.data_type().clone(), true);
        Ok(Arc::new(ListArray::try_new(item.into(), offsets, items, nulls)?))
    }

    /// A column of a frame, which keeps its type. Users' SQL sees any that is no id or code as it is stored.
    pub fn in_own_type(&mut self, array: &ArrayRef) -> Result<ArrayRef> {
        if self.kind == ColumnKind::Any || !array.data_type().is_string() {
            return Ok(array.clone());
        }
        Ok(cast(&self.labels(array)?, array.data_type())?)
    }
}

/// A quick test that is true of every value that needs cleaning, and of few others.
fn may_be_dirty(text: &str) -> bool {
    match text.as_bytes() {
        [] | [_, b'.', ..] => true,
        [first, .., last] if first.is_ascii_graphic() && last.is_ascii_graphic() => *last == b'0' && text.contains('.'),
        [only] => !only.is_ascii_graphic(),
        _ => true,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn cleaned(kind: ColumnKind, texts: &[&str]) -> (Vec<Option<String>>, Option<String>) {
        let mut cleaner = Cleaner::new(kind);
        let array = cleaner.labels(&(Arc::new(StringArray::from(texts.to_vec())) as ArrayRef)).unwrap();
        let labels = Labels::new(&array).unwrap();
        ((0..texts.len()).map(|row| labels.get(row).map(Into::into)).collect(), cleaner.float)
    }

    #[test]
    fn padding_goes_and_a_blank_is_null() {
        for (dirty, expected) in [("A1 ", Some("A1")), ("\u{a0}é", Some("é")), (" ", None), ("", None)] {
            assert_eq!(cleaned(ColumnKind::Code, &[dirty]), (vec![expected.map(Into::into)], None));
        }
    }

    #[test]
    fn an_id_loses_its_point_and_a_code_keeps_it_and_neither_in_silence() {
        assert_eq!(cleaned(ColumnKind::Id, &["501.0 "]), (vec![Some("501".into())], Some("501.0".into())));
        assert_eq!(cleaned(ColumnKind::Code, &["501.0"]), (vec![Some("501.0".into())], Some("501.0".into())));
        assert_eq!(cleaned(ColumnKind::Code, &["2.0"]), (vec![Some("2.0".into())], None));
    }
}
