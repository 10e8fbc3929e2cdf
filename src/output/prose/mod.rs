//! Computations give their reasons as values. The sentences for them are here, and serve the terminal, the JSON and
//! the report alike.

pub mod audit;
pub mod coverage;
pub mod onboard;
pub mod rules;
pub mod sync;
