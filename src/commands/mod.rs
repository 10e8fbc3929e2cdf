//! The command line. It parses, wires and prints, and decides nothing of its own.

mod args;
mod context;
mod dispatch;
mod ending;
mod process;
mod submit;

pub use process::execute;
