//! Pure computation: settings and rows in, values out. Each module says what it needs to read.

pub mod audit;
pub mod coverage;
pub mod dealer_rules;
pub mod sync_plan;
