use std::process::ExitCode;

use clap::Parser;
use forecourt::commands::{Cli, execute};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    execute(Cli::parse()).into()
}
