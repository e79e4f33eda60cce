//! `hearth down`.

use std::collections::HashSet;
use std::ffi::OsString;
use std::fs::File;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use hearth_client::{Client, Error};
use hearth_execution::STARTED_FOR;
use hearth_runtime::{LocalRuntime, Runtime, end_deleted_units, end_holder_of_deleted};
use reqwest::Method;
use rustix::process::{Pid, Signal, kill_process_group};
use sysinfo::{ProcessRefreshKind, ProcessesToUpdate, System, UpdateKind};
use tokio::time::sleep;

use crate::admin::{answer, items, text};
use crate::connection::{Connection, forbid_takeover};
use crate::folders::Folders;
use crate::say;
use crate::serve::database::has_own_store;
use crate::status::short_id;

/// The state folder has this file when its processes were ended while its store was out of reach.
pub const UNFINISHED: &str = "locks/down";
const LOOK_EVERY: Duration = Duration::from_millis(100);
/// For work to end and clusters to stop, and then again for the server to exit.
const STOP_TIMEOUT: Duration = Duration::from_secs(60);
/// For a process to end by itself, and for `hearth run` to see that its workflow has.
const GRACE: Duration = Duration::from_secs(10);

/// Always for the state folder: a shell that points at a team's server must not stop that.
pub async fn run(folders: &Folders) -> Result<()> {
    // First, since such a server may still be starting processes, and another folder may have its path by now.
    let folder = real_path(&folders.data);
    end_holder_of_deleted(&folder.join("locks/server")).context("could not stop the deleted folder's server")?;
    end_deleted_units(&real_path(&folder.join("units"))).context("could not stop the deleted folder's processes")?;
    if folders.data.exists() {
        let is_wound_down = stop_through_server(folders).await?;
        let _lock = folders.lock_for_server().await?.context("another server has started; run `hearth down` again")?;
        if !is_wound_down && folders.token().is_ok() {
            File::create(folders.data.join(UNFINISHED))?;
            say("The processes are ended now, and the folder's next server records their work as cancelled.");
        }
        stop_units(&runtime(folders)?).await?;
    }
    end_helpers(folders);
    say(format_args!("Nothing is running for {}.", folders.data.display()));
    Ok(())
}

/// As `canonicalize`, for a path that may not exist.
fn real_path(path: &Path) -> PathBuf {
    match (path.canonicalize(), path.parent().zip(path.file_name())) {
        (Ok(real), _) => real,
        (Err(error), Some((parent, name))) if error.kind() == ErrorKind::NotFound => match path.read_link() {
            Ok(target) => real_path(&parent.join(target)),
            Err(_) => real_path(parent).join(name),
        },
        _ => path.to_owned(),
    }
}

/// Leaves no server running. Says whether one could cancel the work and stop the clusters.
async fn stop_through_server(folders: &Folders) -> Result<bool> {
    let is_served = folders.find_server(Duration::ZERO).await?.is_some();
    if !is_served && !has_own_store(folders) {
        return Ok(false);
    }
    let connection = match Connection::to_own_server(folders, Default::default()).await {
        // Such as for want of its --objects.
        Err(error) if !is_served => {
            say(format_args!("No server can be started without the flags of `hearth serve`: {error:#}"));
            return Ok(false);
        }
        connection => connection?,
    };
    let client = connection.client.clone();
    let is_wound_down = match wind_down(&client).await {
        Err(error) if matches!(error.downcast_ref(), Some(Error::Refused { status: 500.., .. })) => {
            say(format_args!("The server could not cancel the work: {error}"));
            false
        }
        other => other.map(|()| true)?,
    };
    forbid_takeover(folders)?;
    if connection.hosts_the_server() {
        connection.close().await?;
    } else {
        drop(connection);
        stop_server(folders, &client).await?;
    }
    Ok(is_wound_down)
}

async fn wind_down(client: &Client) -> Result<()> {
    let (started, mut told) = (Instant::now(), HashSet::new());
    while started.elapsed() < STOP_TIMEOUT {
        let left = answer(client.own_route(Method::POST, &["admin", "wind-down"])).await?;
        if items(&left["busy"]).next().is_none() {
            return Ok(());
        }
        for resource in items(&left["busy"]).filter(|resource| told.insert(text(&resource["name"]))) {
            let verb = if resource["kind"] == "cluster" { "Stopping" } else { "Cancelling" };
            say(format_args!("{verb} {} {}", text(&resource["kind"]), short_id(&text(&resource["name"]))));
        }
        sleep(LOOK_EVERY).await;
    }
    say("Not all of it has ended within a minute. Its processes on this host are stopped now; pods may be left.");
    Ok(())
}

async fn stop_server(folders: &Folders, client: &Client) -> Result<()> {
    let (runs, started) = (folders.lock_file("runs")?, Instant::now());
    while runs.try_lock().is_err() && started.elapsed() < GRACE {
        sleep(LOOK_EVERY).await;
    }
    // A run that was the server takes this lock to stop it.
    drop(runs);
    say("Stopping the server");
    let asked = answer(client.own_route(Method::POST, &["admin", "exit"])).await;
    while folders.find_server(Duration::ZERO).await?.is_some() {
        if started.elapsed() > STOP_TIMEOUT {
            return asked.and(Err(anyhow::anyhow!("it is still running"))).context("could not stop the server");
        }
        sleep(LOOK_EVERY).await;
    }
    Ok(())
}

pub fn runtime(folders: &Folders) -> Result<LocalRuntime> {
    let shim = vec![std::env::current_exe()?.into(), "shim".into()];
    Ok(LocalRuntime::open(&folders.private_folder("units")?, shim)?)
}

/// Those that no API stops, such as an Azure cluster's. Their records stay, so the next server knows what happened.
pub async fn stop_units(runtime: &LocalRuntime) -> Result<()> {
    for id in runtime.live().await? {
        runtime.stop(&id, GRACE).await?;
    }
    let started = Instant::now();
    while let Some(id) = runtime.live().await?.first() {
        ensure!(started.elapsed() < STOP_TIMEOUT, "the process of unit {id} will not end");
        sleep(LOOK_EVERY).await;
    }
    Ok(())
}

/// A class-data archive that is being made is begun again by the next server.
fn end_helpers(folders: &Folders) {
    let mark = OsString::from_iter([STARTED_FOR.as_ref(), "=".as_ref(), folders.data.as_os_str()]);
    let Ok(mut system) = System::new() else { return };
    let environment = ProcessRefreshKind::nothing().without_tasks().with_environ(UpdateKind::Always);
    system.refresh_processes_specifics(ProcessesToUpdate::All, true, environment);
    for process in system.processes().values().filter(|process| process.environ().contains(&mark)) {
        let leader = process.pid().as_u32().try_into().ok().and_then(Pid::from_raw);
        let _ = leader.map(|leader| kill_process_group(leader, Signal::KILL));
    }
}
