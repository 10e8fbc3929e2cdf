//! Values grouped by a [`Number`], in lists instead of maps.

use std::marker::PhantomData;

use super::number::Number;

/// A value for each number, which starts as the default.
pub struct Groups<N, T>(Vec<T>, PhantomData<N>);

impl<N, T> Default for Groups<N, T> {
    fn default() -> Self {
        Self(Vec::new(), PhantomData)
    }
}

impl<N: Number, T: Default> Groups<N, T> {
    /// The value for `number`, made if there is none yet.
    pub fn entry(&mut self, number: N) -> &mut T {
        if self.0.len() <= number.index() {
            self.0.resize_with(number.index() + 1, T::default);
        }
        &mut self.0[number.index()]
    }

    /// `None`, or the default, for a number that has had no entry.
    pub fn get(&self, number: N) -> Option<&T> {
        self.0.get(number.index())
    }

    /// Every number up to the highest that has had an entry, with its value.
    pub fn iter(&self) -> impl Iterator<Item = (N, &T)> {
        self.0.iter().enumerate().map(|(index, value)| (N::at(index), value))
    }
}

/// The values must come in order of number, from the first.
impl<N, T> FromIterator<T> for Groups<N, T> {
    fn from_iter<I: IntoIterator<Item = T>>(values: I) -> Self {
        Self(values.into_iter().collect(), PhantomData)
    }
}

/// The [`Groups`] that several threads have filled. They stay apart, because merging them would copy every row.
pub struct Gathered<N, T>(Vec<Groups<N, T>>);

impl<N, T> Default for Gathered<N, T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<N, T> From<Vec<Groups<N, T>>> for Gathered<N, T> {
    fn from(threads: Vec<Groups<N, T>>) -> Self {
        Self(threads)
    }
}

impl<N, T> Extend<Groups<N, T>> for Gathered<N, T> {
    fn extend<I: IntoIterator<Item = Groups<N, T>>>(&mut self, threads: I) {
        self.0.extend(threads);
    }
}

impl<N: Number, T: Default> Gathered<N, T> {
    /// Each thread's value for `number`.
    pub fn parts(&self, number: N) -> impl Iterator<Item = &T> + Clone {
        self.0.iter().filter_map(move |groups| groups.get(number))
    }

    /// Every number up to the highest that any thread has a value for.
    pub fn numbers(&self) -> impl Iterator<Item = N> {
        (0..self.0.iter().map(|groups| groups.0.len()).max().unwrap_or(0)).map(N::at)
    }

    /// Each thread's value for every number.
    pub fn all_parts(&self) -> impl Iterator<Item = &T> {
        self.0.iter().flat_map(|groups| &groups.0)
    }
}

impl<N: Number, T: Copy> Gathered<N, Vec<T>> {
    /// Every thread's rows for `number`, in one list.
    pub fn rows(&self, number: N) -> Vec<T> {
        self.parts(number).map(Vec::as_slice).collect::<Vec<_>>().concat()
    }
}
