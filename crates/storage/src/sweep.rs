//! Removes what crashes, backups and abandoned uploads leave behind. It is safe beside requests and other servers.

use std::collections::HashSet;
use std::time::Duration;

use hearth_store::Query;
use jiff::{SignedDuration, Timestamp};
use tokio::time::Instant;

use crate::catalog::{Catalog, OBJECTS, Object, Record, Stored};
use crate::holds::{self, Purpose};
use crate::resumable::{LIFETIME, SESSIONS, Session};
use crate::{Result, Storage, blobs, horizon};

const ROWS_PER_READ: u32 = 1000;
const PERIOD: Duration = Duration::from_secs(3600);
/// How long another server's write is left alone with no hold. It covers the difference between clocks too.
const GRACE: SignedDuration = SignedDuration::from_mins(15);

impl Storage {
    /// Runs for as long as the service is open.
    pub(crate) async fn keep_house(self) {
        let sweeps = async {
            loop {
                let start = Instant::now();
                if let Err(error) = self.sweep(Timestamp::now()).await {
                    tracing::warn!(%error, "could not sweep storage");
                }
                tokio::time::sleep_until(start + PERIOD).await;
            }
        };
        let announcements = async {
            let id = holds::new_id();
            while self.uploads.is_none() {
                tokio::time::sleep(holds::RENEWAL).await;
                if let Err(error) = self.announce_long_writes(&id, Timestamp::now() - holds::RENEWAL).await {
                    tracing::warn!(%error, "could not tell other servers of a long write");
                }
            }
        };
        tokio::join!(sweeps, announcements);
    }

    pub(crate) async fn announce_long_writes(&self, hold: &str, begun_before: Timestamp) -> Result<()> {
        match self.catalog.blobs.ledger.oldest().filter(|oldest| *oldest < begun_before.as_microsecond()) {
            Some(oldest) => self.catalog.keep_hold(hold, Purpose::WritesSince(oldest)).await,
            None => Ok(()),
        }
    }

    pub(crate) async fn sweep(&self, now: Timestamp) -> Result<()> {
        self.sweep_uploads(now).await?;
        self.sweep_blobs(now).await?;
        self.catalog.forget_expired_holds(now).await?;
        for mount in self.mounts.values() {
            mount.sweep(now - GRACE).await?;
        }
        Ok(())
    }

    async fn sweep_blobs(&self, now: Timestamp) -> Result<()> {
        let catalog = &self.catalog;
        // A state folder has one server, which knows of every write in progress.
        let mut horizon = if self.uploads.is_some() { now } else { now - GRACE }.as_microsecond();
        horizon = horizon.min(catalog.blobs.ledger.oldest().unwrap_or(horizon));
        for purpose in catalog.holds(now).await? {
            if let Purpose::WritesSince(oldest) = purpose {
                horizon = horizon.min(oldest);
            }
        }
        let branches = catalog.branches().await?;
        branches.warn_of_others();
        let may_go = |id: &String| horizon::begun(id).is_some_and(|begun| begun < horizon) && branches.owns(id);
        let mut orphans: HashSet<_> = catalog.blobs.ids().await?.into_iter().filter(may_go).collect();
        self.spare_named(&mut orphans).await?;
        let Some(newest) = orphans.iter().filter_map(|id| horizon::begun(id)).max() else { return Ok(()) };
        catalog.raise_horizon(newest + 1).await?;
        // Only this second look is sure, since no commit can now add one of them, and no move can hide one.
        catalog.visit_named_blobs(|id| _ = orphans.remove(id)).await?;
        if !catalog.holds(now).await?.contains(&Purpose::Backup) {
            catalog.discard_own(orphans.into_iter().collect()).await;
        }
        Ok(())
    }

    async fn spare_named(&self, orphans: &mut HashSet<String>) -> Result<()> {
        if orphans.is_empty() {
            return Ok(());
        }
        let mut newest_unmarked = None;
        let mut spare = |id: &String| {
            orphans.remove(id);
            newest_unmarked = newest_unmarked.max(horizon::begun(id).filter(|_| horizon::branch(id).is_none()));
        };
        self.scan(SESSIONS, |session: Session| session.parts.iter().flatten().for_each(&mut spare)).await?;
        self.scan(OBJECTS, |object: Object| spare(&object.blob)).await?;
        // Stores of format 1 left no marks, so a blob of theirs that is newer than any here may be a newer copy's.
        orphans.retain(|id| horizon::branch(id).is_some() || horizon::begun(id) < newest_unmarked);
        Ok(())
    }

    async fn sweep_uploads(&self, now: Timestamp) -> Result<()> {
        // Files before records, because a session's record is written before its file.
        let mut files = HashSet::new();
        if let Some(folder) = &self.uploads {
            files.extend(blobs::file_names(folder).await?);
        }
        let (mut expired, mut finished) = (Vec::new(), Vec::new());
        self.scan(SESSIONS, |session: Session| {
            let has_file = files.remove(&session.id);
            if session.has_expired(now) {
                expired.push(session.id);
            } else if has_file && session.result.is_some() {
                finished.push(session.id);
            }
        })
        .await?;
        for id in expired {
            let _turn = self.upload_turns.take(&id).await;
            if let Some(session) = self.catalog.find(SESSIONS, &id).await? {
                self.end_session(&session).await?;
            }
        }
        for file in finished.iter().filter_map(|id| self.upload_file(id)) {
            blobs::discard_file(&file).await;
        }
        // A newer copy of the database may know these, until they would have expired there too.
        for file in files.iter().filter_map(|id| self.upload_file(id)) {
            blobs::discard_if_older(&file, now - LIFETIME).await;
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

impl Catalog {
    /// Visits the blobs that records name at one instant. It reads the whole store.
    pub async fn visit_named_blobs(&self, mut visit: impl FnMut(&str)) -> Result<()> {
        let mut snapshot = self.store.snapshot();
        while let Some(document) = snapshot.recv().await.transpose()? {
            match document.kind.as_str() {
                OBJECTS => visit(&Stored::<Object>::read(&document)?.blob),
                SESSIONS => Stored::<Session>::read(&document)?.parts.iter().flatten().for_each(|id| visit(id)),
                _ => {}
            }
        }
        Ok(())
    }
}
