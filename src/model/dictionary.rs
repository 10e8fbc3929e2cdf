//! Work on a column of ids that is done once for each dictionary, however many batches share it.

use std::borrow::Cow;
use std::ops::Range;

use arrow::array::{Array, StringArray};
use foldhash::HashMap;
use xxhash_rust::xxh3::xxh3_64;

use super::labels::Labels;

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
        if !self.dictionary.as_ref().is_some_and(|last| is_same(last, values)) {
            self.values = all(&mut values.iter().map(Option::unwrap_or_default));
            self.values.push(null);
            self.dictionary = Some(values.clone());
        }
        let keys = match keys.null_count() {
            0 => Cow::Borrowed(&keys.values()[..]),
            _ => labels.each_row(values.len() as u32, |key| key as u32).into(),
        };
        Translated { keys, values: &self.values }
    }
}

/// A column whose rows are looked up in a [`Memo`] as they are asked for.
pub struct Translated<'a, T> {
    keys: Cow<'a, [u32]>,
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

/// How many rows hold each text, over many batches.
#[derive(Default)]
pub struct Tally {
    totals: HashMap<String, u64>,
    /// The last dictionary, with the counts that are not yet in the totals.
    dictionary: Option<StringArray>,
    by_entry: Vec<u64>,
}

impl Tally {
    /// Counts a column.
    pub fn add(&mut self, labels: &Labels) {
        if !self.dictionary.as_ref().is_some_and(|last| is_same(last, labels.values)) {
            self.settle();
            self.by_entry.resize(labels.values.len(), 0);
            self.dictionary = Some(labels.values.clone());
        }
        let counts = &mut self.by_entry[..];
        labels.each_row((), |key| counts[key] += 1);
    }

    /// Every text that some row holds.
    pub fn totals(mut self) -> HashMap<String, u64> {
        self.settle();
        self.totals
    }

    fn settle(&mut self) {
        for (text, rows) in self.dictionary.iter().flatten().zip(self.by_entry.drain(..)).filter(|&(_, rows)| rows > 0)
        {
            let text = text.unwrap_or_default();
            match self.totals.get_mut(text) {
                Some(total) => *total += rows,
                None => drop(self.totals.insert(text.to_owned(), rows)),
            }
        }
    }
}

/// Whether two dictionaries are one in memory. Whoever asks holds the first, so its memory cannot have been reused.
pub fn is_same(a: &StringArray, b: &StringArray) -> bool {
    a.offsets().ptr_eq(b.offsets()) && a.values().ptr_eq(b.values())
}

#[cfg(test)]
mod tests {
    use arrow::array::DictionaryArray;
    use arrow::datatypes::UInt32Type;

    use super::*;

    #[test]
    fn a_new_dictionary_of_the_same_size_is_not_taken_for_the_last() {
        let columns = [[Some("a"), None, Some("bb")], [Some("bb"), Some("bb"), Some("a")]];
        let (mut memo, mut tally, mut lengths) = (Memo::default(), Tally::default(), Vec::new());
        for column in columns.map(DictionaryArray::<UInt32Type>::from_iter) {
            for batch in [column.slice(0, 2), column.slice(2, 1)] {
                let labels = Labels::new(&batch).unwrap();
                tally.add(&labels);
                lengths.extend(memo.translate(&labels, 0, |texts| texts.map(str::len).collect()).range(0..batch.len()));
            }
        }
        assert_eq!(lengths, [1, 0, 2, 2, 2, 1]);
        assert_eq!(tally.totals(), HashMap::from_iter([("a".into(), 2), ("bb".into(), 3)]));
    }
}
