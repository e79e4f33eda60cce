//! The SQLite back end: one writer and a pool of readers.

pub(crate) mod migrations;
mod recent;
pub(crate) mod search;
pub(crate) mod writer;

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use rusqlite::config::DbConfig;
use rusqlite::{Connection, OpenFlags, OptionalExtension};
use tokio::sync::{broadcast, mpsc};
use tokio::task::coop::consume_budget;
use tokio::task::spawn_blocking;

use self::recent::Recent;
use self::writer::Writer;
use crate::{Backend, Document, Error, FileIdentity, Key, Query, TagRange, Write, select};

const IDLE_READERS: usize = 8;
/// More than there are shapes of query in a pass.
const CACHED_STATEMENTS: usize = 48;

pub(crate) struct Sqlite {
    readers: Arc<Readers>,
    recent: Arc<Recent>,
    changes: broadcast::Sender<Key>,
    writer: Writer,
}

struct Readers {
    file: PathBuf,
    idle: Mutex<Vec<Connection>>,
}

impl Sqlite {
    pub(crate) fn open(file: &Path, changes: broadcast::Sender<Key>) -> Result<Self, Error> {
        let mut writer = Connection::open(file)?;
        // A newer format is refused untouched: with its log not folded in, and before the journal mode is set.
        writer.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
        writer.pragma_update(None, "synchronous", "FULL")?;
        // For the journals of savepoints.
        writer.pragma_update(None, "temp_store", "MEMORY")?;
        migrations::migrate(&mut writer)?;
        writer.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, false)?;
        writer.pragma_update(None, "journal_mode", "WAL")?;
        let recent = Arc::<Recent>::default();
        let writer = Writer::start(writer, recent.clone(), changes.clone())?;
        let readers = Arc::new(Readers { file: file.to_owned(), idle: Mutex::default() });
        Ok(Self { readers, recent, changes, writer })
    }

    async fn on_a_thread<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Connection) -> rusqlite::Result<T> + Send + 'static,
    ) -> Result<T, Error> {
        let readers = Arc::clone(&self.readers);
        spawn_blocking(move || readers.read(work)).await.map_err(|_| Error::Closed)?
    }
}

#[async_trait::async_trait]
impl Backend for Sqlite {
    /// On the caller's thread: a reader never waits for the writer, and one look-up costs less than a hand-over.
    async fn get(&self, kind: &str, name: &str) -> Result<Option<Document>, Error> {
        consume_budget().await;
        self.readers.read(|reader| search::get(reader, kind, name))
    }

    async fn body(&self, kind: &str, name: &str) -> Result<Option<String>, Error> {
        consume_budget().await;
        let sql = "SELECT body FROM documents WHERE kind = ? AND name = ?";
        self.recent.body(kind, name, || {
            self.readers.read(|reader| reader.prepare_cached(sql)?.query_row([kind, name], |row| row.get(0)).optional())
        })
    }

    async fn list(&self, query: Query, range: Option<TagRange>) -> Result<Vec<Document>, Error> {
        self.on_a_thread(move |reader| search::list(reader, &query, range.as_ref())).await
    }

    async fn count_by(&self, kind: &str, tag: &str) -> Result<Vec<(String, u32)>, Error> {
        let (sql, values) = (select::count_by(["documents", "tags"], ["?1", "?2"]), [kind, tag].map(str::to_owned));
        self.on_a_thread(move |reader| reader.prepare_cached(&sql)?.query_map(values, |row| row.try_into())?.collect())
            .await
    }

    async fn count(&self, collection: Key, tag: &'static str, value: &'static str) -> Result<u64, Error> {
        let sql = "SELECT count(*) FROM tags INDEXED BY tags_by_value
                   WHERE kind = ? AND tag = ? AND value = ? AND parent = ?";
        let values = [collection.kind, tag.into(), value.into(), collection.name];
        let count = self.on_a_thread(move |reader| reader.prepare_cached(sql)?.query_row(values, |row| row.get(0)));
        count.await.map(i64::unsigned_abs)
    }

    async fn commit(&self, writes: Vec<Write>) -> Result<i64, Error> {
        self.writer.commit(writes).await
    }

    async fn announce(&self, key: Key) -> Result<(), Error> {
        let _ = self.changes.send(key);
        Ok(())
    }

    async fn identity(&self) -> Result<String, Error> {
        FileIdentity::of(&self.readers.file)
            .map(|identity| identity.to_string())
            .map_err(|error| Error::Damaged(error.to_string()))
    }

    async fn snapshot(&self, reader: mpsc::Sender<Result<Document, Error>>) -> Result<(), Error> {
        self.on_a_thread(move |it| search::each(it, |document| reader.blocking_send(Ok(document)).is_ok())).await
    }

    /// No remembered body can go stale, since the documents are new.
    async fn load(&self, documents: Vec<Document>) -> Result<(), Error> {
        let file = self.readers.file.clone();
        spawn_blocking(move || writer::load(&mut Connection::open(file)?, &documents))
            .await
            .map_err(|_| Error::Closed)?
    }
}

impl Readers {
    fn read<T>(&self, work: impl FnOnce(&Connection) -> rusqlite::Result<T>) -> Result<T, Error> {
        let idle = lock(&self.idle).pop();
        let reader = idle.map_or_else(|| self.open_reader(), Ok)?;
        let result = work(&reader)?;
        let mut readers = lock(&self.idle);
        if readers.len() < IDLE_READERS {
            readers.push(reader);
        }
        Ok(result)
    }

    fn open_reader(&self) -> rusqlite::Result<Connection> {
        Connection::open(&self.file).inspect(|reader| reader.set_prepared_statement_cache_capacity(CACHED_STATEMENTS))
    }
}

pub(crate) fn examine(file: &Path) -> Result<u32, Error> {
    let connection = Connection::open_with_flags(file, OpenFlags::SQLITE_OPEN_READ_ONLY)?;
    match connection.query_row("PRAGMA quick_check(1)", [], |row| row.get::<_, String>(0))? {
        verdict if verdict == "ok" => Ok(connection.pragma_query_value(None, "user_version", |row| row.get(0))?),
        damage => Err(Error::Damaged(damage)),
    }
}

pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
