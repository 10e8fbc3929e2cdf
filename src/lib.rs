//! A car maker's nightly dealer-ordering jobs.
//!
//! Data flows one way:
//!
//! ```text
//! config ──▶ tables ──▶ compute ──▶ output
//!            ╰───── steps, on_call ──────╯
//! ```
//!
//! `steps` and `on_call` join the stages, and `commands` only parses and wires. Everything speaks in the types of
//! `model`. The command line is the interface that releases keep stable; `docs/architecture.md` is the guided tour.

mod cluster;
mod commands;
mod compute;
mod config;
mod demo;
mod error;
mod model;
mod on_call;
mod output;
mod secrets;
mod steps;
mod tables;

pub use commands::execute;
