//! Rows that share most of what they say with their neighbours, kept without the repetition.

use std::ops::Range;

/// Thousands of lists that grew by doubling would take nearly twice the memory, so they grow by blocks.
const RUNS_IN_A_BLOCK: usize = 256;

/// A list of runs, each a head and some items.
pub struct Runs<H, T> {
    full: Vec<Block<H, T>>,
    last: Block<H, T>,
}

struct Block<H, T> {
    /// Each with its number of items.
    heads: Vec<(H, u32)>,
    /// Those of all the runs, end to end.
    items: Vec<T>,
}

impl<H, T> Default for Runs<H, T> {
    fn default() -> Self {
        Self { full: Vec::new(), last: Block { heads: Vec::new(), items: Vec::new() } }
    }
}

impl<H: Copy, T: Copy> Runs<H, T> {
    /// Adds a run.
    pub fn add(&mut self, head: H, own: impl IntoIterator<Item = T>) {
        let Block { heads, items } = &mut self.last;
        let before = items.len();
        items.extend(own);
        heads.push((head, (items.len() - before) as u32));
        if heads.len() == RUNS_IN_A_BLOCK {
            // These copies have no room to spare, and the originals keep theirs for the next block.
            self.full.push(Block { heads: heads.to_vec(), items: items.to_vec() });
            heads.clear();
            items.clear();
        }
    }

    /// Every run, in the order in which they were added.
    pub fn iter(&self) -> impl Iterator<Item = (&H, &[T])> + Clone {
        self.full.iter().chain([&self.last]).flat_map(|Block { heads, items }| {
            heads.iter().scan(&items[..], |rest, (head, length)| Some((head, rest.split_off(..*length as usize)?)))
        })
    }
}

/// The stretches of rows over which `key` stays the same, each with its key.
pub fn stretches<K: PartialEq>(rows: usize, key: impl Fn(usize) -> K) -> impl Iterator<Item = (K, Range<usize>)> {
    let mut start = 0;
    std::iter::from_fn(move || {
        let own = (start < rows).then(|| key(start))?;
        let end = (start + 1..rows).find(|&row| key(row) != own).unwrap_or(rows);
        Some((own, std::mem::replace(&mut start, end)..end))
    })
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;

    use super::*;
    use crate::model::testing::seeded;

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn rows_come_back_from_their_runs(rows in vec((0..3_u8, any::<u8>()), 0..900)) {
            let mut runs = Runs::default();
            for (key, range) in stretches(rows.len(), |row| rows[row].0) {
                runs.add(key, rows[range].iter().map(|row| row.1));
            }
            let back: Vec<_> = runs.iter().flat_map(|(&key, items)| items.iter().map(move |&it| (key, it))).collect();
            prop_assert_eq!(runs.iter().count(), rows.chunk_by(|a, b| a.0 == b.0).count());
            prop_assert_eq!(back, rows);
        }
    }
}
