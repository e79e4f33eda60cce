//! What keeps copies of one database from removing each other's blobs, when they share a place.
//!
//! A database is on a branch, which ends the id of each blob that it begins. After it has committed a new blob, and
//! before it acknowledges that, it counts a step: first in its own record, and then in a mark in the place. So a
//! database that is behind its branch's mark is an old copy. So is one that is not in the file, or on the server, that
//! its record names. Either starts a branch of its own, whose mark says how new the blobs that it inherits are.
//!
//! While the place has the marks of other branches, a database removes only blobs that it began itself, and that no
//! other inherited.

use std::fmt;
use std::path::Path;
use std::sync::{Mutex, PoisonError};

use hearth_store::{FileIdentity, Key, Store};
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::backend::blob_id;
use crate::backend::blobs::Blobs;
use crate::catalog::references;
use crate::error::Result;
use crate::model::kinds::CLAIM;
use crate::model::records::{self, Record, Stored};

const NAME: &str = "branch";

#[derive(Clone, Copy, Serialize, Deserialize)]
struct Mark {
    branch: u64,
    step: u64,
    /// When the newest blob that it has from another branch was begun.
    inherited: i64,
}

impl Mark {
    fn parse(name: &str) -> Option<Self> {
        let mut parts = name.split('-');
        let branch = u64::from_str_radix(parts.next()?, 16).ok()?;
        Some(Self { branch, step: parts.next()?.parse().ok()?, inherited: parts.next()?.parse().ok()? })
    }

    fn inherit(&mut self, blob: &str) {
        if blob_id::branch(blob) != Some(self.branch) {
            self.inherited = self.inherited.max(blob_id::begun(blob).unwrap_or_default());
        }
    }
}

/// A mark is an empty file of this name. It sorts after the one that it replaces, so a listing cannot miss both.
impl fmt::Display for Mark {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:016x}-{:012}-{}", self.branch, self.step, self.inherited)
    }
}

#[derive(Serialize, Deserialize)]
struct Branch {
    mark: Mark,
    /// See [`Store::identity`].
    database: String,
    /// The same for the state folder's own place, and empty for a shared one.
    #[serde(default)]
    folder: String,
}

impl Record for Branch {
    fn key(&self) -> Key {
        Key::new(CLAIM, NAME)
    }

    fn parent(&self) -> &str {
        ""
    }
}

/// Keeps this server's database on a branch, and counts its steps.
pub(crate) struct BranchTracker {
    /// Without any commit hook.
    store: Store,
    blobs: Blobs,
    /// Committed blobs that no step has counted yet.
    waiting: Mutex<Vec<String>>,
    stepping: tokio::sync::Mutex<()>,
}

/// A database's branch, and the marks in its place.
pub(crate) struct Branches {
    own: Stored<Branch>,
    marks: Vec<Mark>,
}

impl Branches {
    /// Whether no other copy of the database can know the blob.
    pub fn owns(&self, blob: &str) -> bool {
        let is_own = blob_id::branch(blob) == Some(self.own.mark.branch);
        self.others().all(|other| is_own && blob_id::begun(blob) > Some(other.inherited))
    }

    pub fn warn_of_others(&self) {
        if self.others().next().is_some() {
            tracing::warn!(
                "another copy of this database has used its place of objects, so bytes which that copy may need are \
                 never removed. Once no other copy will be used again, delete the files in the place's branches/ folder \
                 that do not start with {:016x}",
                self.own.mark.branch
            );
        }
    }

    fn others(&self) -> impl Iterator<Item = &Mark> {
        self.marks.iter().filter(|mark| mark.branch != self.own.mark.branch)
    }
}

impl BranchTracker {
    pub fn new(store: Store, blobs: Blobs) -> Self {
        Self { store, blobs, waiting: Mutex::default(), stepping: tokio::sync::Mutex::default() }
    }

