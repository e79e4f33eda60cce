//! Resumable uploads. A session's record says how many bytes are durable, so it outlives the server.
//!
//! In a state folder the bytes grow as one file. In a place that servers share, each request's bytes are a blob of
//! their own that the record lists, so two servers never write to the same thing, and the record decides between them.

use std::io::SeekFrom;
use std::path::PathBuf;
use std::time::Duration;

use axum::body::Body;
use bytes::Buf;
use http::{Response, StatusCode};
use jiff::Timestamp;
use tokio::fs::File;
use tokio::io::AsyncSeekExt;
use uuid::Uuid;

use crate::api::call::{Call, Reply};
use crate::api::range::{Chunk, ChunkRange};
use crate::api::upload::commands::{self, Command};
use crate::api::upload::headers;
use crate::backend::appender::{Appender, MAX_OBJECT_BYTES, Sink};
use crate::backend::blobs::NewBlob;
use crate::backend::files::sync_folder;
use crate::backend::stream::{self, Incoming, Source};
use crate::error::{Error, ErrorKind, Result};
use crate::model::checksum::{Checksums, ExpectedChecksums};
use crate::model::kinds::SESSIONS;
use crate::model::records::Stored;
use crate::model::requests::Destination;
use crate::model::resources::{Content, Object};
use crate::model::session::Session;
use crate::model::{conditions, names};
use crate::repository::Repository;

/// A dead connection must give up its lock, or the client's retry would wait behind it for ever.
const MAX_SILENCE: Duration = Duration::from_secs(60);
const MAX_PARTS: usize = 10_000;
/// Google's, which clients size their chunks by. Any size works here.
const CHUNK_GRANULARITY: u32 = 256 << 10;

pub(crate) async fn start_upload(
    repository: &Repository,
    call: &Call,
    destination: Destination,
    claims: ExpectedChecksums,
) -> Reply {
    let mount = repository.mount_of(&destination)?;
    mount.map(|mount| mount.check_destination(&destination.name)).transpose()?;
    if mount.is_none() || !destination.name.ends_with('/') {
        let current = repository.find_object(&destination.bucket.name, &destination.name).await?;
        destination.conditions.check(current.as_ref().map(|object| &object.revision))?;
    }
    let total = headers::declared_size(call)?;
    check_total(total)?;
    let id = Uuid::new_v4().simple().to_string();
    // The selection of fields is for the last reply.
    let fields = call.fields().map(|fields| format!("&fields={}", names::path_segment(fields))).unwrap_or_default();
    let (origin, bucket) = (&call.origin, &destination.bucket.name);
    let url = format!("{origin}/upload/storage/v1/b/{bucket}/o?uploadType=resumable{fields}&upload_id={id}");
    let reply = Response::builder()
        .header("location", &url)
        .header("x-goog-upload-url", &url)
        .header("x-goog-upload-control-url", &url)
        .header("x-goog-upload-chunk-granularity", CHUNK_GRANULARITY)
        .header("x-guploader-uploadid", &id);
    let (started, received) = (Timestamp::now(), Checksums::default());
    let parts = repository.uploads.is_none().then(Vec::new);
    let record = Session { id, started, destination, claims, total, received, parts, result: None };
    repository.catalog.store.commit(vec![Stored { record, version: 0 }.put()?]).await?;
    Ok(commands::with_status(reply.body(Body::empty())?, "active", None))
}

pub(crate) async fn continue_upload(repository: &Repository, call: &Call, id: &str, body: &mut Incoming) -> Reply {
    let _guard = repository.locks.lock(id).await;
    let command = Command::of(call)?;
    match advance(repository, call, command, id, body).await {
        Err(error) if command.is_some() && error.status().is_client_error() => {
            let status = if repository.session(id).await?.is_some() { "active" } else { "final" };
            Ok(commands::with_status(error.into_response(), status, None))
        }
        reply => reply,
    }
}

