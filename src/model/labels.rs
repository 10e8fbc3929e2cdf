//! A column of ids as Parquet holds it, so that work is done once for each distinct id instead of once for each row.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, DictionaryArray, RecordBatch, StringArray, UInt32Array};
use arrow::datatypes::UInt32Type;
use itertools::Itertools;

use crate::error::{Error, Result};

/// A dictionary of text, and each row's place in it.
pub struct Labels<'a> {
    pub(super) keys: &'a UInt32Array,
    pub(super) values: &'a StringArray,
}

impl<'a> Labels<'a> {
    /// `array` must have been selected as ids or codes.
    pub fn new(array: &'a dyn Array) -> Result<Self> {
        let dictionary = array.as_dictionary_opt::<UInt32Type>();
        dictionary
            .and_then(|array| Some(Self { keys: array.keys(), values: array.values().as_string_opt()? }))
            .ok_or_else(|| Error::fault(format!("expected a column of ids, found {}", array.data_type())))
    }

    /// One column of a batch.
    pub fn of(batch: &'a RecordBatch, column: &str) -> Result<Self> {
        Self::new(batch.column(batch.schema_ref().index_of(column)?))
    }

    /// One row's text.
    pub fn get(&self, row: usize) -> Option<&'a str> {
        self.keys.is_valid(row).then(|| self.values.value(self.keys.value(row) as usize))
    }

    /// Translates every row, calling `translate` once for each dictionary entry in use.
    pub fn map<T: Copy>(&self, null: T, mut translate: impl FnMut(&'a str) -> T) -> Vec<T> {
        let mut known = vec![None; self.values.len()];
        self.each_row(null, |key| *known[key].get_or_insert_with(|| translate(self.values.value(key))))
    }

    /// The same, with one call for all the entries in use, so that a lock need not be held over the rows.
    pub fn map_at_once<T: Copy>(&self, null: T, translate: impl FnOnce(&[&'a str]) -> Vec<T>) -> Vec<T> {
        let mut is_used = vec![false; self.values.len()];
        self.each_row((), |key| is_used[key] = true);
        let used = is_used.into_iter().positions(|is_used| is_used).collect_vec();
        let translated = translate(&used.iter().map(|&key| self.values.value(key)).collect_vec());
        let mut by_entry = vec![null; self.values.len()];
        used.into_iter().zip(translated).for_each(|(key, value)| by_entry[key] = value);
        self.each_row(null, |key| by_entry[key])
    }

    /// How many rows hold each dictionary entry in use.
    pub fn counts(&self) -> impl Iterator<Item = (&'a str, u64)> {
        let mut counts = vec![0_u32; self.values.len()];
        self.each_row((), |key| counts[key] += 1);
        let values = self.values;
        counts.into_iter().enumerate().filter(|&(_, n)| n > 0).map(move |(key, n)| (values.value(key), n.into()))
    }

    /// The way back: a column from a dictionary and each row's place in it.
    pub fn column(dictionary: &ArrayRef, rows: impl Iterator<Item = usize>) -> Result<ArrayRef> {
        let keys = UInt32Array::from_iter_values(rows.map(|key| key as u32));
        Ok(Arc::new(DictionaryArray::try_new(keys, dictionary.clone())?))
    }

    /// Most columns have no nulls, and their loop need not look for any.
    pub(super) fn each_row<T: Copy>(&self, null: T, mut of_key: impl FnMut(usize) -> T) -> Vec<T> {
        match self.keys.null_count() {
            0 => self.keys.values().iter().map(|&key| of_key(key as usize)).collect(),
            _ => self.keys.iter().map(|key| key.map_or(null, |key| of_key(key as usize))).collect(),
        }
    }
}
