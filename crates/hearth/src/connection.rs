//! The server that a command uses: the one that the variables name, the state folder's, or one started for it.

use std::fs::{self, File};
use std::io::ErrorKind;
use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use hearth_client::Client;
use hearth_execution::Request;
use tokio::task::{JoinHandle, spawn_blocking};
use tokio::time::sleep;

use crate::folders::{Folders, ServerLock};
use crate::run::note::cancel_abandoned;
use crate::say;
use crate::serve::{database, warm};
use crate::server::{Server, Settings, home, monitor};

/// The state folder has this file if its last server was a command's. Only such a server is taken over, since that of
/// `hearth serve` has flags of its own, and someone may be restarting it.
const HOSTED: &str = "locks/hosted";
const LOOK_EVERY: Duration = Duration::from_millis(100);
/// A killed process may let go of its lock before its port.
const PORT_TIMEOUT: Duration = Duration::from_secs(5);
/// For the workflows of runs that have gone to end.
const CLEAN_UP_TIMEOUT: Duration = Duration::from_secs(60);

pub struct Connection {
    pub client: Client,
    folders: Folders,
    warm: warm::Options,
    /// Every run on a state folder shares this lock, so that a run which hosts the server knows when it may stop.
    run_lock: Option<File>,
    hosted: Option<Hosted>,
}

/// A server that was started for this command.
struct Hosted {
    endpoint: String,
    owner: Request,
    task: JoinHandle<()>,
}

impl Connection {
    pub async fn open(folders: &Folders, warm: warm::Options) -> Result<Self> {
        if let Some((endpoint, token)) = folders.other_server().await? {
            let client = Client::new(&endpoint, &token)?;
            ensure!(
                client.is_healthy().await,
                "no server answers at HEARTH_ENDPOINT ({endpoint}); start it, or unset the variable"
            );
            return Ok(Self { client, folders: folders.clone(), warm, run_lock: None, hosted: None });
        }
        Self::to_own_server(folders, warm).await
    }

    /// The state folder's server, whichever the variables name.
    pub async fn to_own_server(folders: &Folders, warm: warm::Options) -> Result<Self> {
        let run_lock = folders.lock_file("runs")?;
        let run_lock = Some(spawn_blocking(move || run_lock.lock_shared().map(|()| run_lock)).await??);
        let (client, hosted) = loop {
            if let Some(endpoint) = folders.find_server(Duration::ZERO).await? {
                break (Client::new(&endpoint, &folders.token_for(&endpoint)?)?, None);
            }
            if let Some(lock) = folders.lock_for_server().await? {
                let hosted = Hosted::start(folders, lock, warm.clone()).await?;
                break (Client::new(&hosted.endpoint, &folders.token()?)?, Some(hosted));
            }
        };
        Ok(Self { client, folders: folders.clone(), warm, run_lock, hosted })
    }

    pub fn is_on_this_host(&self) -> bool {
        self.run_lock.is_some()
    }

    pub fn hosts_the_server(&self) -> bool {
        self.hosted.is_some()
    }

    /// Does `work`, and becomes the server meanwhile if the command that was has gone. It fails at once if the client
    /// can never be answered again.
    pub async fn standing_by<T>(&mut self, work: impl Future<Output = Result<T>>) -> Result<T> {
        let watch = async {
            loop {
                sleep(LOOK_EVERY).await;
                self.keep_served().await?;
            }
        };
        tokio::select! {
            done = work => done,
            failed = watch => failed,
        }
    }

