//! Can we recommend for this model? One [`Survey`] of a partition feeds every check and every related command.

pub mod calibrate;
mod check;
mod grade;
pub mod history;
pub mod onboard;
mod population;
#[cfg(test)]
mod properties;
mod survey;

pub use check::{Check, Comparison, Metadata, checks};
pub use grade::{Grade, Reason};
pub use population::{Axis, Model, Population, Scope};
pub use survey::Survey;
