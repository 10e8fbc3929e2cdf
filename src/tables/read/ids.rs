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
    /// The last dictionary, and what was made of it unless it needed nothing. A row group's batches all share one.
    last: Option<(StringArray, Option<Mended>)>,
    /// A value that went through a float.
    pub float: Option<String>,
}

/// A dictionary that needed cleaning.
struct Mended {
    texts: Arc<StringArray>,
    has_floats: bool,
}

impl Cleaner {
    /// For a column that was selected as `kind`.
    pub fn new(kind: ColumnKind) -> Self {
        Self { kind, last: None, float: None }
    }

    /// A column of ids or codes, as clean [`Labels`].
    pub fn labels(&mut self, array: &ArrayRef) -> Result<ArrayRef> {
        let array = labels(array)?;
        let (keys, values) = (array.as_dictionary::<UInt32Type>().keys(), array.as_any_dictionary().values());
        let texts = values.as_string::<i32>();
        let joins = matches!(self.kind, ColumnKind::Id | ColumnKind::ListOf(_));
        let is_float = |text: &&str| is_float_code(text) || joins && float_digits(text).is_some();
        self.last.take_if(|(last, _)| !dictionary::is_same(last, texts));
        let (_, mended) = self.last.get_or_insert_with(|| {
            let cleaned = texts.iter().map(|text| clean(text.unwrap_or_default()));
            let mend = |text| float_digits(text).filter(|_| joins).unwrap_or(text);
            let mended = texts.iter().flatten().any(may_be_dirty).then(|| Mended {
                has_floats: self.kind != ColumnKind::Any && cleaned.clone().any(|text| is_float(&text)),
                texts: StringArray::from_iter_values(cleaned.map(mend)).into(),
            });
            (texts.clone(), mended)
        });
        let Some(Mended { texts, has_floats }) = mended else { return Ok(array) };

        if *has_floats && self.float.is_none() {
            self.float = Labels::new(&array)?.counts().map(|(text, _)| clean(text)).find(is_float).map(Into::into);
        }
        let keys: UInt32Array =
            keys.iter().map(|key| key.filter(|&key| texts.value_length(key as usize) > 0)).collect();
        Ok(Arc::new(DictionaryArray::try_new(keys, texts.clone())?))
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
    fn batches_that_share_a_dirty_dictionary_share_the_clean_one_and_only_a_float_in_use_counts() {
        let array = labels(&(Arc::new(StringArray::from(vec![" A", "501.0"])) as ArrayRef)).unwrap();
        let mut cleaner = Cleaner::new(ColumnKind::Id);
        let first = cleaner.labels(&array.slice(0, 1)).unwrap();
        assert_eq!(cleaner.float, None);
        let second = cleaner.labels(&array.slice(1, 1)).unwrap();
        assert_eq!(cleaner.float.as_deref(), Some("501.0"));
        let [first, second] = [&first, &second].map(|array| array.as_any_dictionary().values().as_string());
        assert!(dictionary::is_same(first, second));
    }

    #[test]
    fn an_id_loses_its_point_and_a_code_keeps_it_and_neither_in_silence() {
        assert_eq!(cleaned(ColumnKind::Id, &["501.0 "]), (vec![Some("501".into())], Some("501.0".into())));
        assert_eq!(cleaned(ColumnKind::Code, &["501.0"]), (vec![Some("501.0".into())], Some("501.0".into())));
        assert_eq!(cleaned(ColumnKind::Code, &["2.0"]), (vec![Some("2.0".into())], None));
    }
}
