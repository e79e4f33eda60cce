//! `hearth serve`.

pub mod advertise;
pub mod database;
mod kubernetes;
pub mod network;
pub mod service;
pub mod storage;
pub mod warm;

use anyhow::{Context, Result};
use clap::Args;
use clap::builder::FalseyValueParser;

use crate::folders::Folders;
use crate::server::{Server, Settings, monitor};
use crate::signals::Interrupts;
use crate::{connection, say};

#[derive(Args)]
pub struct Options {
    #[command(flatten)]
    database: database::Options,
    /// Let POST /hearth/clock:advance?seconds=N move time forward, to test lifetimes and autoscaling
    #[arg(long)]
    movable_clock: bool,
    /// Run initialization actions straight on the host, which they can then change: for hosts without user namespaces
    #[arg(long)]
    unconfined_init_actions: bool,
    /// Let clients set up by `hearth env --proxy` through to hosts that Hearth does not serve
    #[arg(long)]
    tunnel: bool,
    #[command(flatten)]
    network: Box<network::Options>,
    #[command(flatten)]
    kubernetes: kubernetes::Options,
    #[command(flatten)]
    storage: Box<storage::Options>,
    #[command(flatten)]
    service: Box<service::Options>,
    #[command(flatten)]
    warm: warm::Options,
    /// Keep the JVMs that jobs have used, but warm none ahead for an idle cluster
    #[arg(long, env = "HEARTH_NO_SPARES", value_parser = FalseyValueParser::new(), help_heading = "Warm starts")]
    no_spares: bool,
}

pub async fn run(folders: &Folders, options: Options) -> Result<()> {
    let settings = Settings {
        kubernetes: options.kubernetes.resolve()?,
        network: options.network.resolve(folders)?,
        storage: *options.storage,
        warm: options.warm,
        spares: !options.no_spares,
        movable_clock: options.movable_clock,
        unconfined_init_actions: options.unconfined_init_actions,
        database: options.database.resolve(folders)?,
        service: Some(*options.service),
    };
    let pods_lack_storage = !settings.kubernetes.targets.is_empty() && !settings.network.is_advertised();
    let lock = folders.lock_for_server().await?.with_context(|| {
        format!(
            "a server is already using {}; stop it, or choose another folder with --data-dir",
            folders.data.display()
        )
    })?;
    connection::forbid_takeover(folders)?;
    let (mut interrupts, mut second) = (Interrupts::catch()?, Interrupts::catch()?);
    let server = Server::open(folders, lock, settings).await?.with_tunnel(options.tunnel);
    say(format_args!("Hearth is serving {} from {}", server.endpoint, folders.data.display()));
    server.describe_network();
    if pods_lack_storage {
        say("Pods will not reach gs://, since no --advertise gives them Hearth's address.");
    }
    say(format_args!(
        "To point gcloud and Terraform at it: eval \"$(hearth env --data-dir '{}')\"",
        folders.data.display()
    ));
    say("To see what is running: hearth console");
    let twice = async {
        second.next().await;
        second.next().await;
    };
    tokio::select! {
        result = monitor::serve(server, folders, interrupts.next()) => result?,
        () = twice => {}
    }
    say("Stopped. Clusters and jobs outlive the server, for the next one to take up, unless `hearth down` ends them.");
    Ok(())
}
