//! Hearth's development commands.

mod clients;
mod generate;
mod lock;

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use clap::Parser;

#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Regenerate crates/api from Google's API definitions (needs npm)
    Generate,
    /// Solve the conda environments again and rewrite their locks (needs micromamba)
    Lock,
    /// Install the end-to-end tests' clients, and print where they are
    Clients,
}

fn main() -> Result<()> {
    match Task::parse() {
        Task::Generate => generate::run(),
        Task::Lock => lock::run(),
        Task::Clients => clients::run(),
    }
}

fn workspace_root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).with_file_name("")
}

fn run(command: &mut Command) -> Result<()> {
    let program = command.get_program().to_string_lossy().into_owned();
    let status = command.status().with_context(|| format!("could not start {program}"))?;
    ensure!(status.success(), "{program} failed: {status}");
    Ok(())
}
