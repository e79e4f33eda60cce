//! Work whose host is gone for good: that of a forgotten server, or all that a restored backup has.
//!
//! Nothing says what such work has done, so it fails, and is never started again.

use std::time::SystemTime;

use hearth_aip::{Error, Result};
use hearth_record::tag;
use hearth_store::{Document, Key, Query, Store, Write};
use serde_json::{Value, json};

use super::leases::{DATABASE, HEARTBEAT, LEASE, last_heard};
use super::{SERVER, stamp_host};
use crate::Context;
use crate::records::store_error;
use crate::registry::ResourceKind;

/// The kind of a document that says that the store was restored, and no server has seen to that yet.
const RESTORED: &str = "restored";
/// What became of a resource's host.
pub struct Loss {
    /// As a user should read it.
    pub cause: String,
    /// A backup has a host's files, and a forgotten server has taken them with it.
    pub has_lost_files: bool,
    pub now: SystemTime,
}

/// For a store that a backup is loaded into. `of_servers` are the other kinds that go with its servers.
pub async fn prepare_restored(store: &Store, of_servers: &[&str]) -> Result<()> {
    let mut writes = Vec::new();
    for kind in [DATABASE, SERVER, HEARTBEAT, LEASE, RESTORED].iter().chain(of_servers) {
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
pub(crate) async fn forget(ctx: &Context, id: &str) -> Result<Value> {
    let record = ctx.document(SERVER, id).await?.ok_or_else(|| Error::not_found("Server", id))?;
    if let Some((time, true)) = last_heard(ctx, id).await? {
        return Err(Error::precondition(format!(
            "Server {id} may be running: it was heard at {time:.0}. Stop it, and try again once `hearth servers list` \
             calls it silent."
        )));
    }
    // This ends its token, and its commits if it is only stalled.
    let fenced = Document { tags: Default::default(), ..record };
    let version = ctx.store().commit(vec![Write::Put(fenced)]).await.map_err(store_error)?;
    abandon(ctx, Some(id), &format!("The server on whose host it ran, {id}, was forgotten.")).await?;
    let beat = ctx.document(HEARTBEAT, id).await?.map(|beat| Write::Delete(beat.key(), beat.version));
    ctx.commit(beat.into_iter().chain([Write::Delete(Key::new(SERVER, id), version)]).collect()).await?;
    Ok(json!({}))
}

pub(crate) async fn settle_restored(ctx: &Context) -> Result<()> {
    let Some(mark) = ctx.document(RESTORED, "").await? else { return Ok(()) };
    if !mark.body.is_empty() && ctx.kernel.membership.as_ref().is_some_and(|own| own.id() != mark.body) {
        return Err(Error::precondition(format!(
            "the database has just been restored, and its clusters' files are in the state folder of server {}; \
             start that one first",
            mark.body
        )));
    }
    // Of servers that start together, none may go on once another has finished, and taken new work.
    let fenced = ctx.fenced((mark.key(), mark.version));
    abandon(&fenced, None, "The server was restored from a backup that was made before it ended.").await?;
    match ctx.commit(vec![Write::Delete(mark.key(), mark.version)]).await {
        Err(error) if error.is_conflict() => Ok(()),
        other => other,
    }
}

/// The resources of one host, or else all. Each kind comes after those that it may have to be beside.
async fn abandon(ctx: &Context, host: Option<&str>, cause: &str) -> Result<()> {
    let loss = Loss { cause: cause.to_owned(), has_lost_files: host.is_some(), now: ctx.now() };
    for kind in &ctx.kernel.registered.kinds {
        let Some(query) = kind.not_ended() else { continue };
        for document in ctx.documents(host.iter().fold(query, |query, host| query.tagged(tag::HOST, *host))).await? {
            while let Err(error) = abandon_one(ctx, kind, &document.name, &loss).await {
                if !error.is_conflict() {
                    return Err(error);
                }
                if ctx.is_fenced_out().await? {
                    return Ok(());
                }
            }
        }
    }
    Ok(())
}

async fn abandon_one(ctx: &Context, kind: &ResourceKind, name: &str, loss: &Loss) -> Result<()> {
    let Some(document) = ctx.document(kind.name, name).await? else { return Ok(()) };
    let mut document = kind.hooks.abandoned(&document, loss)?;
    document.tags.remove(tag::HOST);
    stamp_host(ctx, kind, &mut document).await?;
    ctx.commit(vec![Write::Put(document)]).await
}
