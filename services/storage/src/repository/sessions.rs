//! Finding and ending the sessions of resumable uploads.

use std::path::PathBuf;

use jiff::Timestamp;

use crate::backend::files;
use crate::error::Result;
use crate::model::kinds::SESSIONS;
use crate::model::records::Stored;
use crate::model::session::Session;
use crate::repository::Repository;

impl Repository {
    pub(crate) async fn session(&self, id: &str) -> Result<Option<Stored<Session>>> {
        let found = self.catalog.find::<Session>(SESSIONS, id).await?;
        Ok(found.filter(|it| !it.has_expired(Timestamp::now()) && it.parts.is_none() == self.uploads.is_some()))
    }

    /// The caller must hold the session's lock. False if another server has changed the session.
    pub(crate) async fn end_session(&self, session: &Stored<Session>) -> Result<bool> {
        let ended = self.catalog.try_commit(vec![session.delete()]).await?;
        if ended {
            self.discard_received(session).await;
        }
        Ok(ended)
    }

    pub(crate) async fn discard_received(&self, session: &Session) {
        if let Some(file) = self.upload_file(&session.id) {
            files::discard_file(&file).await;
        }
        self.catalog.branch.discard_own(session.parts.clone().unwrap_or_default()).await;
    }

    pub(crate) fn upload_file(&self, id: &str) -> Option<PathBuf> {
        self.uploads.as_ref().map(|folder| folder.join(id))
    }
}
