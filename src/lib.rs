//! A car maker's nightly dealer-ordering jobs.
//!
//! Data flows one way, and [`commands`] only wires the stages together:
//!
//! ```text
//! config ──▶ tables ──▶ compute ──▶ output
//!                                   cluster
//! ```
//!
//! The stages speak in the types of [`model`], and fail with an [`error::Error`]. The command line is the interface
//! that releases keep stable; this library is not.

pub mod cluster;
pub mod commands;
pub mod compute;
pub mod config;
pub mod error;
pub mod model;
pub mod output;
pub mod tables;
