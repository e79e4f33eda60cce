//! Work whose host is gone for good: that of a forgotten server, or all that a restored backup has.
//!
//! Nothing says what such work has done, so it fails, and is never started again.

use hearth_aip::{Error, Result};
use hearth_model::azure::{ControlPlane, NodePool};
use hearth_model::batch::Batch;
use hearth_model::cluster::Cluster;
use hearth_model::gdc::Application;
use hearth_model::job::Job;
use hearth_model::metastore::Metastore;
use hearth_model::run::Run;
use hearth_model::workflow::Workflow;
use hearth_store::{Document, Key, Query, Store, Write};
use serde_json::{Value, json};

use super::SERVER;
use super::leases::{DATABASE, HEARTBEAT, LEASE};
use super::ledger::{NAMESPACE, POD};
use crate::records::{Record, Stored, is_conflict, store_error, tag};
use crate::{Control, arrival};

/// The kind of a document that says that the store was restored, and no server has seen to that yet.
const RESTORED: &str = "restored";
/// Each after those that it may have to be beside.
const KINDS: [&str; 8] = [
    ControlPlane::KIND,
    Metastore::KIND,
    Cluster::KIND,
    NodePool::KIND,
    Job::KIND,
    Batch::KIND,
    Application::KIND,
    Workflow::KIND,
];

/// For a store that a backup is loaded into. With its servers go their pods, which may still be running for them.
pub async fn prepare_restored(store: &Store) -> Result<()> {
    let mut writes = Vec::new();
    for kind in [DATABASE, SERVER, HEARTBEAT, LEASE, NAMESPACE, POD, RESTORED] {
        let documents = store.list(Query::of(kind)).await.map_err(store_error)?;
        writes.extend(documents.iter().map(|document| Write::Delete(document.key(), document.version)));
    }
    writes.push(Write::Put(Document { kind: RESTORED.to_owned(), ..Document::default() }));
    store.commit(writes).await.map(drop).map_err(store_error)
}

/// Has the restored clusters go to the server whose folder has their files, by letting no other start before it.
pub async fn reserve_restored(store: &Store, server: &str) -> Result<()> {
    let mark = store.get(RESTORED, "").await.map_err(store_error)?;
    let writes = mark.map(|mark| Write::Put(Document { body: server.to_owned(), ..mark }));
    store.commit(Vec::from_iter(writes)).await.map(drop).map_err(store_error)
}

/// Hands a dead server's resources to this one. If it is interrupted, it can be done again.
pub(crate) async fn forget(control: &Control, id: &str) -> Result<Value> {
    let record = control.document(SERVER, id).await?.ok_or_else(|| Error::not_found("Server", id))?;
    if let Some((time, true)) = control.last_heard(id).await? {
        return Err(Error::precondition(format!(
            "Server {id} may be running: it was heard at {time:.0}. Stop it, and try again once `hearth servers list` \
             calls it silent."
        )));
    }
    // This ends its token, and its commits if it is only stalled.
    let fenced = Document { tags: Default::default(), ..record };
    let version = control.store().commit(vec![Write::Put(fenced)]).await.map_err(store_error)?;
    control.abandon(Some(id), &format!("The server on whose host it ran, {id}, was forgotten.")).await?;
    let beat = control.document(HEARTBEAT, id).await?.map(|beat| Write::Delete(beat.key(), beat.version));
    control.commit(beat.into_iter().chain([Write::Delete(Key::new(SERVER, id), version)]).collect()).await?;
    Ok(json!({}))
}

impl Control {
    /// Must come before any request or pass.
    pub async fn settle_restored(&self) -> Result<()> {
        let Some(mark) = self.document(RESTORED, "").await? else { return Ok(()) };
        if !mark.body.is_empty() && self.team.as_ref().is_some_and(|team| team.member.id != mark.body) {
            return Err(Error::precondition(format!(
                "the database has just been restored, and its clusters' files are in the state folder of server {}; \
                 start that one first",
                mark.body
            )));
        }
        // Of servers that start together, none may go on once another has finished, and taken new work.
        let fenced = self.fenced((mark.key(), mark.version));
        fenced.abandon(None, "The server was restored from a backup that was made before it ended.").await?;
        match self.commit(vec![Write::Delete(mark.key(), mark.version)]).await {
            Err(error) if is_conflict(&error) => Ok(()),
            other => other,
        }
    }

    /// The resources of one host, or else all.
    async fn abandon(&self, host: Option<&str>, cause: &str) -> Result<()> {
        for kind in KINDS {
            let mut query = host.iter().fold(Query::of(kind), |query, host| query.tagged(tag::HOST, *host));
            if [Job::KIND, Batch::KIND].contains(&kind) {
                query.tags.insert(0, (tag::ACTIVITY.to_owned(), tag::ACTIVE.to_owned()));
            }
            for document in self.documents(query).await? {
                while let Err(error) = self.abandon_one(&document.key(), host.is_some(), cause).await {
                    if !is_conflict(&error) {
                        return Err(error);
                    }
                    if self.is_fenced_out().await? {
                        return Ok(());
                    }
                }
            }
        }
        Ok(())
    }

    async fn abandon_one(&self, key: &Key, has_lost_files: bool, cause: &str) -> Result<()> {
        let Some(document) = self.document(&key.kind, &key.name).await? else { return Ok(()) };
        let mut document = match key.kind.as_str() {
            Job::KIND => amended::<Job>(&document, |job| job.abort(cause.to_owned()))?,
            Batch::KIND => amended::<Batch>(&document, |batch| batch.abort(cause.to_owned()))?,
            Application::KIND => amended::<Application>(&document, |application| application.abort(cause.to_owned()))?,
            Workflow::KIND => amended::<Workflow>(&document, |workflow| workflow.cancel())?,
            // Without its files, it starts again with new keys, and empty.
            ControlPlane::KIND => amended::<ControlPlane>(&document, |cluster| {
                cluster.forget_processes(self.clock.now());
                cluster.forget_address();
            })?,
            Metastore::KIND => amended::<Metastore>(&document, |metastore| arrival::detach_metastore(metastore))?,
            Cluster::KIND => amended::<Cluster>(&document, |cluster| {
                arrival::detach_cluster(cluster);
                cluster.forget_preparation();
                if has_lost_files && !hearth_model::cluster::steps(cluster).is_empty() {
                    let why =
                        "What its initialization installed is gone with its host. Delete it, and create it again.";
                    cluster.stamps.insert(tag::LOST.to_owned(), why.to_owned());
                }
            })?,
            _ => document,
        };
        document.tags.remove(tag::HOST);
        if let Some(team) = &self.team {
            let host = self.host_for(team, &document).await?;
            document.tags.extend(host.map(|host| (tag::HOST.to_owned(), host)));
        }
        self.commit(vec![Write::Put(document)]).await
    }
}

fn amended<R: Record>(document: &Document, amend: impl FnOnce(&mut Stored<R>)) -> Result<Document> {
    let mut stored = Stored::<R>::decode(document)?;
    amend(&mut stored);
    stored.document()
}