async fn advance(
    repository: &Repository,
    call: &Call,
    command: Option<Command>,
    id: &str,
    body: &mut Incoming,
) -> Reply {
    let gone = || Error::not_found("No such upload. It may have failed, been cancelled or expired.");
    let mut session = repository.session(id).await?.ok_or_else(gone)?;
    if let Some(object) = &session.result {
        return headers::finished(call, object);
    }
    let Chunk { span, total } = match (call.method.as_str(), command) {
        ("DELETE", _) | ("PUT" | "POST", Some(Command::Cancel)) => {
            if !repository.end_session(&session).await? {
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
    session.record.destination.fields = headers::with_header_metadata(call, session.destination.fields.clone())?;
    check_total(total)?;
    if total.is_some_and(|total| total < session.received.size() || session.total.is_some_and(|old| old != total)) {
        return Err(Error::invalid("The size in Content-Range contradicts an earlier request."));
    }
    session.record.total = total.or(session.total);
    let may_end = !matches!(span, ChunkRange::From(_));
    let part = match span {
        // Only a request that names the size may end the upload.
        ChunkRange::Nothing if total != Some(session.received.size()) => return incomplete(call, &session),
        ChunkRange::Nothing => receive(repository, &mut session, 0, None, &mut Incoming::plain(())).await?,
        ChunkRange::Exactly(range) => receive(repository, &mut session, range.start, Some(range.end), body).await?,
        ChunkRange::From(start) => receive(repository, &mut session, start, None, body).await?,
        ChunkRange::Rest(start) => {
            let end = session.total;
            let part = receive(repository, &mut session, start, end, body).await?;
            session.record.total = Some(session.received.size());
            part
        }
    };
    if !may_end || session.total != Some(session.received.size()) {
        save(repository, &mut session, part).await?;
        return incomplete(call, &session);
    }
    match finish(repository, &claims, &session, part).await {
        Ok(object) => headers::finished(call, &object),
        Err(error) => {
            // After any failure but the server's own, sending the same bytes again cannot help.
            if !error.status().is_server_error() {
                repository.end_session(&session).await?;
            }
            Err(error)
        }
    }
}

/// Appends a body that holds the object's bytes from `start` to `end`, skipping those that are here already.
/// Returns the new part, if the session has parts and there were new bytes.
async fn receive(
    repository: &Repository,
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
    let (sink, part) = match repository.upload_file(&session.id) {
        Some(file) => (resume(file, had).await?, None),
        None => {
            let part = repository.catalog.blobs.name();
            (repository.catalog.blobs.create(&part.id).await?, Some(part))
        }
    };
    let appender = Appender { sink, checksums: session.received.clone() };
    let (received, broken) = match append(appender, start, end, body).await {
        Ok(appended) => appended,
        Err(error) => {
            // On a full disk, what was not acknowledged must not keep the room.
            if let Some(file) = repository.upload_file(&session.id).filter(|_| error.status().is_server_error()) {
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
        Some(error) => save(repository, session, part).await.and(Err(error)),
        None => Ok(part),
    }
}

async fn save(repository: &Repository, session: &mut Stored<Session>, part: Option<NewBlob>) -> Result<()> {
    let saved = match (part, &mut session.record.parts) {
        (Some(_), Some(parts)) if parts.len() + 1 >= MAX_PARTS => {
            return Err(Error::invalid(format!("An upload may have at most {MAX_PARTS} chunks. Send larger ones.")));
        }
        (Some(mut part), Some(parts)) => {
            parts.push(part.id.clone());
            repository.catalog.try_commit_blob(&mut part, vec![session.put()?]).await?
        }
        _ => repository.catalog.try_commit(vec![session.put()?]).await?,
    };
    if saved { Ok(()) } else { Err(overtaken()) }
}

async fn finish(
    repository: &Repository,
    claims: &ExpectedChecksums,
    session: &Stored<Session>,
    last: Option<NewBlob>,
) -> Result<Object> {
    claims.verify(&session.received)?;
    let object = match assemble(repository, session, last).await {
        Ok(object) => object,
        // The client may have given up on this request, and finished through another server.
        Err(error) => match repository.catalog.find::<Session>(SESSIONS, &session.id).await {
            Ok(Some(now)) if now.version != session.version => return now.record.result.ok_or_else(overtaken),
            _ => return Err(error),
        },
    };
    repository.discard_received(session).await;
    Ok(object)
}

async fn assemble(repository: &Repository, session: &Stored<Session>, last: Option<NewBlob>) -> Result<Object> {
    let (blobs, destination, content) =
        (&repository.catalog.blobs, &session.destination, Content::from(&session.received));
    let parts = Vec::from_iter(session.parts.iter().flatten().chain(last.as_ref().map(|last| &last.id)).cloned());
    let file = repository.upload_file(&session.id);
    let finished = |object: &Object| {
        let mut finished = session.clone();
        finished.record.result = Some(object.clone());
        finished.record.parts.iter_mut().for_each(Vec::clear);
        finished.put()
    };
    if repository.mount_of(destination)?.is_some() {
        let mut bytes = match file {
            Some(file) => stream::from_file(File::open(file).await?, None).await?,
            None => blobs.read_chained(parts),
        };
        // The file is placed before the session's end is committed, and the server may be killed in between.
        let destination = &mut destination.clone();
        destination.conditions.request = Some(conditions::digest(&session.id)?);
        let (staged, _) = repository.stage(destination, &mut bytes).await?;
        let object = repository.publish(destination, staged, &content, None).await?;
        return if repository.catalog.try_commit(vec![finished(&object)?]).await? {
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
        let draft = repository.catalog.draft(destination, &blob.id, &content).await?;
        let finished = finished(&draft.object)?;
        if let Some(object) = repository.catalog.publish(draft, Some(&mut blob), vec![finished]).await? {
            return Ok(object);
        }
        let current = repository.catalog.store.get(SESSIONS, &session.id).await?;
        if current.is_none_or(|current| current.version != session.version) {
            return Err(overtaken());
        }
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
    let silent = |_| Error::new(ErrorKind::Timeout, "The body stopped arriving.");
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