    async fn keep_served(&mut self) -> Result<()> {
        let (Some(run_lock), folders) = (&self.run_lock, &self.folders) else { return Ok(()) };
        if let Some(hosted) = &self.hosted {
            ensure!(!hosted.task.is_finished(), "this command's server has stopped");
            return Ok(());
        }
        ensure!(!monitor::is_deleted(run_lock), "the state folder {} has been deleted", folders.data.display());
        let endpoint = match folders.find_server(Duration::ZERO).await? {
            Some(endpoint) => endpoint,
            None if !folders.data.join(HOSTED).exists() => return Ok(()),
            None => {
                let Some(lock) = folders.lock_for_server().await? else { return Ok(()) };
                say("The command that was the server has gone, so this one takes over.");
                let started = Instant::now();
                while !lock.last_address.as_ref().is_none_or(is_free) && started.elapsed() < PORT_TIMEOUT {
                    sleep(LOOK_EVERY).await;
                }
                let hosted = Hosted::start(folders, lock, self.warm.clone()).await;
                self.hosted.insert(hosted.context("could not take the server over")?).endpoint.clone()
            }
        };
        if endpoint != self.client.endpoint() {
            bail!(
                "the server has moved to {endpoint}, and running jobs look for storage at {}",
                self.client.endpoint()
            );
        }
        Ok(())
    }

    /// Keeps a server that was started for this command until `stop` or `hearth down`, and then closes.
    pub async fn host_until(mut self, stop: impl Future<Output = ()>) -> Result<()> {
        let (Some(run_lock), Some(server)) = (&self.run_lock, &mut self.hosted) else { return Ok(()) };
        run_lock.unlock()?;
        tokio::select! {
            _ = &mut server.task => Ok(()),
            () = stop => self.close().await,
        }
    }

    /// Stops a server that was started for this command, once no run is using it and no run has left work on it.
    pub async fn close(self) -> Result<()> {
        let (Some(run_lock), Some(server)) = (self.run_lock, self.hosted) else { return Ok(()) };
        run_lock.unlock()?;
        if run_lock.try_lock().is_err() {
            say("Waiting for other runs that use this run's server.");
        }
        let _last = spawn_blocking(move || run_lock.lock().map(|()| run_lock)).await??;
        let started = Instant::now();
        while !server.task.is_finished()
            && started.elapsed() < CLEAN_UP_TIMEOUT
            && cancel_abandoned(&server.owner, &self.folders.data).await
        {
            sleep(LOOK_EVERY).await;
        }
        server.task.abort();
        let _ = server.task.await;
        Ok(())
    }
}

impl Hosted {
    async fn start(folders: &Folders, lock: ServerLock, warm: warm::Options) -> Result<Self> {
        // In a copy it is the original's, whose jobs would then write to the copy.
        let last_address = lock.last_address.filter(|_| !home::was_elsewhere(&folders.data));
        let listen = last_address.filter(is_free).unwrap_or((Ipv4Addr::LOCALHOST, 0).into());
        let settings = Settings::for_one_run(folders, listen, warm)?;
        // With a new store, the server would take the processes for strays, and end them.
        ensure!(
            database::has_own_store(folders)
                || folders.private_folder("units")?.read_dir()?.flatten().all(|unit| !unit.path().is_dir()),
            "{} has processes, and its store is elsewhere; start `hearth serve` with its --database",
            folders.data.display()
        );
        let server = Server::open(folders, lock, settings).await?;
        // It is empty, and so fits on a full disk.
        File::create(folders.data.join(HOSTED))?;
        let (endpoint, owner, folders) = (server.endpoint.clone(), server.as_owner(), folders.clone());
        let task = tokio::spawn(async move {
            let served = monitor::serve(server, &folders, std::future::pending()).await;
            served.unwrap_or_else(|error| say(format_args!("{error:#}")));
        });
        Ok(Self { endpoint, owner, task })
    }
}

fn is_free(address: &SocketAddr) -> bool {
    address.ip().is_loopback() && TcpListener::bind(address).is_ok()
}

/// Keeps runs from taking over when the folder's server next goes.
pub fn forbid_takeover(folders: &Folders) -> Result<()> {
    match fs::remove_file(folders.data.join(HOSTED)) {
        Err(error) if error.kind() != ErrorKind::NotFound => Err(error).context("could not change the state folder"),
        _ => Ok(()),
    }
}
