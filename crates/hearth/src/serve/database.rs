//! The flag that says where the store is, and the state folder's note of which kind it goes with.

use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use clap::Args;
use hearth_store::{PostgresAddress, Store};

use crate::folders::Folders;

const VARIABLE: &str = "HEARTH_DATABASE";
/// A state folder has this file exactly when its store is on PostgreSQL.
const SERVER_ID: &str = "server-id";
const DATABASE_ID: &str = "database-id";
const OWN_FILE: &str = "store/hearth.db";

#[derive(Args, Clone, Default)]
#[group(skip)]
pub struct Options {
    /// sqlite:PATH, or postgres://USER@HOST/NAME with the password in PGPASSWORD [default: a file in the state folder]
    #[arg(long, env = VARIABLE, hide_env_values = true, value_name = "URL")]
    database: Option<String>,
}

pub enum Database {
    Sqlite(PathBuf),
    Postgres(Box<PostgresAddress>),
}

impl Options {
    /// Refuses the other kind than the folder was used with: the server would take its processes for strays.
    pub fn resolve(&self, folders: &Folders) -> Result<Database> {
        let (database, folder) = (self.parse(folders)?, folders.data.display());
        match database {
            Database::Sqlite(_) => ensure!(
                !folders.data.join(SERVER_ID).exists(),
                "{folder} is the state folder of a server on PostgreSQL, so it needs `hearth serve` and its --database"
            ),
            Database::Postgres(_) => ensure!(
                !folders.data.join(OWN_FILE).exists(),
                "{folder} has a SQLite store; give PostgreSQL a new --data-dir, and move the state there with \
                 `hearth backup` and `hearth restore`"
            ),
        }
        Ok(database)
    }

    fn parse(&self, folders: &Folders) -> Result<Database> {
        let url = self.database.as_deref().unwrap_or_default();
        match url.split_once(':') {
            None if url.is_empty() => Ok(Database::Sqlite(folders.data.join(OWN_FILE))),
            Some(("sqlite", path)) => Ok(Database::Sqlite(path.strip_prefix("//").unwrap_or(path).into())),
            Some(("postgres" | "postgresql", _)) => {
                let mut address: PostgresAddress = url.parse().context("--database")?;
                match (address.has_password(), std::env::var("PGPASSWORD")) {
                    (true, _) if !std::env::var(VARIABLE).is_ok_and(|given| given == url) => bail!(
                        "--database has a password, which every user of this host can read there; put it in \
                         PGPASSWORD, or the whole URL in {VARIABLE}"
                    ),
                    (false, Ok(password)) => address.set_password(&password),
                    _ => {}
                }
                Ok(Database::Postgres(address.into()))
            }
            _ => bail!("--database must be sqlite:PATH or postgres://USER@HOST/NAME"),
        }
    }
}

/// Whether the folder has a store in the place where a server with no `--database` looks.
pub fn has_own_store(folders: &Folders) -> bool {
    folders.data.join(OWN_FILE).exists()
}

impl Database {
    /// Where it is, unless that is in the state folder.
    pub fn outside(&self, folders: &Folders) -> Option<String> {
        match self {
            Self::Sqlite(file) => {
                let file = std::path::absolute(file).ok().filter(|file| !file.starts_with(&folders.data))?;
                Some(file.display().to_string())
            }
            Self::Postgres(address) => Some(address.to_string()),
        }
    }

    pub async fn open(&self, folders: &Folders) -> Result<Store> {
        let store = match self {
            Self::Sqlite(file) => {
                if *file == folders.data.join(OWN_FILE) {
                    folders.private_folder("store")?;
                }
                Store::open(file)
            }
            Self::Postgres(address) => Store::connect(address).await,
        };
        store.with_context(|| format!("could not open {self}"))
    }

    /// Ties the folder to a PostgreSQL database the first time, and refuses another later. Returns what the folder's
    /// server is called among those that share it.
    pub async fn enrol(&self, store: &Store, folders: &Folders) -> Result<Option<String>> {
        let Self::Postgres(_) = self else { return Ok(None) };
        let known = std::fs::read_to_string(folders.data.join(DATABASE_ID)).ok();
        let id = hearth_kernel::database_id(store, known.is_none()).await?;
        ensure!(
            known.is_none_or(|known| id.as_deref() == Some(known.trim())),
            "{self} is not the database that {} was used with; give that one, or a new --data-dir",
            folders.data.display()
        );
        folders.ensure_line(DATABASE_ID, &id.unwrap_or_default())?;
        let host = sysinfo::System::host_name().unwrap_or_default().to_lowercase();
        let host: String = host.chars().take_while(|it| it.is_ascii_alphanumeric() || *it == '-').collect();
        let id = format!("{host}-{:.8}", uuid::Uuid::new_v4().to_string());
        folders.ensure_line(SERVER_ID, id.trim_start_matches('-')).map(Some)
    }
}

impl std::fmt::Display for Database {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Sqlite(file) => file.display().fmt(formatter),
            Self::Postgres(address) => address.fmt(formatter),
        }
    }
}
