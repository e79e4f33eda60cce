//! The checks of the folders, the store and the server. None of them changes anything.

use std::io;
use std::net::TcpListener;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::Duration;

use hearth_api::longrunning::ListOperationsRequest;
use hearth_api::methods::ListOperations;
use hearth_client::Client;
use hearth_images::Engine;
use hearth_store::{FORMAT_VERSION, Store};
use indicatif::HumanBytes;

use super::Finding::{self, Fine, Problem, Warning};
use crate::folders::Folders;
use crate::serve::database::{self, Database};
use crate::serve::network::DEFAULT_LISTEN;

const GIB: u64 = 1 << 30;
/// With less, the store's next commits fail.
const LEAST_ROOM: u64 = 16 << 20;
const ENGINE_ROOM: u64 = 4 * GIB;
const TIMEOUT: Duration = Duration::from_secs(30);

/// The room in a folder, or in the nearest above it that exists, if this user can write and lock a file there.
fn room(folder: &Path) -> io::Result<(u64, rustix::fs::StatVfs)> {
    let nearest = folder.ancestors().find(|folder| folder.exists()).unwrap_or(folder);
    tempfile::tempfile_in(nearest)?.lock()?;
    let disk = rustix::fs::statvfs(nearest)?;
    Ok((disk.f_bavail.saturating_mul(disk.f_frsize), disk))
}

pub fn state_folder(folders: &Folders) -> Finding {
    let (folder, token) = (folders.data.display(), folders.data.join("token"));
    let more_room =
        || "Make room, or choose another disk with --data-dir. Jobs spill and keep their output there.".into();
    match (room(&folders.data), folders.refuse_unfinished_restore()) {
        (Err(error), _) => Problem(
            format!("{folder} cannot be written: {error}"),
            "Give it to this user, or choose another with --data-dir.".into(),
        ),
        (_, Err(error)) => Problem(error.to_string(), "No server will start on it as it is.".into()),
        _ if token.metadata().is_ok_and(|file| file.mode() & 0o077 != 0) => Problem(
            "other users can read the owner's token".into(),
            format!("Stop the server, delete {} and start it again, for a new one.", token.display()),
        ),
        (Ok((free, _)), _) if free < LEAST_ROOM => {
            Problem(format!("{folder} has {} free", HumanBytes(free)), more_room())
        }
        (Ok((free, _)), _) if free < GIB => Warning(format!("{folder} has {} free", HumanBytes(free)), more_room()),
        (Ok((free, _)), _) => Fine(format!("{folder}, with {} free", HumanBytes(free))),
    }
}

pub fn cache(folders: &Folders) -> Finding {
    let (folder, engine) = (folders.cache.folder().display(), Engine::Spark35);
    let elsewhere = |first: &str| format!("{first}, or choose another folder with --cache-dir.");
    match room(folders.cache.folder()) {
        Ok((_, disk)) if disk.f_flag.contains(rustix::fs::StatVfsMountFlags::NOEXEC) => {
            Problem(format!("no program can run from {folder}"), elsewhere("Mount it without noexec"))
        }
        _ if folders.cache.installed(engine).is_some() => Fine(format!("{folder} has {}", engine.name())),
        Err(error) => Problem(format!("{folder} cannot be written: {error}"), elsewhere("Give it to this user")),
        Ok((free, _)) if free < ENGINE_ROOM => Problem(
            format!(
                "{folder} has {} free, and installing Spark takes up to {}",
                HumanBytes(free),
                HumanBytes(ENGINE_ROOM)
            ),
            elsewhere("Make room"),
        ),
        Ok(_) => Warning(
            format!("{folder} has no Spark yet, so the first job will wait for a download"),
            "Run `hearth engines install`.".into(),
        ),
    }
}

pub async fn store(folders: &Folders, options: &database::Options) -> Finding {
    let database = match options.resolve(folders) {
        Ok(database) => database,
        Err(error) => {
            return Problem(format!("{error:#}"), "Give this command the same --database as the server.".into());
        }
    };
    let format = match &database {
        Database::Sqlite(file) if !file.exists() => Ok(0),
        Database::Sqlite(file) => Store::examine_file(file),
        Database::Postgres(address) => Store::examine(address).await,
    };
    match format {
        Ok(0) => Fine(format!("{database} will be set up by the first server")),
        Ok(format) if format <= FORMAT_VERSION => Fine(format!("{database} has format {format}")),
        Ok(format) => Problem(
            format!("{database} has format {format}, and this Hearth reads up to {FORMAT_VERSION}"),
            "Upgrade Hearth.".into(),
        ),
        Err(error) => Problem(
            format!("{database}: {error}"),
            match database {
                Database::Sqlite(_) => "Check the file's owner. If it is damaged, use `hearth restore`.".into(),
                Database::Postgres(_) => {
                    "Check that it is running and has that database, and the URL's user, PGPASSWORD and sslmode.".into()
                }
            },
        ),
    }
}

pub async fn server(folders: &Folders) -> Finding {
    let is_named = std::env::var("HEARTH_ENDPOINT").is_ok_and(|endpoint| !endpoint.is_empty());
    // Looking for a server makes its lock's folder.
    let has_own =
        folders.data.join("locks").exists() && folders.find_server(Duration::ZERO).await.is_ok_and(|it| it.is_some());
    if !is_named && !has_own {
        return match TcpListener::bind(DEFAULT_LISTEN) {
            Ok(_) => Fine(format!("none is running, and {DEFAULT_LISTEN} is free")),
            Err(error) => Warning(
                format!("none is running on this state folder, and {DEFAULT_LISTEN} cannot be had: {error}"),
                "Give `hearth serve` another address with --listen.".into(),
            ),
        };
    }
    let call = async {
        let (endpoint, token) = folders.running_server().await?;
        let request =
            ListOperationsRequest { name: "projects/local/regions/global/operations".into(), ..Default::default() };
        match tokio::time::timeout(TIMEOUT, Client::new(&endpoint, &token)?.call(ListOperations, &request)).await? {
            // A named token is known, whether or not it has this project.
            Ok(_) | Err(hearth_client::Error::Refused { status: 403, .. }) => anyhow::Ok(endpoint),
            Err(error) => Err(anyhow::Error::new(error).context(endpoint)),
        }
    };
    match call.await {
        Ok(endpoint) => Fine(format!("{endpoint} answers, and takes the token")),
        Err(error) => Problem(
            format!("{error:#}"),
            "Read the server's log. If this shell's variables are old, run `eval \"$(hearth env)\"` or unset HEARTH_ENDPOINT.".into(),
        ),
    }
}
