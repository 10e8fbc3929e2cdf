use std::process::ExitCode;

use forecourt::commands::{Cli, execute};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    execute(Cli::from_arguments()).into()
}
