//! Runs a server, and acts on what happens to its state folder while no request tells of it.

use std::fs::{self, File};
use std::os::unix::fs::MetadataExt;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use hearth_execution::Request;
use tokio::time::sleep;

use crate::down;
use crate::folders::Folders;
use crate::run::note::cancel_abandoned;
use crate::server::Server;

/// Nothing announces that a lock has been freed.
const LOOK_EVERY: Duration = Duration::from_secs(1);

/// As [`Server::run`], but it also ends, with an error, when the state folder is deleted.
pub async fn serve(server: Server, folders: &Folders, stop: impl Future<Output = ()>) -> Result<()> {
    let (owner, lock) = (server.as_owner(), folders.lock_file("server")?);
    // Before the first pass, which would go on with this work.
    let unfinished_down = folders.data.join(down::UNFINISHED);
    if unfinished_down.exists() {
        server.kernel.wind_down_at_once().await.context("could not cancel the work that `hearth down` ended")?;
        fs::remove_file(unfinished_down)?;
    }
    cancel_abandoned(&owner, &folders.data).await;

    let stop = async {
        tokio::select! {
            () = stop => {}
            () = watch_folder(&owner, folders, &lock) => {}
        }
    };
    let served = server.run(stop).await;
    if !is_deleted(&lock) {
        return served;
    }
    // A pass may have started units again since. With a token, the folder is a new server's, or is still whole.
    if folders.data.join("units").exists() && folders.token().is_err() {
        down::stop_units(&down::runtime(folders)?).await?;
    }
    bail!("the state folder {} has been deleted", folders.data.display())
}

async fn watch_folder(owner: &Request, folders: &Folders, lock: &File) {
    loop {
        sleep(LOOK_EVERY).await;
        if is_deleted(lock) {
            return;
        }
        cancel_abandoned(owner, &folders.data).await;
    }
}

pub fn is_deleted(file: &File) -> bool {
    file.metadata().is_ok_and(|file| file.nlink() == 0)
}
