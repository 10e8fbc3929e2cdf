//! Can we recommend for this model? One [`Survey`] of a partition feeds both checks and every related command.

pub mod calibrate;
mod check;
pub mod explain;
mod floor;
pub mod history;
pub mod onboard;
mod survey;

pub use check::{Check, Grade, Reason, Scope, Severity, Shortfall, checks};
pub use floor::Calibration;
pub use survey::{Axis, Model, Survey};

#[cfg(test)]
mod properties;
