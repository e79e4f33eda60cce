//! The state folder and the engine cache, and how a command finds the server of a state folder.

use std::fs::{self, DirBuilder, File, TryLockError};
use std::io::{self, Seek, Write};
use std::net::SocketAddr;
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf, absolute};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use clap::Args;
use hearth_gateway::{Keys, NAMED_TOKEN_PREFIX};
use hearth_images::Cache;
use tokio::time::{Instant, sleep};

/// The state folder has this file from the start of a restore to its end.
pub const RESTORING: &str = "restoring";
const PROBE_INTERVAL: Duration = Duration::from_millis(20);
/// The longest that a server which holds the lock may take to be ready.
const START_LIMIT: Duration = Duration::from_secs(60);

#[derive(Args)]
pub struct Options {
    /// The state folder [default: the platform's, such as ~/.local/share/hearth]
    #[arg(long, env = "HEARTH_DATA_DIR", global = true, value_name = "FOLDER")]
    data_dir: Option<PathBuf>,
    /// The engine cache, shared by all state folders [default: the platform's, such as ~/.cache/hearth]
    #[arg(long, env = "HEARTH_CACHE_DIR", global = true, value_name = "FOLDER")]
    cache_dir: Option<PathBuf>,
}

#[derive(Clone)]
pub struct Folders {
    pub data: PathBuf,
    pub cache: Cache,
}

/// Held by the one server of a state folder. The locked file has the server's address once it is ready.
pub struct ServerLock {
    file: File,
    /// Where the folder's last server listened, which is where the jobs that it left look for storage.
    pub last_address: Option<SocketAddr>,
}

impl Folders {
    pub fn new(options: &Options) -> Result<Self> {
        let data = options.data_dir.clone().or_else(|| Some(dirs::data_local_dir()?.join("hearth")));
        let cache = options.cache_dir.clone().or_else(hearth_images::default_folder);
        Ok(Self {
            data: absolute(data.context("there is no home folder; set HEARTH_DATA_DIR")?)?,
            cache: Cache::new(absolute(cache.context("there is no home folder; set HEARTH_CACHE_DIR")?)?),
        })
    }

    /// A folder inside the state folder that only its owner can enter.
    pub fn private_folder(&self, name: &str) -> Result<PathBuf> {
        let folder = self.data.join(name);
        let made = DirBuilder::new().recursive(true).mode(0o700).create(&folder);
        made.with_context(|| format!("could not create {}", folder.display())).map(|()| folder)
    }

    pub fn proxy_keys(&self) -> Result<Keys> {
        self.private_folder("proxy").map(Keys)
    }

    pub fn lock_file(&self, name: &str) -> Result<File> {
        let path = self.private_folder("locks")?.join(name);
        private_file(&path).with_context(|| format!("could not open {}", path.display()))
    }

    /// `None` if another server has the folder.
    pub async fn lock_for_server(&self) -> Result<Option<ServerLock>> {
        let file = self.lock_file("server")?;
        // Commands that look for the server hold the lock for an instant.
        for _ in 0..10 {
            match file.try_lock() {
                Ok(()) => return Ok(Some(ServerLock::taken(file)?)),
                Err(TryLockError::WouldBlock) => sleep(PROBE_INTERVAL).await,
                Err(TryLockError::Error(error)) => return Err(error).context("could not lock the state folder"),
            }
        }
        Ok(None)
    }

    /// The address and token that `HEARTH_ENDPOINT` and `HEARTH_TOKEN` give, unless that is this folder's own server.
    pub async fn other_server(&self) -> Result<Option<(String, String)>> {
        let endpoint = std::env::var("HEARTH_ENDPOINT").unwrap_or_default();
        if endpoint.is_empty() || self.find_server(Duration::ZERO).await?.as_ref() == Some(&endpoint) {
            return Ok(None);
        }
        ensure!(endpoint.contains("://"), "HEARTH_ENDPOINT must be a URL, such as http://{endpoint}");
        let token = std::env::var("HEARTH_TOKEN").context("HEARTH_ENDPOINT is set, and HEARTH_TOKEN is not")?;
        Ok(Some((endpoint, token)))
    }

