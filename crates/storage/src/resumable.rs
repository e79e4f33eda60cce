//! Resumable uploads. A session's record says how many bytes of its file are durable, so it outlives the server.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError, Weak};
use std::time::Duration;

use axum::body::Body;
use bytes::Buf;
use hearth_store::Key;
use http::{Response, StatusCode};
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use tokio::sync::OwnedMutexGuard;
use uuid::Uuid;

use crate::blobs::{self, MAX_OBJECT_BYTES};
use crate::body::{Incoming, Source};
use crate::call::{Call, Reply, json_reply};
use crate::catalog::{Content, Object, Record, Stored, Target};
use crate::checksum::{Checksums, Claims};
use crate::range::{Chunk, Span};
use crate::{Error, Result, Storage, objects};

pub(crate) const SESSIONS: &str = "storage.upload";
const LIFETIME: SignedDuration = SignedDuration::from_hours(7 * 24);
/// A dead connection must give up its turn, or the client's retry would wait behind it for ever.
const MAX_SILENCE: Duration = Duration::from_secs(60);

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Session {
    pub id: String,
    started: Timestamp,
    target: Target,
    claims: Claims,
    total: Option<u64>,
    received: Checksums,
    /// Kept for a client that did not get the last reply.
    pub result: Option<Object>,
}

impl Session {
    pub fn has_expired(&self, now: Timestamp) -> bool {
        now.duration_since(self.started) > LIFETIME
    }
}

impl Record for Session {
    fn key(&self) -> Key {
        Key::new(SESSIONS, &self.id)
    }

    fn parent(&self) -> &str {
        ""
    }
}

/// Lets one request at a time work on each session.
#[derive(Default)]
pub(crate) struct Turns(Mutex<HashMap<String, Weak<tokio::sync::Mutex<()>>>>);

impl Turns {
    pub async fn take(&self, id: &str) -> OwnedMutexGuard<()> {
        let turn = {
            let mut turns = self.0.lock().unwrap_or_else(PoisonError::into_inner);
            turns.retain(|_, turn| turn.strong_count() > 0);
            let turn = turns.get(id).and_then(Weak::upgrade).unwrap_or_default();
            turns.insert(id.to_owned(), Arc::downgrade(&turn));
            turn
        };
        turn.lock_owned().await
    }
}

impl Storage {
    pub(crate) async fn start_upload(&self, call: &Call, target: Target, claims: Claims) -> Reply {
        let current = self.catalog.find_object(&target.bucket.name, &target.name).await?;
        target.conditions.check(current.as_ref().map(|object| &object.revision))?;
        let total = call.header("x-upload-content-length").map(str::parse).transpose();
        let total = total.map_err(|_| Error::invalid("X-Upload-Content-Length must be a whole number."))?;
        check_total(total)?;
        let id = Uuid::new_v4().simple().to_string();
        let path = format!("upload/storage/v1/b/{}/o?uploadType=resumable&upload_id={id}", target.bucket.name);
        let reply = Response::builder()
            .header("location", format!("{}/{path}", call.origin))
            .header("x-guploader-uploadid", &id);
        let (started, received) = (Timestamp::now(), Checksums::default());
        let record = Session { id, started, target, claims: claims.and_headers(call), total, received, result: None };
        self.catalog.store.commit(vec![Stored { record, version: 0 }.put()?]).await?;
        Ok(reply.body(Body::empty())?)
    }

    pub(crate) async fn continue_upload(&self, call: &Call, id: &str, body: &mut Incoming) -> Reply {
        let _turn = self.upload_turns.take(id).await;
        let found = self.catalog.find::<Session>(SESSIONS, id).await?;
        let mut session = found
            .filter(|session| !session.has_expired(Timestamp::now()))
            .ok_or_else(|| Error::not_found("No such upload. It may have failed, been cancelled or expired."))?;
        if let Some(object) = &session.result {
            return json_reply(objects::resource(call, object));
        }
        match call.method.as_str() {
            "PUT" | "POST" => {}
            "DELETE" => {
                self.end_session(&session).await?;
                return Ok(Response::builder().status(499).body(Body::empty())?);
            }
            _ => return Err(Error::invalid("An upload's URL takes PUT, POST or DELETE.")),
        }

        let Chunk { span, total } = Chunk::parse(call.header("content-range"))?;
        check_total(total)?;
        if total.is_some_and(|total| total < session.received.size() || session.total.is_some_and(|old| old != total)) {
            return Err(Error::invalid("The size in Content-Range contradicts an earlier request."));
        }
        session.record.total = total.or(session.total);
        match span {
            // Only a request that names the size may end the upload.
            Span::Nothing if total != Some(session.received.size()) => return incomplete(call, &session),
            Span::Nothing => self.receive(&mut session, 0, None, &mut Incoming::plain(())).await?,
            Span::Exactly(range) => self.receive(&mut session, range.start, Some(range.end), body).await?,
            Span::Rest(start) => {
                let end = session.total;
                self.receive(&mut session, start, end, body).await?;
                session.record.total = Some(session.received.size());
            }
        }
        if session.total != Some(session.received.size()) {
            self.catalog.store.commit(vec![session.put()?]).await?;
            return incomplete(call, &session);
        }
        match self.finish(call, &session).await {
            Ok(object) => json_reply(objects::resource(call, &object)),
            Err(error) => {
                // After any failure but the server's own, sending the same bytes again cannot help.
                if !error.status().is_server_error() {
                    self.end_session(&session).await?;
                }
                Err(error)
            }
        }
    }

