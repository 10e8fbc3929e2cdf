//! Hands out the [`Number`]s that stand for names.

use std::marker::PhantomData;
use std::sync::{Arc, PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard};

use arrow::array::{ArrayRef, RecordBatch, StringArray};
use indexmap::IndexSet;

use super::labels::Labels;
use super::number::Number;
use crate::error::Result;

type NameSet = IndexSet<Arc<str>, foldhash::fast::RandomState>;

/// Numbers names in the order that any thread first meets them.
#[derive(Debug)]
pub struct Names<N>(RwLock<NameSet>, PhantomData<N>);

impl<N> Default for Names<N> {
    fn default() -> Self {
        Self(RwLock::default(), PhantomData)
    }
}

impl<N: Number> Names<N> {
    /// The name's number, which is new if the name is.
    pub fn number(&self, name: &str) -> N {
        insert(&mut self.write(), name)
    }

    /// The same for many names, under one lock.
    pub fn number_all<'a>(&self, all: impl Iterator<Item = &'a str>) -> Vec<N> {
        let mut names = self.write();
        all.map(|name| insert(&mut names, name)).collect()
    }

    /// The number of every row of a key column, which has no nulls.
    pub fn number_column(&self, batch: &RecordBatch, column: &str) -> Result<Vec<N>> {
        Ok(Labels::of(batch, column)?.map_at_once(N::at(0), |used| self.number_all(used.iter().copied())))
    }

    /// `None` for a name that has not been met.
    pub fn find(&self, name: &str) -> Option<N> {
        self.read().get_index_of(name).map(N::at)
    }

    /// [`Self::find`] for every row.
    pub fn find_all(&self, labels: &Labels) -> Vec<Option<N>> {
        let names = self.read();
        labels.map(None, |name| names.get_index_of(name).map(N::at))
    }

    /// The name that `number` stands for.
    pub fn name(&self, number: N) -> Arc<str> {
        self.read()[number.index()].clone()
    }

    /// Every number that has been handed out so far, in order.
    pub fn numbers(&self) -> impl ExactSizeIterator<Item = N> + Send + use<N> {
        (0..self.read().len()).map(N::at)
    }

    /// Every name, in order of number.
    pub fn all(&self) -> Vec<Arc<str>> {
        self.read().iter().cloned().collect()
    }

    /// Every name, as the dictionary of a column.
    pub fn dictionary(&self) -> ArrayRef {
        Arc::new(StringArray::from_iter_values(self.read().iter()))
    }

    fn read(&self) -> RwLockReadGuard<'_, NameSet> {
        self.0.read().unwrap_or_else(PoisonError::into_inner)
    }

    fn write(&self) -> RwLockWriteGuard<'_, NameSet> {
        self.0.write().unwrap_or_else(PoisonError::into_inner)
    }
}

fn insert<N: Number>(names: &mut NameSet, name: &str) -> N {
    N::at(names.get_index_of(name).unwrap_or_else(|| names.insert_full(name.into()).0))
}
