//! Versioned documents with compare-and-swap, on SQLite or PostgreSQL.
//!
//! A [`Store::commit`] is atomic and on disk before it returns. Every commit takes the next revision of the whole
//! store, and a document's version is the revision that last wrote it. So a version is never seen twice, even when a
//! name is deleted and used again.

mod backend;
mod document;
mod error;
mod file_identity;
mod postgres;
mod select;
mod sqlite;

use std::path::Path;
use std::sync::Arc;

use futures::future::BoxFuture;
use tokio::sync::{broadcast, mpsc};

pub use backend::Backend;
pub use document::{Document, Key, Order, Query, TagRange, Write};
pub use error::Error;
pub use file_identity::FileIdentity;
pub use postgres::PostgresAddress;
pub use sqlite::migrations::FORMAT_VERSION;

const UNREAD_CHANGES: usize = 4096;
const UNREAD_DOCUMENTS: usize = 64;

/// A handle on the database. Clones share it.
#[derive(Clone)]
pub struct Store {
    database: Arc<dyn Backend>,
    changes: broadcast::Sender<Key>,
    hook: Option<CommitHook>,
}

type CommitHook = Arc<dyn Fn(&[Write]) -> Vec<Write> + Send + Sync>;

impl Store {
    /// Opens or creates the SQLite file, and migrates it forward.
    pub fn open(file: &Path) -> Result<Self, Error> {
        let changes = broadcast::Sender::new(UNREAD_CHANGES);
        Ok(Self::over(Arc::new(sqlite::Sqlite::open(file, changes.clone())?), changes))
    }

    /// Makes Hearth's tables in a PostgreSQL database, or migrates them forward.
    /// Boxed, so that the connections' tasks are compiled here and not in the binary's crate, which is not optimised.
    pub fn connect(address: &PostgresAddress) -> BoxFuture<'_, Result<Self, Error>> {
        Box::pin(async {
            let changes = broadcast::Sender::new(UNREAD_CHANGES);
            Ok(Self::over(Arc::new(postgres::Postgres::connect(address, changes.clone()).await?), changes))
        })
    }

    /// The format of a SQLite file that is sound, or 0 for one with no tables yet. Nothing is written.
    pub fn examine_file(file: &Path) -> Result<u32, Error> {
        sqlite::examine(file)
    }

    /// As [`Self::examine_file`], for a PostgreSQL database.
    pub async fn examine(address: &PostgresAddress) -> Result<u32, Error> {
        postgres::examine(address).await
    }

    /// `changes` is where the back end announces them.
    pub fn over(database: Arc<dyn Backend>, changes: broadcast::Sender<Key>) -> Self {
        Self { database, changes, hook: None }
    }

    /// A handle whose every commit also has the writes that `hook` gives for it, such as a fence or an audit record.
    #[must_use]
    pub fn with_commit_hook(&self, hook: impl Fn(&[Write]) -> Vec<Write> + Send + Sync + 'static) -> Self {
        let earlier = self.hook.clone();
        let both =
            move |writes: &[Write]| earlier.iter().flat_map(|earlier| earlier(writes)).chain(hook(writes)).collect();
        Self { hook: Some(Arc::new(both)), ..self.clone() }
    }

    pub async fn get(&self, kind: &str, name: &str) -> Result<Option<Document>, Error> {
        self.database.get(kind, name).await
    }

    /// As [`Self::get`], for the body alone, which may come from memory.
    pub async fn body(&self, kind: &str, name: &str) -> Result<Option<String>, Error> {
        self.database.body(kind, name).await
    }

    pub async fn list(&self, query: Query) -> Result<Vec<Document>, Error> {
        self.database.list(query, None).await
    }

    /// As [`Self::list`], for the documents that also have a tag in the range. The cost grows with the number of
    /// documents in the range, whatever the limit.
    pub async fn list_within(&self, query: Query, range: TagRange) -> Result<Vec<Document>, Error> {
        self.database.list(query, Some(range)).await
    }

    /// How many documents of this kind have each value of the tag. Those without it count under the empty string.
    pub async fn count_by(&self, kind: &str, tag: &str) -> Result<Vec<(String, u32)>, Error> {
        self.database.count_by(kind, tag).await
    }

    /// How many documents of the key's kind, under the parent that it names, have this value of the tag.
    pub async fn count(&self, collection: Key, tag: &'static str, value: &'static str) -> Result<u64, Error> {
        self.database.count(collection, tag, value).await
    }

    /// Applies all the writes or none, and returns the version that the written documents now have. After any error
    /// but a conflict, it is not known which.
    pub async fn commit(&self, writes: Vec<Write>) -> Result<i64, Error> {
        let writes = match &self.hook {
            Some(hook) => hook(&writes).into_iter().chain(writes).collect(),
            None => writes,
        };
        self.database.commit(writes).await
    }

    /// The keys that later commits change, through any server. A receiver that lags, or is given
    /// [`Key::everything`], must read everything again.
    pub fn changes(&self) -> broadcast::Receiver<Key> {
        self.changes.subscribe()
    }

    /// Has every server's [`Self::changes`] name a key whose document has not changed.
    pub async fn announce(&self, key: Key) -> Result<(), Error> {
        self.database.announce(key).await
    }

    /// Tells the database from a copy of it in another file, or in another PostgreSQL database. Renaming keeps it.
    pub async fn identity(&self) -> Result<String, Error> {
        self.database.identity().await
    }

    /// Every document as of one instant, by kind and name. An error is the last item.
    pub fn snapshot(&self) -> mpsc::Receiver<Result<Document, Error>> {
        let ((sender, documents), database) = (mpsc::channel(UNREAD_DOCUMENTS), self.database.clone());
        tokio::spawn(async move {
            if let Err(error) = database.snapshot(sender.clone()).await {
                let _ = sender.send(Err(error)).await;
            }
        });
        documents
    }

    /// Adds documents of a snapshot with the versions and ages that they had. None may exist yet.
    pub async fn load(&self, documents: Vec<Document>) -> Result<(), Error> {
        self.database.load(documents).await
    }
}

#[cfg(test)]
mod tests;
