//! `hearth serve`.

use std::net::{SocketAddr, ToSocketAddrs};
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use clap::Args;

use crate::folders::Folders;
use crate::say;
use crate::server::{Server, Settings};
use crate::signals::Interrupts;

#[derive(Args)]
pub struct Options {
    /// The address of the one port, which carries REST, gRPC and storage
    #[arg(long, default_value = "127.0.0.1:7470", value_name = "ADDR", value_parser = address)]
    listen: SocketAddr,
    /// sqlite:PATH [default: a file in the state folder]
    #[arg(long, value_name = "URL")]
    database: Option<String>,
    /// Let POST /hearth/clock:advance?seconds=N move time forward, to test lifetimes and autoscaling
    #[arg(long)]
    movable_clock: bool,
    /// Run initialization actions straight on the host, which they can then change: for hosts without user namespaces
    #[arg(long)]
    unconfined_init_actions: bool,
    /// Let clients set up by `hearth env --proxy` through to hosts that Hearth does not serve
    #[arg(long)]
    tunnel: bool,
    #[arg(long, value_name = "NAME=KUBECONFIG", hide = true)]
    kubernetes: Vec<String>,
}

fn address(text: &str) -> Result<SocketAddr> {
    text.to_socket_addrs()?.min_by_key(SocketAddr::is_ipv6).context("the name has no address")
}

fn sqlite_file(url: String) -> Result<PathBuf> {
    let path = url.strip_prefix("sqlite:").context("--database must be sqlite:PATH; Hearth has no other store")?;
    Ok(path.strip_prefix("//").unwrap_or(path).into())
}

pub async fn run(folders: &Folders, options: Options) -> Result<()> {
    ensure!(options.kubernetes.is_empty(), "--kubernetes is not supported: Hearth runs work on this host only");
    let settings = Settings {
        listen: options.listen,
        movable_clock: options.movable_clock,
        unconfined_init_actions: options.unconfined_init_actions,
        database: options.database.map(sqlite_file).transpose()?,
    };
    let lock = folders.lock_for_server().await?.with_context(|| {
        format!(
            "a server is already using {}; stop it, or choose another folder with --data-dir",
            folders.data.display()
        )
    })?;
    let mut interrupts = Interrupts::catch()?;
    let server = Server::open(folders, lock, settings).await?.with_tunnel(options.tunnel);
    say(format_args!("Hearth is serving {} from {}", server.endpoint, folders.data.display()));
    say(format_args!(
        "To point gcloud and Terraform at it: eval \"$(hearth env --data-dir '{}')\"",
        folders.data.display()
    ));
    tokio::select! {
        result = server.run() => result?,
        () = interrupts.next() => say("Stopped. Clusters and jobs keep running, and the next server takes them up."),
    }
    Ok(())
}
