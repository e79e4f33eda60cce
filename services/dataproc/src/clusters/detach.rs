//! A cluster whose host is gone, or whose state folder has been copied or moved. Its daemons start anew, and write their
//! settings as they do.

use std::io;
use std::path::Path;

use hearth_engines::{ROOT, SETTINGS_FILE};
use hearth_execution::Execution;
use hearth_kernel::{Loss, Relocation, Stored, new_credential, new_secret};
use hearth_model::cluster::{Cluster, steps};
use hearth_record::{Record, tag};
use hearth_runtime::delete_tree;

use super::context;

/// What initialization installs in a cluster's folder. All of it has that folder's path built in.
const INSTALLED: [&str; 4] = ["cache/conda", "conda", "python", "tools"];

pub(super) fn abandon(cluster: &mut Stored<Cluster>, loss: &Loss) {
    detach(cluster);
    cluster.forget_preparation();
    if loss.has_lost_files && !steps(cluster).is_empty() {
        let why = "What its initialization installed is gone with its host. Delete it, and create it again.";
        cluster.stamps.insert(tag::LOST.to_owned(), why.to_owned());
    }
}

pub(super) fn relocate(execution: &Execution, cluster: &mut Cluster, relocation: Relocation) -> io::Result<()> {
    detach(cluster);
    if relocation.has_new_path && !steps(cluster).is_empty() {
        uninstall(&context::folder(execution, cluster))?;
        cluster.forget_preparation();
    }
    Ok(())
}

/// With new secrets, its processes and the original's cannot reach each other even by mistake.
fn detach(cluster: &mut Cluster) {
    cluster.forget_processes();
    (cluster.private.secret, cluster.private.credential) = (new_secret(), new_credential(Cluster::KIND));
}

/// What the cluster saw as `/` is set aside and not deleted, since jobs may have written there too.
fn uninstall(folder: &Path) -> io::Result<()> {
    if folder.join(ROOT).try_exists()? {
        std::fs::rename(
            folder.join(ROOT),
            folder.join(format!("former-{ROOT}-{:.8}", uuid::Uuid::new_v4().to_string())),
        )?;
    }
    if folder.join(SETTINGS_FILE).try_exists()? {
        std::fs::remove_file(folder.join(SETTINGS_FILE))?;
    }
    INSTALLED.iter().try_for_each(|name| delete_tree(&folder.join(name)))
}
