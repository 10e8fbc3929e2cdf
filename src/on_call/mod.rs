//! Answers for whoever is on call. Each draws on the steps' own plans and computations, and changes no table.

pub mod backtest;
pub mod calibrate;
pub mod explain;
pub mod fleet;
pub mod onboard;
pub mod report;
pub mod validate;
