//! Where results go, other than back into tables: MongoDB, the terminal, a report, and telemetry.

pub mod metrics;
pub mod mongo;
pub mod report;
pub mod telemetry;
pub mod terminal;
