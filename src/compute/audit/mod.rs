//! Does tonight's input look like the last that was accepted?
//!
//! Rules churn from night to night, but the inputs behind them are steady. So each step sums its inputs up in a
//! [`Profile`], and a [`Judge`] compares that with an earlier one. If 72,000 vehicles were counted last night and
//! 58,000 tonight, `vehicles` has fallen by 19% where 8% is allowed: that is a [`Move`], and the night is refused.

mod judge;
mod profile;

use serde::Serialize;

pub use judge::{Cause, Judge, Move};
pub use profile::{Join, Measure, Profile, WeakJoin};

use crate::model::{Day, StoredAudit};

/// What the audit of one step found.
#[derive(Clone, Debug, Serialize)]
pub struct Audit {
    pub profile: Profile,
    /// The accepted day that the profile was compared with. A first run has none.
    pub baseline: Option<Day>,
    pub moves: Vec<Move>,
    /// Something moved, and nobody allowed it.
    pub refused: bool,
    /// The first day that had exactly tonight's inventory, if that is not tonight.
    pub frozen_since: Option<Day>,
}

impl Audit {
    /// With `allowed`, the moves are reported and refuse nothing.
    pub fn new(profile: Profile, baseline: Option<Day>, moves: Vec<Move>, allowed: bool) -> Self {
        Self { profile, baseline, refused: !moves.is_empty() && !allowed, moves, frozen_since: None }
    }

    /// The part that is kept with the day's rows.
    pub fn stored(&self) -> StoredAudit {
        StoredAudit { inputs: self.profile.stored(), allowed: !self.moves.is_empty(), frozen_since: self.frozen_since }
    }

    /// Whether rows are missing, which the rest of a load may yet bring.
    pub fn may_be_late(&self) -> bool {
        self.moves.iter().any(|moved| moved.cause == Cause::MissingRows)
    }
}