    /// Must come before the first write. `folder` is in the state folder's own place, if that has the blobs. A database
    /// that was copied together with it has blobs of its own.
    pub async fn join(&self, folder: Option<&Path>) -> Result<()> {
        let database = self.store.identity().await?;
        let folder = folder.map(FileIdentity::of).transpose()?.map(|identity| identity.to_string()).unwrap_or_default();
        loop {
            let mut own = self.read().await?.own;
            if (&own.database, &own.folder) == (&database, &folder) {
                break;
            }
            let is_copy = !own.database.is_empty() && own.database != database && own.folder == folder;
            (own.record.database, own.record.folder) = (database.clone(), folder.clone());
            let joined = if is_copy { self.branch_off(own).await? } else { self.commit_branch(&own).await? };
            if joined && !is_copy {
                break;
            }
        }
        // The database that this one may be an exact copy of is now behind.
        self.count_step(None).await;
        Ok(())
    }

    /// Leaves the branch first, if another copy of the database has gone further on it.
    pub async fn read(&self) -> Result<Branches> {
        loop {
            // Before the record, which is always written first.
            let marks = Vec::from_iter(self.blobs.marks().await?.iter().filter_map(|name| Mark::parse(name)));
            let found = self.store.get(CLAIM, NAME).await?;
            let Some(own) = found.as_ref().map(Stored::<Branch>::read).transpose()? else {
                let record = Branch { mark: first_mark(), database: String::new(), folder: String::new() };
                self.commit_branch(&Stored { record, version: 0 }).await?;
                continue;
            };
            if !marks.iter().any(|mark| mark.branch == own.mark.branch && mark.step > own.mark.step) {
                self.blobs.tracker.follow(own.mark.branch);
                return Ok(Branches { own, marks });
            }
            self.branch_off(own).await?;
        }
    }

    /// Blobs that are committed during one step share the next. A failure leaves the write good, and the next step
    /// makes up for it.
    pub async fn count_step(&self, blob: Option<&str>) {
        let waiting = || self.waiting.lock().unwrap_or_else(PoisonError::into_inner);
        waiting().push(blob.unwrap_or_default().to_owned());
        let _guard = self.stepping.lock().await;
        let blobs = waiting().clone();
        if blobs.is_empty() {
            return;
        }
        match self.step(&blobs).await {
            Ok(()) => drop(waiting().drain(..blobs.len())),
            Err(error) => tracing::warn!(%error, "could not mark in the place of objects how far the database is"),
        }
    }

    /// Removes blobs that this database no longer names. A failure costs only space, and the next sweep tries again.
    pub async fn discard_own(&self, blobs: Vec<String>) {
        if !blobs.is_empty()
            && let Ok(branches) = self.read().await
        {
            for blob in blobs.iter().filter(|blob| branches.owns(blob)) {
                self.blobs.discard(blob).await;
            }
        }
    }

    async fn step(&self, blobs: &[String]) -> Result<()> {
        loop {
            let Branches { mut own, marks } = self.read().await?;
            own.record.mark.step += 1;
            // A write can begin on one branch and end on the next.
            blobs.iter().for_each(|blob| own.record.mark.inherit(blob));
            if self.commit_branch(&own).await? {
                self.blobs.add_mark(&own.mark.to_string()).await?;
                let passed = marks.iter().filter(|mark| mark.branch == own.mark.branch);
                passed.for_each(|mark| self.blobs.remove_mark(&mark.to_string()));
                return Ok(());
            }
        }
    }

    async fn branch_off(&self, mut own: Stored<Branch>) -> Result<bool> {
        let mut mark = first_mark();
        references::visit_named_blobs(&self.store, |blob| mark.inherit(blob)).await?;
        own.record.mark = mark;
        let is_committed = self.commit_branch(&own).await?;
        if is_committed {
            self.blobs.add_mark(&mark.to_string()).await?;
        }
        Ok(is_committed)
    }

    async fn commit_branch(&self, own: &Stored<Branch>) -> Result<bool> {
        records::try_commit(&self.store, vec![own.put()?]).await
    }
}

fn first_mark() -> Mark {
    Mark { branch: Uuid::new_v4().as_u64_pair().0, step: 0, inherited: 0 }
}
