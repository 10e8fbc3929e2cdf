//! Compares profiles, one day after another.
//!
//! The limits are for one night. Over a gap they widen with the square root of its days, as the spread of a random walk
//! does. That alone would accept a broken feed once it had been broken for long enough, so a figure that was refused
//! keeps the one-night limit until it moves back.

use serde::Serialize;

use super::profile::{Figure, Measure, Profile};
use crate::model::settings::AuditLimits;
use crate::model::{Day, StoredProfile, Verdict};

/// A change of this many or fewer is chance, however small the market.
const FEW_ROWS: f64 = 50.0;
const FEW_NAMES: f64 = 2.0;
const FEW_FLIPS: u64 = 20;
/// Real rules hardly flip, even over weeks, and a flip that is refused night after night must not wear the limit down.
const MOST_WIDENING_FOR_FLIPS: f64 = 2.0;
/// However long the gap, half a table is not drift.
const WIDEST_FALL: f64 = 0.45;

/// What a move suggests.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    /// A load that has not finished, or was cut short.
    MissingRows,
    /// The rows are there, and say something else.
    ChangedValues,
}

/// A figure that is past its limit.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Move {
    pub figure: String,
    pub from: f64,
    pub to: f64,
    /// As it applied, after any widening.
    pub limit: f64,
    /// The key under `audit` that sets the limit.
    pub setting: &'static str,
    pub cause: Cause,
}

/// Holds the last accepted day, and what was wrong with the last day since.
pub struct Judge {
    limits: AuditLimits,
    day: Day,
    accepted: StoredProfile,
    refused: Vec<Move>,
}

impl Judge {
    /// Starts from a day that is known to be good.
    pub fn new(limits: AuditLimits, day: Day, accepted: StoredProfile) -> Self {
        Self { limits, day, accepted, refused: Vec::new() }
    }

    /// The last accepted day.
    pub fn baseline(&self) -> Day {
        self.day
    }

    /// Whether `day` would pass even if no time had gone by, so that the days between need no look.
    pub fn passes_outright(&self, day: Day, profile: &Profile) -> bool {
        profile.figures.iter().all(|figure| self.compare(figure, day, 1.0).is_none())
    }

    /// The figures of `day` that are past their limits.
    pub fn moves(&self, day: Day, profile: &Profile) -> Vec<Move> {
        let widening = |figure| if self.is_still_off(figure) { 1.0 } else { widening(self.day, day) };
        profile.figures.iter().filter_map(|figure| self.compare(figure, day, widening(figure))).collect()
    }

    /// Takes account of a day on the way to the one in question. If it passes, it becomes the baseline.
    pub fn observe(&mut self, day: Day, profile: &Profile) {
        self.refused = self.moves(day, profile);
        if self.refused.is_empty() {
            (self.day, self.accepted) = (day, profile.stored());
        }
    }

    /// Whether too many of the `had` rules with one verdict have `flipped` between two days.
    pub fn flips(limits: &AuditLimits, days: [Day; 2], verdict: Verdict, had: u64, flipped: u64) -> Option<Move> {
        let limit = limits.max_flip_fraction * widening(days[0], days[1]).min(MOST_WIDENING_FOR_FLIPS);
        (flipped > FEW_FLIPS && flipped as f64 > limit * had as f64).then(|| Move {
            figure: format!("{verdict}_rules_not_flipped"),
            from: had as f64,
            to: had.saturating_sub(flipped) as f64,
            limit,
            setting: "max_flip_fraction",
            cause: Cause::ChangedValues,
        })
    }

    /// Whether the figure was refused the day before, and has not come a quarter of the way back since.
    fn is_still_off(&self, figure: &Figure) -> bool {
        let refused = self.refused.iter().find(|moved| moved.figure == figure.name);
        refused.is_some_and(|moved| (figure.value - moved.to) / (moved.from - moved.to) < 0.25)
    }

    fn compare(&self, figure: &Figure, day: Day, widening: f64) -> Option<Move> {
        let (from, to) = (self.accepted.figure(&figure.name)?, figure.value);
        // A backfill may have only a later day to compare with, and the limits are for time that runs forwards.
        let (earlier, later) = if day < self.day { (to, from) } else { (from, to) };
        let (setting, limit) = self.limit(figure.measure, later < earlier)?;
        let widened = limit * widening;
        let limit = if later < earlier { widened.min(WIDEST_FALL).max(limit) } else { widened };
        let change = (to - from).abs();
        let is_past = match figure.measure {
            Measure::Volume => change > FEW_ROWS && change > limit * earlier,
            Measure::Partnered { of } | Measure::Filled { of } => change * of as f64 > FEW_ROWS && change > limit,
            Measure::Mean { of } => change * of as f64 > FEW_ROWS && change > limit * earlier,
            Measure::Catalog { each } => change > FEW_NAMES * f64::from(each) && change > limit * earlier,
            _ => change > FEW_NAMES && change > limit * earlier,
        };
        let counts_rows = !matches!(figure.measure, Measure::Filled { .. } | Measure::Mean { .. });
        let cause = if counts_rows && to < from { Cause::MissingRows } else { Cause::ChangedValues };
        // A share or a catalog that is better than the baseline's is never a fault.
        let only_falls = !matches!(figure.measure, Measure::Volume | Measure::Dealers | Measure::Mean { .. });
        let moved = || Move { figure: figure.name.clone(), from, to, limit, setting, cause };
        (is_past && !(only_falls && to > from)).then(moved)
    }

