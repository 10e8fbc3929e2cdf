//! A vehicle's option codes, in about a byte each. A national market has some sixty million.

use itertools::Either;

use crate::model::Runs;

/// A code's place in its model's list.
pub type Place = u16;

/// Stands before the two bytes of a place that does not fit in one.
const WIDE: u8 = u8::MAX;

/// The places of one row's codes. They are in no order, and may repeat.
#[derive(Clone, Copy, PartialEq)]
pub struct Build<'a>(&'a [u8]);

impl Build<'_> {
    /// Unpacks it.
    pub fn places(self) -> impl Iterator<Item = Place> {
        let mut bytes = self.0.iter().copied();
        std::iter::from_fn(move || match bytes.next()? {
            WIDE => Some(Place::from_le_bytes([bytes.next()?, bytes.next()?])),
            place => Some(place.into()),
        })
    }
}

/// Rows of one model, each with its build.
pub struct Builds<R>(Runs<R, u8>);

impl<R> Default for Builds<R> {
    fn default() -> Self {
        Self(Runs::default())
    }
}

impl<R: Copy> Builds<R> {
    /// Adds a row.
    pub fn add(&mut self, row: R, places: &[Place]) {
        if places.iter().fold(0, |highest, &place| place.max(highest)) < WIDE.into() {
            return self.0.add(row, places.iter().map(|&place| place as u8));
        }
        let bytes = places.iter().flat_map(|place| match place.to_le_bytes() {
            [low, 0] if low < WIDE => Either::Left([low].into_iter()),
            [low, high] => Either::Right([WIDE, low, high].into_iter()),
        });
        self.0.add(row, bytes);
    }

    /// Every row.
    pub fn iter(&self) -> impl Iterator<Item = (R, Build<'_>)> {
        self.0.iter().map(|(&row, bytes)| (row, Build(bytes)))
    }
}

#[cfg(test)]
mod tests {
    use itertools::Itertools;
    use proptest::collection::vec;
    use proptest::prelude::*;

    use super::*;
    use crate::model::testing::seeded;

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn every_place_comes_back(
            rows in vec(vec(prop_oneof![0..9_u16, 253..258_u16, 510..513_u16, any::<u16>()], 0..4), 0..6)
        ) {
            let mut builds = Builds::default();
            rows.iter().for_each(|places| builds.add((), places));
            prop_assert_eq!(builds.iter().map(|(_, build)| build.places().collect_vec()).collect_vec(), rows);
        }
    }
}
