//! One model under one check.

use serde::Serialize;

use super::population::{Model, Scope};
use crate::model::Id;
use crate::model::checks::Calibration;

/// Why a model is below its floor.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, strum::Display, strum::EnumString)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Reason {
    NeverStocked,
    StockedZero,
    Thin,
}

impl Reason {
    /// In the order that they are tried.
    pub const ALL: [Self; 3] = [Self::NeverStocked, Self::StockedZero, Self::Thin];
}

/// A model against its floor.
#[derive(Clone, Debug, Serialize)]
pub struct Grade {
    pub model_id: Id,
    pub model_year: i64,
    pub in_scope: bool,
    pub candidates: u64,
    pub floor: u64,
    /// Set when the model is below its floor, in scope or not.
    pub reason: Option<Reason>,
}

impl Grade {
    /// Models out of scope get a grade too, which drives no verdict.
    pub fn of(model: &Model, calibration: &Calibration, scope: Option<Scope>) -> Self {
        let floor = calibration.floor(model.width());
        let reason = match model {
            Model { inventory_rows: 0, .. } => Reason::NeverStocked,
            Model { candidates: 0, .. } => Reason::StockedZero,
            _ => Reason::Thin,
        };
        Self {
            model_id: model.model_id.clone(),
            model_year: model.model_year,
            in_scope: model.is_in(scope),
            candidates: model.candidates,
            floor,
            reason: (model.candidates < floor).then_some(reason),
        }
    }

    /// `None` unless this grade fails its check.
    pub fn shortfall(&self) -> Option<Shortfall> {
        let reason = self.reason.filter(|_| self.in_scope)?;
        let Self { model_id, model_year, candidates, floor, .. } = self.clone();
        Some(Shortfall { model_id, model_year, candidates, floor, reason })
    }
}

/// A model that is in scope and below its floor.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Shortfall {
    pub model_id: Id,
    pub model_year: i64,
    pub candidates: u64,
    pub floor: u64,
    pub reason: Reason,
}
