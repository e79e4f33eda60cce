//! Removes what crashes and abandoned uploads leave behind. It is safe beside requests.

use std::collections::HashSet;
use std::path::Path;

use hearth_store::Query;
use jiff::Timestamp;

use crate::catalog::{OBJECTS, Object, Record, Stored};
use crate::resumable::{SESSIONS, Session};
use crate::{Result, Storage, blobs};

const ROWS_PER_READ: u32 = 1000;

impl Storage {
    pub(crate) async fn sweep(&self, now: Timestamp) -> Result<()> {
        self.sweep_blobs().await?;
        self.sweep_uploads(now).await
    }

    /// A write always makes a blob of its own, so an earlier run's blob that has no record can never gain one.
    async fn sweep_blobs(&self) -> Result<()> {
        let mut orphans = file_names(&self.blobs.blob_folder).await?;
        orphans.retain(|id| self.blobs.is_from_earlier_run(id));
        self.scan(OBJECTS, |object: Object| {
            orphans.remove(&object.blob);
        })
        .await?;
        for id in orphans {
            blobs::discard(&self.blobs.path(&id)).await;
        }
        Ok(())
    }

    async fn sweep_uploads(&self, now: Timestamp) -> Result<()> {
        // Files before records, because a session's record is written before its file.
        let mut orphans = file_names(&self.blobs.upload_folder).await?;
        let mut expired = Vec::new();
        self.scan(SESSIONS, |session: Session| {
            if session.has_expired(now) {
                expired.push(session.id);
            } else if session.result.is_none() {
                orphans.remove(&session.id);
            }
        })
        .await?;
        for id in expired {
            let _turn = self.upload_turns.take(&id).await;
            if let Some(session) = self.catalog.find(SESSIONS, &id).await? {
                self.end_session(&session).await?;
            }
        }
        for id in orphans {
            blobs::discard(&self.blobs.upload_folder.join(id)).await;
        }
        Ok(())
    }

    async fn scan<T: Record>(&self, kind: &str, mut visit: impl FnMut(T)) -> Result<()> {
        let mut after = None;
        loop {
            let query = Query { after, limit: Some(ROWS_PER_READ), ..Query::of(kind) };
            let documents = self.catalog.store.list(query).await?;
            let Some(last) = documents.last() else { return Ok(()) };
            after = Some((last.created, last.name.clone()));
            for document in &documents {
                visit(Stored::read(document)?.record);
            }
        }
    }
}

async fn file_names(folder: &Path) -> Result<HashSet<String>> {
    let mut entries = tokio::fs::read_dir(folder).await?;
    let mut names = HashSet::new();
    while let Some(entry) = entries.next_entry().await? {
        names.extend(entry.file_name().into_string());
    }
    Ok(names)
}
