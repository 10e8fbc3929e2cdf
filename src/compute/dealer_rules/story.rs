//! One dealer's stored rules, day by day.

use std::collections::BTreeMap;

use itertools::{EitherOrBoth, Itertools};
use serde::Serialize;

use crate::error::Result;
use crate::model::{Day, Id, Labels, Rows, Verdict};

/// A cell within one dealer.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Cell {
    pub base_model_id: Id,
    pub attribute_type: String,
    pub attribute_code: String,
}

/// A rule that came, went or flipped.
#[derive(Serialize)]
pub struct Event {
    pub partition: Day,
    #[serde(flatten)]
    pub cell: Cell,
    pub from: Option<Verdict>,
    pub to: Option<Verdict>,
}

/// What the rules table has for a dealer on each of some days.
#[derive(Default)]
pub struct Story(pub BTreeMap<Day, BTreeMap<Cell, Verdict>>);

impl Story {
    /// Adds a day, from what [`super::Stored::select`] asks for.
    pub fn read(&mut self, rows: Rows, dealer: &str) -> Result<()> {
        let (day, base_type) = (rows.today.day, rows.id_type("base_model_id")?);
        let threads = rows.fold(|rules: &mut Vec<_>, batch| {
            let [bases, types, codes, verdicts] =
                ["base_model_id", "attribute_type", "attribute_code", "rule"].map(|name| Labels::of(batch, name));
            let (bases, types, codes, verdicts) = (bases?, types?, codes?, verdicts?);
            let rule = |row| {
                let cell = Cell {
                    base_model_id: base_type.id(bases.get(row)?),
                    attribute_type: types.get(row)?.into(),
                    attribute_code: codes.get(row)?.into(),
                };
                Some((cell, verdicts.get(row)?.parse().ok()?))
            };
            let is_own = Labels::of(batch, "dealer_id")?.map(false, |id| id == dealer);
            rules.extend(is_own.into_iter().positions(|is_own| is_own).filter_map(rule));
            Ok(())
        })?;
        self.0.insert(day, threads.into_iter().flatten().collect());
        Ok(())
    }

    /// Every difference between one day and the next, newest first.
    pub fn events(&self) -> Vec<Event> {
        let mut events = Vec::new();
        for ((&partition, after), (_, before)) in self.0.iter().rev().tuple_windows() {
            for sides in before.iter().merge_join_by(after, |old, new| old.0.cmp(new.0)) {
                let (from, to) = sides.clone().map_any(|old| *old.1, |new| *new.1).left_and_right();
                let (cell, _) = EitherOrBoth::into_left(sides);
                events.extend((from != to).then(|| Event { partition, cell: cell.clone(), from, to }));
            }
        }
        events
    }
}