    fn limit(&self, measure: Measure, fell: bool) -> Option<(&'static str, f64)> {
        let limits = &self.limits;
        match measure {
            Measure::Context => None,
            Measure::Volume if fell => Some(("max_fall", limits.max_fall)),
            Measure::Volume => Some(("max_rise", limits.max_rise)),
            Measure::Dealers => Some(("max_dealer_change", limits.max_dealer_change)),
            Measure::ActiveDealers if fell => Some(("max_dealer_change", limits.max_dealer_change)),
            Measure::Catalog { .. } if fell => Some(("max_catalog_fall", limits.max_catalog_fall)),
            Measure::Orderable if fell => Some(("max_orderable_fall", limits.max_orderable_fall)),
            Measure::ActiveDealers | Measure::Catalog { .. } | Measure::Orderable => None,
            Measure::Partnered { .. } => Some(("max_share_fall", limits.max_share_fall)),
            Measure::Filled { .. } => Some(("max_filled_fall", limits.max_filled_fall)),
            Measure::Mean { .. } => Some(("max_codes_change", limits.max_codes_change)),
        }
    }
}

fn widening(a: Day, b: Day) -> f64 {
    ((a - b).num_days().abs().max(1) as f64).sqrt()
}

#[cfg(test)]
mod tests {
    use chrono::Days;
    use proptest::prelude::*;

    use super::*;
    use crate::model::testing::seeded;

    const MODELS: Measure = Measure::Catalog { each: 1 };

    fn day(number: u64) -> Day {
        Day::default() + Days::new(number)
    }

    fn profile(count: u64, measure: Measure) -> Profile {
        let mut profile = Profile::default();
        profile.count("figure", count, measure);
        profile
    }

    fn judge(on: u64, count: u64, measure: Measure) -> Judge {
        Judge::new(AuditLimits::default(), day(on), profile(count, measure).stored())
    }

    /// Whether each night after the first is accepted.
    fn nights(vehicles: &[u64]) -> Vec<bool> {
        let mut judge = judge(0, vehicles[0], Measure::Volume);
        let night = |(number, &count)| {
            judge.observe(day(number), &profile(count, Measure::Volume));
            judge.baseline() == day(number)
        };
        (1..).zip(&vehicles[1..]).map(night).collect()
    }

    #[test]
    fn a_move_at_the_limit_passes_and_one_past_it_does_not() {
        for (measure, from, passes, fails, cause) in [
            (Measure::Volume, 10_000, 9_200, 9_199, Cause::MissingRows),
            (Measure::Volume, 10_000, 12_500, 12_501, Cause::ChangedValues),
            (Measure::Volume, 100, 50, 49, Cause::MissingRows),
            (Measure::Dealers, 1_000, 970, 969, Cause::MissingRows),
            (Measure::Dealers, 12, 10, 9, Cause::MissingRows),
            (MODELS, 100, 95, 94, Cause::MissingRows),
            (Measure::Orderable, 100, 85, 84, Cause::MissingRows),
        ] {
            let moves = |to| judge(0, from, measure).moves(day(1), &profile(to, measure));
            assert_eq!(moves(passes), [], "{measure:?}");
            assert_eq!(moves(fails).iter().map(|moved| moved.cause).collect::<Vec<_>>(), [cause], "{measure:?}");
        }
    }

    #[test]
    fn a_catalog_may_triple() {
        assert_eq!(judge(0, 100, MODELS).moves(day(1), &profile(300, MODELS)), []);
        assert_eq!(judge(1, 300, MODELS).moves(day(0), &profile(100, MODELS)), []);
    }

    #[test]
    fn a_backfill_reads_a_later_baseline_forwards() {
        let moves = |count| judge(1, 12_000, Measure::Volume).moves(day(0), &profile(count, Measure::Volume));
        assert_eq!(moves(10_000), []);
        assert_eq!(moves(9_000)[0].cause, Cause::MissingRows);
    }

    #[test]
    fn a_gap_of_weeks_allows_drift_but_not_half_a_table() {
        let moves = |count| judge(0, 10_000, Measure::Volume).moves(day(200), &profile(count, Measure::Volume));
        assert_eq!((moves(7_000).len(), moves(5_000).len()), (0, 1));
    }

    #[test]
    fn a_good_night_after_bad_ones_gets_the_limit_of_its_gap() {
        assert_eq!(nights(&[10_000, 8_000, 7_900, 9_100]), [false, false, true]);
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn a_fall_that_stays_is_never_accepted(left in 1_000..9_100_u64, count in 1..60_usize) {
            let vehicles = [vec![10_000], vec![left; count]].concat();
            prop_assert_eq!(nights(&vehicles), vec![false; count]);
        }

        #[test]
        fn steady_drift_is_always_accepted(percents in prop::collection::vec(94..=116_u64, 1..40)) {
            let mut vehicles = vec![1_000_000];
            percents.iter().for_each(|percent| vehicles.push(vehicles[vehicles.len() - 1] * percent / 100));
            prop_assert_eq!(nights(&vehicles), vec![true; percents.len()]);
        }
    }
}
