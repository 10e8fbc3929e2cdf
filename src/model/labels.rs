//! Ids as small integers, so that hot loops never hash or compare text.

use std::sync::{Arc, PoisonError, RwLock, RwLockReadGuard};

use arrow::array::{Array, ArrayRef, AsArray, DictionaryArray, Int32Array, RecordBatch, StringArray};
use arrow::datatypes::Int32Type;
use indexmap::IndexSet;

use crate::error::{Error, Result};

/// A column of ids as Parquet holds it: a dictionary, and each row's place in it.
pub struct Labels<'a> {
    keys: &'a Int32Array,
    values: &'a StringArray,
}

impl<'a> Labels<'a> {
    pub fn new(array: &'a dyn Array) -> Result<Self> {
        let dictionary = array.as_dictionary_opt::<Int32Type>();
        dictionary
            .and_then(|array| Some(Self { keys: array.keys(), values: array.values().as_string_opt()? }))
            .ok_or_else(|| Error::fault(format!("expected a column of ids, found {}", array.data_type())))
    }

    pub fn of(batch: &'a RecordBatch, column: &str) -> Result<Self> {
        Self::new(batch.column(batch.schema_ref().index_of(column)?))
    }

    pub fn get(&self, row: usize) -> Option<&'a str> {
        self.keys.is_valid(row).then(|| self.values.value(self.keys.value(row) as usize))
    }

    /// Translates every row, calling `translate` once for each dictionary entry in use.
    pub fn map<T: Copy>(&self, null: T, mut translate: impl FnMut(&'a str) -> T) -> Vec<T> {
        let mut known = vec![None; self.values.len()];
        let mut lookup =
            |key: i32| *known[key as usize].get_or_insert_with(|| translate(self.values.value(key as usize)));
        match self.keys.null_count() {
            0 => self.keys.values().iter().map(|&key| lookup(key)).collect(),
            _ => self.keys.iter().map(|key| key.map_or(null, &mut lookup)).collect(),
        }
    }

    pub fn dictionary(&self) -> &'a StringArray {
        self.values
    }

    /// Gives every row the translation of its dictionary entry.
    pub fn spread<T: Copy>(&self, null: T, by_entry: &[T]) -> Vec<T> {
        match self.keys.null_count() {
            0 => self.keys.values().iter().map(|&key| by_entry[key as usize]).collect(),
            _ => self.keys.iter().map(|key| key.map_or(null, |key| by_entry[key as usize])).collect(),
        }
    }

    /// How many rows hold each dictionary entry in use.
    pub fn counts(&self) -> impl Iterator<Item = (&'a str, u64)> {
        let mut counts = vec![0_u32; self.values.len()];
        match self.keys.null_count() {
            0 => self.keys.values().iter().for_each(|&key| counts[key as usize] += 1),
            _ => self.keys.iter().flatten().for_each(|key| counts[key as usize] += 1),
        }
        let values = self.values;
        counts.into_iter().enumerate().filter(|&(_, n)| n > 0).map(move |(key, n)| (values.value(key), n.into()))
    }

    /// The way back: a column from a dictionary and each row's place in it.
    pub fn column(dictionary: &ArrayRef, rows: impl Iterator<Item = u32>) -> Result<ArrayRef> {
        let keys = Int32Array::from_iter_values(rows.map(u32::cast_signed));
        Ok(Arc::new(DictionaryArray::try_new(keys, dictionary.clone())?))
    }
}

type NameSet = IndexSet<Arc<str>, foldhash::fast::RandomState>;

/// Numbers names from zero, in the order that any thread first meets them.
#[derive(Debug, Default)]
pub struct Names(RwLock<NameSet>);

impl Names {
    /// Stands for a null, or for a name that has no number.
    pub const NONE: u32 = u32::MAX;

    pub fn number(&self, name: &str) -> u32 {
        Self::insert(&mut self.0.write().unwrap_or_else(PoisonError::into_inner), name)
    }

    pub fn number_column(&self, batch: &RecordBatch, column: &str) -> Result<Vec<u32>> {
        let mut names = self.0.write().unwrap_or_else(PoisonError::into_inner);
        Ok(Labels::of(batch, column)?.map(Self::NONE, |name| Self::insert(&mut names, name)))
    }

    pub fn find(&self, name: &str) -> Option<u32> {
        self.read().get_index_of(name).map(|number| number as u32)
    }

    pub fn find_all(&self, labels: &Labels) -> Vec<u32> {
        let names = self.read();
        labels.map(Self::NONE, |name| names.get_index_of(name).map_or(Self::NONE, |number| number as u32))
    }

    pub fn name(&self, number: u32) -> Arc<str> {
        self.read()[number as usize].clone()
    }

    pub fn count(&self) -> u32 {
        self.read().len() as u32
    }

    /// Every name, at the index of its number.
    pub fn all(&self) -> Vec<Arc<str>> {
        self.read().iter().cloned().collect()
    }

    pub fn dictionary(&self) -> ArrayRef {
        Arc::new(StringArray::from_iter_values(self.read().iter()))
    }

    fn insert(names: &mut NameSet, name: &str) -> u32 {
        names.get_index_of(name).unwrap_or_else(|| names.insert_full(name.into()).0) as u32
    }

    fn read(&self) -> RwLockReadGuard<'_, NameSet> {
        self.0.read().unwrap_or_else(PoisonError::into_inner)
    }
}
