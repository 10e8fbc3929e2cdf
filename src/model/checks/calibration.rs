//! How many candidates are enough.

use std::fmt;

use crate::model::settings::Factor;

/// Everything that moves a floor. A check's days can be compared only while this stays the same.
#[derive(Clone, Debug)]
pub struct Calibration {
    pub absolute_floor: u64,
    pub factor: Option<Factor>,
    /// The attribute types that are no choice axis, in order.
    pub menus: Vec<String>,
}

impl Calibration {
    /// The same with another factor, to try it out.
    pub fn with_factor(&self, factor: Factor) -> Self {
        Self { factor: Some(factor), ..self.clone() }
    }

    /// What the catalog asks of a model whose widest choice axis has `width` values. It needs an axis and a factor.
    pub fn catalog_term(&self, width: Option<u32>) -> Option<u64> {
        Some(self.factor?.times(width?))
    }

    /// The fewest candidates with which such a model passes.
    pub fn floor(&self, width: Option<u32>) -> u64 {
        self.catalog_term(width).unwrap_or(0).max(self.absolute_floor)
    }
}

/// History stores this text and compares it, so rewording it would restart every series.
impl fmt::Display for Calibration {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "at least {}", self.absolute_floor)?;
        match (self.factor, self.menus.join(", ")) {
            (None, _) => Ok(()),
            (Some(factor), menus) if menus.is_empty() => write!(f, ", and {factor} × the widest axis"),
            (Some(factor), menus) => write!(f, ", and {factor} × the widest axis (menus: {menus})"),
        }
    }
}
