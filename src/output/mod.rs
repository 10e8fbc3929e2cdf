//! Where results go, other than back into tables: MongoDB, the terminal, a report, telemetry and Dagster.

pub mod dagster;
pub mod html;
pub mod metrics;
pub mod mongo;
mod printed;
pub mod prose;
pub mod telemetry;
pub mod terminal;

pub use printed::{Heading, Printed, Report};
