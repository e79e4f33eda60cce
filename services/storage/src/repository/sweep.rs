//! Removes what crashes, backups and abandoned uploads leave behind. It is safe beside requests and other servers.

use std::collections::HashSet;
use std::time::Duration;

use hearth_store::Query;
use jiff::{SignedDuration, Timestamp};
use tokio::time::Instant;

use crate::backend::{blob_id, files};
use crate::catalog::pins::{self, Purpose};
use crate::catalog::{references, watermark};
use crate::error::Result;
use crate::model::kinds::{OBJECTS, SESSIONS};
use crate::model::names;
use crate::model::records::{Record, Stored};
use crate::model::resources::Object;
use crate::model::session::{SESSION_LIFETIME, Session};
use crate::repository::Repository;

const ROWS_PER_READ: u32 = 1000;
const PERIOD: Duration = Duration::from_secs(3600);
/// How long another server's write is left alone with no pin. It covers the difference between clocks too.
const GRACE: SignedDuration = SignedDuration::from_mins(15);

/// Runs for as long as the service is open.
pub(crate) async fn run(repository: &Repository) {
    let sweeps = async {
        loop {
            let start = Instant::now();
            if let Err(error) = sweep(repository, Timestamp::now()).await {
                tracing::warn!(%error, "could not sweep storage");
            }
            tokio::time::sleep_until(start + PERIOD).await;
        }
    };
    let announcements = async {
        let id = names::new_id();
        while repository.uploads.is_none() {
            tokio::time::sleep(pins::RENEWAL).await;
            if let Err(error) = announce_long_writes(repository, &id, Timestamp::now() - pins::RENEWAL).await {
                tracing::warn!(%error, "could not tell other servers of a long write");
            }
        }
    };
    tokio::join!(sweeps, announcements);
}

pub(crate) async fn announce_long_writes(repository: &Repository, pin: &str, begun_before: Timestamp) -> Result<()> {
    match repository.catalog.blobs.tracker.oldest().filter(|oldest| *oldest < begun_before.as_microsecond()) {
        Some(oldest) => pins::keep(&repository.catalog.store, pin, Purpose::WritesSince(oldest)).await,
        None => Ok(()),
    }
}

pub(crate) async fn sweep(repository: &Repository, now: Timestamp) -> Result<()> {
    sweep_uploads(repository, now).await?;
    sweep_blobs(repository, now).await?;
    pins::forget_expired(&repository.catalog.store, now).await?;
    for mount in repository.mounts.values() {
        mount.sweep(now - GRACE).await?;
    }
    Ok(())
}

async fn sweep_blobs(repository: &Repository, now: Timestamp) -> Result<()> {
    let catalog = &repository.catalog;
    // A state folder has one server, which knows of every write in progress.
    let mut watermark = if repository.uploads.is_some() { now } else { now - GRACE }.as_microsecond();
    watermark = watermark.min(catalog.blobs.tracker.oldest().unwrap_or(watermark));
    for purpose in pins::current(&catalog.store, now).await? {
        if let Purpose::WritesSince(oldest) = purpose {
            watermark = watermark.min(oldest);
        }
    }
    let branches = catalog.branch.read().await?;
    branches.warn_of_others();
    let may_go = |id: &String| blob_id::begun(id).is_some_and(|begun| begun < watermark) && branches.owns(id);
    let mut orphans: HashSet<_> = catalog.blobs.ids().await?.into_iter().filter(may_go).collect();
    spare_named(repository, &mut orphans).await?;
    let Some(newest) = orphans.iter().filter_map(|id| blob_id::begun(id)).max() else { return Ok(()) };
    watermark::raise(&catalog.store, &catalog.blobs.tracker, newest + 1).await?;
    // Only this second look is sure, since no commit can now add one of them, and no move can hide one.
    references::visit_named_blobs(&catalog.store, |id| _ = orphans.remove(id)).await?;
    if !pins::current(&catalog.store, now).await?.contains(&Purpose::Backup) {
        catalog.branch.discard_own(orphans.into_iter().collect()).await;
    }
    Ok(())
}

async fn spare_named(repository: &Repository, orphans: &mut HashSet<String>) -> Result<()> {
    if orphans.is_empty() {
        return Ok(());
    }
    let mut newest_unmarked = None;
    let mut spare = |id: &String| {
        orphans.remove(id);
        newest_unmarked = newest_unmarked.max(blob_id::begun(id).filter(|_| blob_id::branch(id).is_none()));
    };
    scan(repository, SESSIONS, |session: Session| session.parts.iter().flatten().for_each(&mut spare)).await?;
    scan(repository, OBJECTS, |object: Object| spare(&object.blob)).await?;
    // Stores of format 1 left no marks, so a blob of theirs that is newer than any here may be a newer copy's.
    orphans.retain(|id| blob_id::branch(id).is_some() || blob_id::begun(id) < newest_unmarked);
    Ok(())
}

async fn sweep_uploads(repository: &Repository, now: Timestamp) -> Result<()> {
    // Files before records, because a session's record is written before its file.
    let mut files = HashSet::new();
    if let Some(folder) = &repository.uploads {
        files.extend(files::file_names(folder).await?);
    }
    let (mut expired, mut finished) = (Vec::new(), Vec::new());
    scan(repository, SESSIONS, |session: Session| {
        let has_file = files.remove(&session.id);
        if session.has_expired(now) {
            expired.push(session.id);
        } else if has_file && session.result.is_some() {
            finished.push(session.id);
        }
    })
    .await?;
    for id in expired {
        let _guard = repository.locks.lock(&id).await;
        if let Some(session) = repository.catalog.find(SESSIONS, &id).await? {
            repository.end_session(&session).await?;
        }
    }
    for file in finished.iter().filter_map(|id| repository.upload_file(id)) {
        files::discard_file(&file).await;
    }
    // A newer copy of the database may know these, until they would have expired there too.
    for file in files.iter().filter_map(|id| repository.upload_file(id)) {
        files::discard_if_older(&file, now - SESSION_LIFETIME).await;
    }
    Ok(())
}

async fn scan<T: Record>(repository: &Repository, kind: &str, mut visit: impl FnMut(T)) -> Result<()> {
    let mut after = None;
    loop {
        let query = Query { after, limit: Some(ROWS_PER_READ), ..Query::of(kind) };
        let documents = repository.catalog.store.list(query).await?;
        let Some(last) = documents.last() else { return Ok(()) };
        after = Some((last.created, last.name.clone()));
        for document in &documents {
            visit(Stored::read(document)?.record);
        }
    }
}
