//! A column of ids as Parquet holds it, so that work is done once for each distinct id instead of once for each row.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, DictionaryArray, Int32Array, RecordBatch, StringArray};
use arrow::datatypes::Int32Type;
use itertools::Itertools;
use xxhash_rust::xxh3::xxh3_64;

use crate::error::{Error, Result};

/// A dictionary of text, and each row's place in it.
pub struct Labels<'a> {
    keys: &'a Int32Array,
    values: &'a StringArray,
}

impl<'a> Labels<'a> {
    /// `array` must have been selected as ids or codes.
    pub fn new(array: &'a dyn Array) -> Result<Self> {
        let dictionary = array.as_dictionary_opt::<Int32Type>();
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
        let keys = Int32Array::from_iter_values(rows.map(|key| key as i32));
        Ok(Arc::new(DictionaryArray::try_new(keys, dictionary.clone())?))
    }

    /// Most columns have no nulls, and their loop need not look for any.
    fn each_row<T: Copy>(&self, null: T, mut of_key: impl FnMut(usize) -> T) -> Vec<T> {
        match self.keys.null_count() {
            0 => self.keys.values().iter().map(|&key| of_key(key as usize)).collect(),
            _ => self.keys.iter().map(|key| key.map_or(null, |key| of_key(key as usize))).collect(),
        }
    }
}

/// The translation of the last dictionary that a thread met. A row group's batches all share one.
pub struct Memo<T> {
    dictionary: Option<StringArray>,
    /// One for each entry, and then one for null.
    values: Vec<T>,
}

impl<T> Default for Memo<T> {
    fn default() -> Self {
        Self { dictionary: None, values: Vec::new() }
    }
}

impl<T: Copy> Memo<T> {
    /// Translates a column. `all` must give the same for the same text every time, and also sees texts of no row.
    pub fn translate<'a>(
        &'a mut self,
        labels: &Labels<'a>,
        null: T,
        all: impl FnOnce(&mut dyn Iterator<Item = &str>) -> Vec<T>,
    ) -> Translated<'a, T> {
        let Labels { keys, values } = *labels;
        if !self.dictionary.as_ref().is_some_and(|last| last.to_data().ptr_eq(&values.to_data())) {
            self.values = all(&mut values.iter().map(Option::unwrap_or_default));
            self.values.push(null);
            self.dictionary = Some(values.clone());
        }
        let keys = match keys.null_count() {
            0 => Cow::Borrowed(&keys.values()[..]),
            _ => labels.each_row(values.len() as i32, |key| key as i32).into(),
        };
        Translated { keys, values: &self.values }
    }
}

/// A column whose rows are looked up in a [`Memo`] as they are asked for.
pub struct Translated<'a, T> {
    keys: Cow<'a, [i32]>,
    values: &'a [T],
}

impl<T: Copy> Translated<'_, T> {
    /// One row's value.
    pub fn get(&self, row: usize) -> T {
        self.values[self.keys[row] as usize]
    }

    /// The values of some rows.
    pub fn range(&self, rows: Range<usize>) -> impl Iterator<Item = T> {
        self.keys[rows].iter().map(|&key| self.values[key as usize])
    }
}

impl Memo<u64> {
    /// Each row's hash, which unlike a number does not depend on the order of reading. A null's is zero.
    pub fn hashes<'a>(&'a mut self, labels: &Labels<'a>) -> Translated<'a, u64> {
        self.translate(labels, 0, |texts| texts.map(|text| xxh3_64(text.as_bytes())).collect())
    }
}
