//! Reading and committing records.

use hearth_aip::{Error, Result};
use hearth_gateway::Caller;
use hearth_record::{Record, tag};
use hearth_store::{Document, Query, Write};

use super::Context;
use crate::records::store_error;
use crate::{Stored, servers};

impl Context {
    pub async fn find<R: Record>(&self, name: &str) -> Result<Option<Stored<R>>> {
        self.document(R::KIND, name).await?.filter(|it| !self.has_lost(it)).as_ref().map(Stored::decode).transpose()
    }

    pub async fn get<R: Record>(&self, name: &str) -> Result<Stored<R>> {
        self.find(name).await?.ok_or_else(|| Error::not_found(R::TITLE, name))
    }

    /// What clients see of the record, without the cost of decoding it.
    pub async fn public_json<R: Record>(&self, name: &str) -> Result<String> {
        self.store.body(R::KIND, name).await.map_err(store_error)?.ok_or_else(|| Error::not_found(R::TITLE, name))
    }

    pub async fn require_absent<R: Record>(&self, name: &str) -> Result<()> {
        self.find::<R>(name).await?.map_or(Ok(()), |_| Err(Error::already_exists(R::TITLE, name)))
    }

    pub async fn all<R: Record>(&self, query: Query) -> Result<Vec<Stored<R>>> {
        self.documents(query).await?.iter().map(Stored::decode).collect()
    }

    pub async fn document(&self, kind: &str, name: &str) -> Result<Option<Document>> {
        self.store.get(kind, name).await.map_err(store_error)
    }

    pub async fn documents(&self, query: Query) -> Result<Vec<Document>> {
        self.store.list(query).await.map_err(store_error)
    }

    pub async fn commit(&self, writes: Vec<Write>) -> Result<()> {
        self.stamp_and_commit(writes).await.map(drop)
    }

    /// Commits the record with `others`, unless there is nothing to write.
    pub async fn save<R: Record>(&self, stored: &mut Stored<R>, mut others: Vec<Write>) -> Result<()> {
        if stored.is_changed() || !others.is_empty() {
            others.push(stored.save()?);
            stored.saved_at(self.stamp_and_commit(others).await?);
        }
        Ok(())
    }

    /// Changes the record and commits it, if it exists.
    pub async fn amend<R: Record>(&self, name: &str, change: impl FnOnce(&mut R)) -> Result<()> {
        let Some(mut stored) = self.find::<R>(name).await? else { return Ok(()) };
        change(&mut stored.record);
        self.save(&mut stored, Vec::new()).await
    }

    async fn stamp_and_commit(&self, mut writes: Vec<Write>) -> Result<i64> {
        for write in &mut writes {
            let Write::Put(document @ Document { version: 0, .. }) = write else { continue };
            let Some(kind) = self.kernel.registered.kind(&document.kind) else { continue };
            if let Some(Caller::User(user)) = self.author.as_ref().filter(|_| kind.profile.creator_may_edit) {
                document.tags.insert(tag::CREATOR.to_owned(), user.name.clone());
            }
            if kind.profile.marks_restricted && self.author.as_ref().is_some_and(|author| !author.is_admin()) {
                document.tags.insert(tag::RESTRICTED.to_owned(), String::new());
            }
            Box::pin(servers::stamp_host(self, kind, document)).await?;
        }
        self.store.commit(writes).await.map_err(store_error)
    }

    /// Whether the pass's resource has since been made again, or handed over, and is now another server's business.
    fn has_lost(&self, document: &Document) -> bool {
        self.subject
            .as_ref()
            .is_some_and(|(key, host)| *key == document.key() && host.as_ref() != document.tags.get(tag::HOST))
    }
}
