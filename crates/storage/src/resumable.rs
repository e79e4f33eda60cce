//! Resumable uploads. A session's record says how many bytes are durable, so it outlives the server.
//!
//! In a state folder the bytes grow as one file. In a place that servers share, each request's bytes are a blob of
//! their own that the record lists, so two servers never write to the same thing, and the record decides between them.

use std::io::SeekFrom;
use std::path::PathBuf;
use std::time::Duration;

use axum::body::Body;
use bytes::Buf;
use hearth_store::Key;
use http::{Response, StatusCode};
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use tokio::fs::File;
use tokio::io::AsyncSeekExt;
use uuid::Uuid;

use crate::appender::{Appender, MAX_OBJECT_BYTES, Sink, sync_folder};
use crate::blobs::{self, NewBlob};
use crate::body::{self, Incoming, Source};
use crate::call::{Call, Reply};
use crate::catalog::{Content, Object, Record, Stored, Target};
use crate::checksum::{Checksums, Claims};
use crate::commands::{self, Command};
use crate::range::{Chunk, Span};
use crate::{Error, Result, Storage, names, upload};

pub(crate) const SESSIONS: &str = "storage.upload";
pub(crate) const LIFETIME: SignedDuration = SignedDuration::from_hours(7 * 24);
/// A dead connection must give up its turn, or the client's retry would wait behind it for ever.
const MAX_SILENCE: Duration = Duration::from_secs(60);
const MAX_PARTS: usize = 10_000;
/// Google's, which clients size their chunks by. Any size works here.
const CHUNK_GRANULARITY: u32 = 256 << 10;

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Session {
    pub id: String,
    started: Timestamp,
    target: Target,
    claims: Claims,
    total: Option<u64>,
    received: Checksums,
    /// The blobs that hold those bytes, unless one file does.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub parts: Option<Vec<String>>,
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

impl Storage {
    pub(crate) async fn start_upload(&self, call: &Call, target: Target, claims: Claims) -> Reply {
        let mount = self.mount_of(&target)?;
        mount.map(|mount| mount.check_target(&target.name)).transpose()?;
        if mount.is_none() || !target.name.ends_with('/') {
            let current = self.find_object(&target.bucket.name, &target.name).await?;
            target.conditions.check(current.as_ref().map(|object| &object.revision))?;
        }
        let total = upload::declared_size(call)?;
        check_total(total)?;
        let id = Uuid::new_v4().simple().to_string();
        // The selection of fields is for the last reply.
        let fields = call.fields().map(|fields| format!("&fields={}", names::path_segment(fields))).unwrap_or_default();
        let (origin, bucket) = (&call.origin, &target.bucket.name);
        let url = format!("{origin}/upload/storage/v1/b/{bucket}/o?uploadType=resumable{fields}&upload_id={id}");
        let reply = Response::builder()
            .header("location", &url)
            .header("x-goog-upload-url", &url)
            .header("x-goog-upload-control-url", &url)
            .header("x-goog-upload-chunk-granularity", CHUNK_GRANULARITY)
            .header("x-guploader-uploadid", &id);
        let (started, received) = (Timestamp::now(), Checksums::default());
        let parts = self.uploads.is_none().then(Vec::new);
        let record = Session { id, started, target, claims, total, received, parts, result: None };
        self.catalog.store.commit(vec![Stored { record, version: 0 }.put()?]).await?;
        Ok(commands::with_status(reply.body(Body::empty())?, "active", None))
    }

    pub(crate) async fn continue_upload(&self, call: &Call, id: &str, body: &mut Incoming) -> Reply {
        let _turn = self.upload_turns.take(id).await;
        let command = Command::of(call)?;
        match self.advance(call, command, id, body).await {
            Err(error) if command.is_some() && error.status().is_client_error() => {
                let status = if self.session(id).await?.is_some() { "active" } else { "final" };
                Ok(commands::with_status(error.into_response(), status, None))
            }
            reply => reply,
        }
    }

    async fn session(&self, id: &str) -> Result<Option<Stored<Session>>> {
        let found = self.catalog.find::<Session>(SESSIONS, id).await?;
        Ok(found.filter(|it| !it.has_expired(Timestamp::now()) && it.parts.is_none() == self.uploads.is_some()))
    }

    async fn advance(&self, call: &Call, command: Option<Command>, id: &str, body: &mut Incoming) -> Reply {
        let gone = || Error::not_found("No such upload. It may have failed, been cancelled or expired.");
        let mut session = self.session(id).await?.ok_or_else(gone)?;
        if let Some(object) = &session.result {
            return upload::finished(call, object);
        }
        let Chunk { span, total } = match (call.method.as_str(), command) {
            ("DELETE", _) | ("PUT" | "POST", Some(Command::Cancel)) => {
                if !self.end_session(&session).await? {
                    return Err(overtaken());
                }
                let reply = Response::builder().status(if command.is_some() { 200 } else { 499 });
                return Ok(commands::with_status(reply.body(Body::empty())?, "cancelled", None));
            }
            ("PUT" | "POST", Some(command)) => command.chunk(call, session.received.size())?,
            ("PUT" | "POST", None) => Chunk::parse(call.header("content-range"))?,
            _ => return Err(Error::invalid("An upload's URL takes PUT, POST or DELETE.")),
        };
        // Checksums count only in the request that ends the upload, since they are the whole object's.
        let claims = session.claims.clone().and_headers(&call.headers)?;
        session.record.target.fields = upload::with_header_metadata(call, session.target.fields.clone())?;
        check_total(total)?;
        if total.is_some_and(|total| total < session.received.size() || session.total.is_some_and(|old| old != total)) {
            return Err(Error::invalid("The size in Content-Range contradicts an earlier request."));
        }
        session.record.total = total.or(session.total);
        let may_end = !matches!(span, Span::From(_));
        let part = match span {
            // Only a request that names the size may end the upload.
            Span::Nothing if total != Some(session.received.size()) => return incomplete(call, &session),
            Span::Nothing => self.receive(&mut session, 0, None, &mut Incoming::plain(())).await?,
            Span::Exactly(range) => self.receive(&mut session, range.start, Some(range.end), body).await?,
            Span::From(start) => self.receive(&mut session, start, None, body).await?,
            Span::Rest(start) => {
                let end = session.total;
                let part = self.receive(&mut session, start, end, body).await?;
                session.record.total = Some(session.received.size());
                part
            }
        };
        if !may_end || session.total != Some(session.received.size()) {
            self.save(&mut session, part).await?;
            return incomplete(call, &session);
        }
        match self.finish(&claims, &session, part).await {
            Ok(object) => upload::finished(call, &object),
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
    /// Returns the new part, if the session has parts and there were new bytes.
    async fn receive(
        &self,
        session: &mut Stored<Session>,
        start: u64,
        end: Option<u64>,
        body: &mut Incoming,
    ) -> Result<Option<NewBlob>> {
        let had = session.received.size();
        if start > had {
            return Err(Error::invalid(format!("Content-Range starts at {start}, but only {had} bytes are here.")));
        }
        if end.zip(session.total).is_some_and(|(end, total)| end > total) {
            return Err(Error::invalid("Content-Range ends after the size that the upload announced."));
        }
        let (sink, part) = match self.upload_file(&session.id) {
            Some(file) => (resume(file, had).await?, None),
            None => {
                let part = self.catalog.blobs.name();
                (self.catalog.blobs.create(&part.id).await?, Some(part))
            }
        };
        let appender = Appender { sink, checksums: session.received.clone() };
        let (received, broken) = match append(appender, start, end, body).await {
            Ok(appended) => appended,
            Err(error) => {
                // On a full disk, what was not acknowledged must not keep the room.
                if let Some(file) = self.upload_file(&session.id).filter(|_| error.status().is_server_error()) {
                    let _ = resume(file, had).await;
                }
                return Err(error);
            }
        };
        if session.total.is_some_and(|total| received.size() > total) {
            return Err(Error::invalid("The body ends after the size that the upload announced."));
        }
        let part = part.filter(|_| received.size() > had);
        session.record.received = received;
        match broken {
            Some(error) => self.save(session, part).await.and(Err(error)),
            None => Ok(part),
        }
    }

    async fn save(&self, session: &mut Stored<Session>, part: Option<NewBlob>) -> Result<()> {
        let saved = match (part, &mut session.record.parts) {
            (Some(_), Some(parts)) if parts.len() + 1 >= MAX_PARTS => {
                return Err(Error::invalid(format!(
                    "An upload may have at most {MAX_PARTS} chunks. Send larger ones."
                )));
            }
            (Some(mut part), Some(parts)) => {
                parts.push(part.id.clone());
                self.catalog.try_commit_blob(&mut part, vec![session.put()?]).await?
            }
            _ => self.catalog.try_commit(vec![session.put()?]).await?,
        };
        if saved { Ok(()) } else { Err(overtaken()) }
    }

    async fn finish(&self, claims: &Claims, session: &Stored<Session>, last: Option<NewBlob>) -> Result<Object> {
        claims.verify(&session.received)?;
        let object = match self.assemble(session, last).await {
            Ok(object) => object,
            // The client may have given up on this request, and finished through another server.
            Err(error) => match self.catalog.find::<Session>(SESSIONS, &session.id).await {
                Ok(Some(now)) if now.version != session.version => return now.record.result.ok_or_else(overtaken),
                _ => return Err(error),
            },
        };
        self.discard_received(session).await;
        Ok(object)
    }

    async fn assemble(&self, session: &Stored<Session>, last: Option<NewBlob>) -> Result<Object> {
        let (blobs, target, content) = (&self.catalog.blobs, &session.target, Content::from(&session.received));
        let parts = Vec::from_iter(session.parts.iter().flatten().chain(last.as_ref().map(|last| &last.id)).cloned());
        let file = self.upload_file(&session.id);
        let finished = |object: &Object| {
            let mut finished = session.clone();
            finished.record.result = Some(object.clone());
            finished.record.parts.iter_mut().for_each(Vec::clear);
            finished.put()
        };
        if self.mount_of(target)?.is_some() {
            let mut bytes = match file {
                Some(file) => body::from_file(File::open(file).await?, None).await?,
                None => blobs.read_in_turn(parts),
            };
            // The file is placed before the session's end is committed, and the server may be killed in between.
            let target = &mut target.clone();
            target.conditions.request = Some(crate::repeats::digest(&session.id)?);
            let (staged, _) = self.stage(target, &mut bytes).await?;
            let object = self.publish(target, staged, &content, None).await?;
            return if self.catalog.try_commit(vec![finished(&object)?]).await? {
                Ok(object)
            } else {
                Err(overtaken())
            };
        }
        let mut blob = match (file, last) {
            (Some(file), _) => blobs.link(&file).await?,
            (None, Some(only)) if parts.len() == 1 => only,
            (None, _last) => blobs.concatenate(parts).await?,
        };
        loop {
            let draft = self.catalog.draft(target, &blob.id, &content).await?;
            let finished = finished(&draft.object)?;
            if let Some(object) = self.catalog.publish(draft, Some(&mut blob), vec![finished]).await? {
                return Ok(object);
            }
            let current = self.catalog.store.get(SESSIONS, &session.id).await?;
            if current.is_none_or(|current| current.version != session.version) {
                return Err(overtaken());
            }
        }
    }

    /// The caller must hold the session's turn. False if another server has changed the session.
    pub(crate) async fn end_session(&self, session: &Stored<Session>) -> Result<bool> {
        let ended = self.catalog.try_commit(vec![session.delete()]).await?;
        if ended {
            self.discard_received(session).await;
        }
        Ok(ended)
    }

    async fn discard_received(&self, session: &Session) {
        if let Some(file) = self.upload_file(&session.id) {
            blobs::discard_file(&file).await;
        }
        self.catalog.discard_own(session.parts.clone().unwrap_or_default()).await;
    }

    pub(crate) fn upload_file(&self, id: &str) -> Option<PathBuf> {
        self.uploads.as_ref().map(|folder| folder.join(id))
    }
}

/// Opens an upload's file after its acknowledged bytes, and drops whatever a failure left beyond them.
async fn resume(path: PathBuf, size: u64) -> Result<Sink> {
    let mut file = File::options().write(true).create(size == 0).open(&path).await?;
    // An older copy of the database can have cut it short, and lengthening it would put zeros in the object.
    if file.metadata().await?.len() < size {
        return Err(Error::not_found("The upload has lost some of its bytes. Start it again."));
    }
    file.set_len(size).await?;
    file.seek(SeekFrom::End(0)).await?;
    if let Some(folder) = path.parent().filter(|_| size == 0) {
        sync_folder(folder).await?;
    }
    Ok(Sink::file(file, None))
}

/// Returns the checksums of all that is now durable, and the error that broke the body off, if one did.
async fn append(
    mut appender: Appender,
    start: u64,
    end: Option<u64>,
    body: &mut Incoming,
) -> Result<(Checksums, Option<Error>)> {
    let wrong_length = || Error::invalid("The length of the body does not match Content-Range or the announced size.");
    let silent = |_| Error::new(StatusCode::REQUEST_TIMEOUT, "requestTimeout", "The body stopped arriving.");
    let (had, mut position) = (appender.checksums.size(), start);
    loop {
        let mut bytes = match tokio::time::timeout(MAX_SILENCE, body.chunk()).await.map_err(silent).flatten() {
            Ok(Some(bytes)) => bytes,
            Ok(None) if end.is_some_and(|end| position != end) => return Err(wrong_length()),
            Ok(None) => return Ok((appender.finish().await?, None)),
            // What came before the connection broke is kept. Inflated bytes are not: gzip checks them at its end.
            Err(error) if body.was_compressed => return Err(error),
            Err(error) => return Ok((appender.finish().await?, Some(error))),
        };
        let repeated = had.saturating_sub(position).min(bytes.len() as u64);
        position += bytes.len() as u64;
        if end.is_some_and(|end| position > end) {
            return Err(wrong_length());
        }
        bytes.advance(repeated as usize);
        appender.append(bytes).await?;
    }
}

fn overtaken() -> Error {
    Error::unavailable("Another request changed the upload meanwhile. Ask how far it is, and go on from there.")
}

fn check_total(total: Option<u64>) -> Result<()> {
    if total > Some(MAX_OBJECT_BYTES) { Err(Error::too_large("The object", MAX_OBJECT_BYTES)) } else { Ok(()) }
}

fn incomplete(call: &Call, session: &Session) -> Reply {
    if call.header(commands::HEADER).is_some() {
        return Ok(commands::with_status(Response::default(), "active", Some(session.received.size())));
    }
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