    /// The address and the token of the server that the variables name, or else of the state folder's.
    pub async fn running_server(&self) -> Result<(String, String)> {
        if let Some(named) = self.other_server().await? {
            return Ok(named);
        }
        let own = self.find_server(Duration::ZERO).await?;
        let endpoint = own.context("no server is running; start one with `hearth serve`")?;
        Ok((endpoint.clone(), self.token_for(&endpoint)?))
    }

    /// The token for the folder's own server: the shell's, if `hearth env` has given it a named one for that server.
    pub fn token_for(&self, endpoint: &str) -> Result<String> {
        match (std::env::var("HEARTH_ENDPOINT"), std::env::var("HEARTH_TOKEN")) {
            (Ok(named), Ok(token)) if named == endpoint && token.starts_with(NAMED_TOKEN_PREFIX) => Ok(token),
            _ => self.token(),
        }
    }

    /// The address of the folder's server. One that is starting is waited for, and one that is absent for `timeout`.
    pub async fn find_server(&self, timeout: Duration) -> Result<Option<String>> {
        let started = Instant::now();
        loop {
            // Looking must not bring back a folder that has been deleted.
            let file = self.data.exists().then(|| self.lock_file("server")).transpose()?;
            if let Some(file) = file.as_ref().filter(|file| file.try_lock_shared().is_err()) {
                if let Some(endpoint) = io::read_to_string(file)?.strip_suffix('\n') {
                    return Ok(Some(endpoint.to_owned()));
                }
                anyhow::ensure!(started.elapsed() < START_LIMIT, "the server of {} is not ready", self.data.display());
            } else if started.elapsed() >= timeout {
                return Ok(None);
            } else {
                drop(file);
            }
            sleep(PROBE_INTERVAL).await;
        }
    }

    pub fn token(&self) -> Result<String> {
        self.line("token")
    }

    /// The owner's token, which is made the first time.
    pub fn ensure_token(&self, _held: &ServerLock) -> Result<String> {
        self.ensure_line("token", &format!("hearth-admin-{}", hearth_kernel::new_secret()))
    }

    /// The content of a one-line file, which is given `first` if it does not exist.
    pub fn ensure_line(&self, name: &str, first: &str) -> Result<String> {
        if !self.data.join(name).exists() {
            self.write_private(name, format!("{first}\n").as_bytes())?;
        }
        self.line(name)
    }

    /// The file appears whole.
    pub fn write_private(&self, name: &str, content: &[u8]) -> Result<()> {
        let (path, draft) = (self.data.join(name), self.data.join(format!("{name}.new")));
        let write = || {
            let mut file = private_file(&draft)?;
            file.set_len(0).and_then(|()| file.write_all(content)).and_then(|()| file.sync_all())?;
            fs::rename(&draft, &path)
        };
        write().with_context(|| format!("could not write {}", path.display()))
    }

    pub fn refuse_unfinished_restore(&self) -> Result<()> {
        let advice = "delete it, empty its database if it has another, and restore again";
        ensure!(!self.data.join(RESTORING).exists(), "a restore into {} did not finish; {advice}", self.data.display());
        Ok(())
    }

    fn line(&self, name: &str) -> Result<String> {
        let path = self.data.join(name);
        let text = fs::read_to_string(&path).with_context(|| format!("could not read {}", path.display()))?;
        Some(text.trim().to_owned())
            .filter(|line| !line.is_empty())
            .with_context(|| format!("{} is empty", path.display()))
    }
}

impl ServerLock {
    fn taken(mut file: File) -> io::Result<Self> {
        let last_address = io::read_to_string(&file)?.trim().trim_start_matches("http://").parse().ok();
        // One byte is no address, and keeps the file's block, which another writer could take from a full disk.
        file.set_len(file.metadata()?.len().min(1))?;
        file.rewind()?;
        Ok(Self { file, last_address })
    }

    pub fn announce(&mut self, endpoint: &str) -> io::Result<()> {
        self.file.write_all(format!("{endpoint}\n").as_bytes())
    }
}

impl Drop for ServerLock {
    /// A server that could not start leaves the folder as it found it.
    fn drop(&mut self) {
        if let Some(address) = self.last_address.filter(|_| self.file.metadata().is_ok_and(|file| file.len() <= 1)) {
            let _ = self.announce(&format!("http://{address}"));
        }
    }
}

fn private_file(path: &Path) -> io::Result<File> {
    File::options().read(true).write(true).create(true).truncate(false).mode(0o600).open(path)
}