    /// Appends a body that holds the object's bytes from `start` to `end`, skipping those that are here already.
    async fn receive(
        &self,
        session: &mut Stored<Session>,
        start: u64,
        end: Option<u64>,
        body: &mut Incoming,
    ) -> Result<()> {
        let had = session.received.size();
        if start > had {
            return Err(Error::invalid(format!("Content-Range starts at {start}, but only {had} bytes are here.")));
        }
        if end.zip(session.total).is_some_and(|(end, total)| end > total) {
            return Err(Error::invalid("Content-Range ends after the size that the upload announced."));
        }
        let wrong_length = || Error::invalid("The length of the body does not match Content-Range.");
        let mut file = self.blobs.resume(&session.id, session.received.clone()).await?;
        let mut position = start;
        loop {
            let silent = |_| Error::new(StatusCode::REQUEST_TIMEOUT, "requestTimeout", "The body stopped arriving.");
            let mut bytes = match tokio::time::timeout(MAX_SILENCE, body.chunk()).await.map_err(silent).flatten() {
                Ok(Some(bytes)) => bytes,
                Ok(None) => break,
                // What came before the connection broke is kept. Inflated bytes are not: gzip checks them at its end.
                Err(error) => {
                    if !body.was_compressed {
                        session.record.received = file.finish().await?;
                        self.catalog.store.commit(vec![session.put()?]).await?;
                    }
                    return Err(error);
                }
            };
            let repeated = had.saturating_sub(position).min(bytes.len() as u64);
            position += bytes.len() as u64;
            if end.is_some_and(|end| position > end) {
                return Err(wrong_length());
            }
            bytes.advance(repeated as usize);
            file.append(bytes).await?;
        }
        if end.is_some_and(|end| position != end) {
            return Err(wrong_length());
        }
        session.record.received = file.finish().await?;
        Ok(())
    }

    async fn finish(&self, call: &Call, session: &Stored<Session>) -> Result<Object> {
        let content = Content::from(&session.received);
        session.claims.clone().and_headers(call).verify(content.crc32c, content.md5.as_deref())?;
        let file = self.blobs.upload_folder.join(&session.id);
        let mut blob = self.blobs.link(&file).await?;
        loop {
            let draft = self.catalog.draft(&session.target, &blob, &content).await?;
            let mut finished = session.clone();
            finished.record.result = Some(draft.object.record.clone());
            if let Some(object) = self.catalog.publish(draft, &mut blob, vec![finished.put()?]).await? {
                blobs::discard(&file).await;
                return Ok(object);
            }
            // The turn rules this out within one server. Without the check, a second server would loop for ever.
            let current = self.catalog.store.get(SESSIONS, &session.id).await?;
            if current.is_none_or(|current| current.version != session.version) {
                return Err(Error::internal("another server changed the upload"));
            }
        }
    }

    /// The caller must hold the session's turn.
    pub(crate) async fn end_session(&self, session: &Stored<Session>) -> Result<()> {
        self.catalog.store.commit(vec![session.delete()]).await?;
        blobs::discard(&self.blobs.upload_folder.join(&session.id)).await;
        Ok(())
    }
}

fn check_total(total: Option<u64>) -> Result<()> {
    if total > Some(MAX_OBJECT_BYTES) { Err(Error::too_large("The object", MAX_OBJECT_BYTES)) } else { Ok(()) }
}

fn incomplete(call: &Call, session: &Session) -> Reply {
    // Go's HTTP client would follow a 308 as a redirect, so Google's Go library asks for it in a header.
    let mut reply = match call.header("x-guploader-no-308") {
        Some("yes") => Response::builder().header("x-http-status-code-override", "308"),
        _ => Response::builder().status(StatusCode::PERMANENT_REDIRECT),
    };
    if let Some(last) = session.received.size().checked_sub(1) {
        reply = reply.header("range", format!("bytes=0-{last}"));
    }
    Ok(reply.body(Body::empty())?)
}
