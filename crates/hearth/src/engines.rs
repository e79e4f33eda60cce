//! `hearth engines`.

use std::io::Write;
use std::sync::Arc;

use anyhow::Result;
use clap::Subcommand;
use hearth_images::{Bars, Engine};

use crate::folders::Folders;
use crate::say;

#[derive(Subcommand)]
pub enum Command {
    /// Show each engine, and whether it is in the cache
    List,
    /// Install engines now, so that later runs need no network
    Install {
        /// [default: all]
        engines: Vec<Engine>,
    },
}

pub async fn run(folders: &Folders, command: Command) -> Result<()> {
    match command {
        Command::List => {
            for &engine in Engine::ALL {
                let state = match (folders.cache.installed(engine), engine.download_bytes()) {
                    (Some(_), _) => "installed".to_owned(),
                    (None, Some(bytes)) => format!("{} MB to download", bytes / 1_000_000),
                    (None, None) => "not on this platform".to_owned(),
                };
                writeln!(std::io::stdout(), "{:<12}{state:<22}{}", engine.name(), engine.summary())?;
            }
        }
        Command::Install { engines } => {
            for &engine in if engines.is_empty() { Engine::ALL } else { &engines } {
                folders.cache.ensure(engine, Arc::new(Bars::default())).await?;
                say(format_args!("{} is installed.", engine.name()));
            }
        }
    }
    Ok(())
}
