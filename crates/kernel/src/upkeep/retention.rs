//! Removes finished work and audit entries once they are old enough.
//!
//! A document has no time of its own. Marks pair a time with a revision of the store, so one whose version is below
//! an old enough mark's has not changed since then.

use std::collections::HashSet;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use hearth_aip::{Error, Result};
use hearth_record::{Record, tag};
use hearth_runtime::delete_tree;
use hearth_store::{Document, Key, Query, Write};

use crate::audit::{self, sortable};
use crate::records::request_ids;
use crate::rights::iam::{self, IamPolicy};
use crate::{Context, Next, PassContext};

/// The kind of the marks, and of the pass.
pub(crate) const KIND: &str = "retention";
const LONGEST_INTERVAL: Duration = Duration::from_secs(3600);
const BATCH_SIZE: u32 = 500;
/// Work with one of these stays. `hearth apply`, which sets the first, would run it again if it found it gone.
const KEPT: [&str; 2] = ["labels.hearth-applied", "labels.hearth-keep"];

pub(crate) fn key() -> Key {
    Key::new(KIND, "")
}

/// The part that is the same on every host.
pub(crate) async fn sweep_store(ctx: &PassContext) -> Result<()> {
    let now = ctx.now();
    let before = |age: Duration| sortable(now.checked_sub(age).unwrap_or(UNIX_EPOCH).max(UNIX_EPOCH));
    if let Some(age) = ctx.kernel.config.options.audit_retention {
        let old = Query { name_before: Some(before(age)), ..Query::of(audit::KIND) };
        sweep(ctx, old, i64::MAX).await?;
    }
    let Some(age) = ctx.kernel.config.options.retention else { return Ok(()) };
    let mark = Document { kind: KIND.to_owned(), name: sortable(now), ..Document::default() };
    ctx.commit(vec![Write::Put(mark)]).await?;
    let old_marks = Query { name_before: Some(before(age)), ..Query::of(KIND) };
    let Some(revision) = ctx.documents(old_marks.clone()).await?.last().map(|mark| mark.version) else {
        return Ok(());
    };
    let expiring = ctx.kernel.registered.kinds.iter().filter(|kind| kind.profile.expires).map(|kind| kind.name);
    for kind in Vec::from_iter(expiring).into_iter().chain([request_ids::KIND, IamPolicy::KIND]) {
        sweep(ctx, Query::of(kind), revision).await?;
    }
    sweep(ctx, old_marks, i64::MAX).await
}

/// Deletes those of the documents that are at rest, and were last written before `revision`.
async fn sweep(ctx: &PassContext, mut query: Query, revision: i64) -> Result<()> {
    query.limit = Some(BATCH_SIZE);
    while !ctx.kernel.closing.is_cancelled() {
        let documents = ctx.documents(query.clone()).await?;
        let Some(last) = documents.last() else { break };
        query.after = Some((last.created, last.name.clone()));
        let mut writes = Vec::new();
        for document in documents.iter().filter(|document| document.version < revision) {
            if release(ctx, document).await? {
                writes.push(Write::Delete(document.key(), document.version));
            }
        }
        if !writes.is_empty() {
            ctx.commit(writes).await?;
        }
    }
    Ok(())
}

/// Says whether the document may go, having first removed the files that only it leads to.
async fn release(ctx: &PassContext, document: &Document) -> Result<bool> {
    let tags = &document.tags;
    if tags.get(tag::ACTIVITY).is_some_and(|it| it == tag::ACTIVE) || KEPT.iter().any(|label| tags.contains_key(*label))
    {
        return Ok(false);
    }
    match ctx.kernel.registered.kind(&document.kind) {
        Some(kind) => kind.hooks.release(ctx, document).await.map(|()| true),
        None if document.kind == IamPolicy::KIND => Ok(!iam::has_subject(ctx, document).await?),
        None => Ok(true),
    }
}

/// Removes the folders of resources that this host no longer has, and says when to do it all again.
pub(crate) async fn sweep_host(ctx: &Context) -> Result<Next> {
    let now = ctx.now();
    let Some(age) = ctx.kernel.config.options.retention else { return Ok(Some(now + LONGEST_INTERVAL)) };
    let mut old = Vec::new();
    let mut folders = tokio::fs::read_dir(&ctx.kernel.config.data_root).await.map_err(Error::internal)?;
    while let Some(folder) = folders.next_entry().await.map_err(Error::internal)? {
        let changed = folder.metadata().await.and_then(|it| it.modified()).unwrap_or_else(|_| SystemTime::now());
        let name = folder.file_name().to_string_lossy().into_owned();
        old.extend((changed + age < now && uuid::Uuid::try_parse(&name).is_ok()).then_some(name));
    }
    let mut owned = HashSet::new();
    for kind in &ctx.kernel.registered.kinds {
        let Some(data) = kind.profile.data else { continue };
        let documents = ctx.documents(Query::of(kind.name)).await?;
        owned.extend(documents.iter().filter(|it| ctx.is_here(&it.tags)).filter_map(data.name));
    }
    for uuid in old.iter().filter(|uuid| !owned.contains(*uuid)) {
        let folder = ctx.kernel.config.data_root.join(uuid);
        tokio::task::spawn_blocking(move || delete_tree(&folder))
            .await
            .map_err(Error::internal)?
            .map_err(Error::internal)?;
    }
    Ok(Some(now + LONGEST_INTERVAL.min(age / 10)))
}
