//! Several metadata requests in one. Each has the access of the whole, and succeeds or fails alone.

use axum::body::Body;
use http::{Response, Uri};
use uuid::Uuid;

use crate::api::call::{Call, Reply, header};
use crate::api::multipart::{Multipart, malformed, split_headers};
use crate::api::path::Surface;
use crate::api::{json, options};
use crate::backend::stream::{Incoming, Source};
use crate::error::Error;
use crate::repository::Repository;

const MAX_PARTS: usize = 1000;
const MAX_BYTES: usize = 10 << 20;
const MAX_REPLY_BYTES: usize = 64 << 20;

pub(crate) async fn batch(repository: &Repository, call: &Call, body: &mut Incoming) -> Reply {
    // All of it is read first, so that a malformed batch changes nothing.
    let mut whole = Incoming::plain(body.read_all("The batch", MAX_BYTES).await?);
    let mut parts = Multipart::open(call.header("content-type"), &mut whole).await?;
    let mut requests = Vec::new();
    while let Some(headers) = parts.next_part().await? {
        if requests.len() == MAX_PARTS {
            return Err(Error::invalid(format!("A batch may have at most {MAX_PARTS} parts.")));
        }
        requests.push((headers, parts.read_all("The batch", MAX_BYTES).await?));
    }

    let boundary = format!("batch_{}", Uuid::new_v4().simple());
    let mut replies = Vec::new();
    for (headers, request) in requests {
        let reply = match replies.len() {
            ..MAX_REPLY_BYTES => batch_part(repository, call, request).await,
            _ => Err(Error::too_large("The reply to the batch", MAX_REPLY_BYTES)),
        };
        let reply = reply.unwrap_or_else(Error::into_response);
        let status = reply.status();
        let content = axum::body::to_bytes(reply.into_body(), usize::MAX).await.map_err(Error::internal)?;
        let id = header(&headers, "content-id").map(|id| id.trim_matches(['<', '>']));
        let id = id.map(|id| format!("Content-ID: <response-{id}>\r\n")).unwrap_or_default();
        let head = format!(
            "--{boundary}\r\nContent-Type: application/http\r\n{id}\r\n\
             HTTP/1.1 {status}\r\nContent-Type: application/json; charset=UTF-8\r\nContent-Length: {}\r\n\r\n",
            content.len()
        );
        replies.extend([head.as_bytes(), &content, b"\r\n"].concat());
    }
    replies.extend(format!("--{boundary}--\r\n").into_bytes());
    let reply = Response::builder().header("content-type", format!("multipart/mixed; boundary={boundary}"));
    Ok(reply.body(Body::from(replies))?)
}

async fn batch_part(repository: &Repository, batch: &Call, mut request: Vec<u8>) -> Reply {
    // A request without a body may leave out the empty line after its headers.
    request.extend(b"\r\n\r\n");
    let (line, rest) = request.split_at(memchr::memchr(b'\n', &request).map_or(0, |end| end + 1));
    let mut words = str::from_utf8(line).unwrap_or_default().split_ascii_whitespace();
    let (Some(Ok(method)), Some(Ok(uri))) = (words.next().map(str::parse), words.next().map(str::parse::<Uri>)) else {
        return Err(malformed("a part does not start with a method and a URL"));
    };
    let (headers, content) = split_headers(rest)?;
    let mut call = Call::at(batch.origin.clone(), batch.access.clone(), method, &uri, headers)?;
    // As at Google, what the batch says holds for each part that does not say otherwise.
    call.parameters.inherit(&batch.parameters);
    for (name, value) in batch.headers.iter().filter(|(name, _)| !name.as_str().starts_with("content-")) {
        call.headers.entry(name).or_insert_with(|| value.clone());
    }
    let mut body = Incoming::decode(content.to_vec().into(), call.header("content-encoding"))?;
    call.read_query_from(&mut body).await?;
    options::refuse_unsupported(&call)?;
    match Surface::of(uri.path()) {
        Some((Surface::Json, path)) if call.parameters.text("alt") != Some("media") => {
            let reply = call.render(json::route(repository, &call, path, &mut body)).await;
            reply.inspect_err(|error| error.log(&call.method, &call.path))
        }
        _ => Err(Error::invalid(format!(
            "A batch cannot hold {} {}: only the JSON API's methods on metadata.",
            call.method, call.path
        ))),
    }
}
