//! What a database does for a [`crate::Store`], whose methods say what each of these means.

use tokio::sync::mpsc;

use crate::{Document, Error, Key, Query, TagRange, Write};

#[async_trait::async_trait]
pub trait Backend: Send + Sync {
    async fn get(&self, kind: &str, name: &str) -> Result<Option<Document>, Error>;

    async fn body(&self, kind: &str, name: &str) -> Result<Option<String>, Error> {
        Ok(self.get(kind, name).await?.map(|document| document.body))
    }

    async fn list(&self, query: Query, range: Option<TagRange>) -> Result<Vec<Document>, Error>;

    async fn count_by(&self, kind: &str, tag: &str) -> Result<Vec<(String, u32)>, Error>;

    async fn count(&self, collection: Key, tag: &'static str, value: &'static str) -> Result<u64, Error>;

    /// Also announces the keys that it has changed.
    async fn commit(&self, writes: Vec<Write>) -> Result<i64, Error>;

    async fn announce(&self, key: Key) -> Result<(), Error>;

    async fn identity(&self) -> Result<String, Error> {
        Ok(String::new())
    }

    async fn snapshot(&self, reader: mpsc::Sender<Result<Document, Error>>) -> Result<(), Error>;

    async fn load(&self, documents: Vec<Document>) -> Result<(), Error>;
}
