//! The HTTP APIs: from a method and a path to a handler.

pub(crate) mod access;
pub(crate) mod batch;
pub(crate) mod call;
pub(crate) mod download;
pub(crate) mod idempotency;
pub(crate) mod json;
pub(crate) mod multipart;
pub(crate) mod options;
pub(crate) mod path;
pub(crate) mod preconditions;
pub(crate) mod range;
pub(crate) mod upload;
pub(crate) mod xml;

use axum::body::Body;
use http::{Request, Response};

use crate::api::access::Access;
use crate::api::call::{Call, Reply, header};
use crate::api::path::Surface;
use crate::api::upload::resumable;
use crate::backend::stream::Incoming;
use crate::error::Error;
use crate::repository::Repository;

pub(crate) async fn answer(repository: &Repository, access: Access, request: Request<Body>) -> Response<Body> {
    let (head, body) = request.into_parts();
    let (method, uri) = (head.method.clone(), head.uri.clone());
    let is_json = Surface::of(head.uri.path()).is_some();
    let answer = async {
        let mut body = Incoming::decode(body, header(&head.headers, "content-encoding"))?;
        let reply = async {
            let mut call = Call::new(access, head)?;
            if !is_json {
                return xml::route(repository, &call).await;
            }
            call.read_query_from(&mut body).await?;
            call.render(route(repository, &call, &mut body)).await
        };
        let reply = reply.await;
        body.discard().await;
        reply
    };
    let outcome = answer.await.inspect_err(|error| error.log(&method, uri.path()));
    outcome.unwrap_or_else(if is_json { Error::into_response } else { Error::into_xml })
}

async fn route(repository: &Repository, call: &Call, body: &mut Incoming) -> Reply {
    let (surface, rest) = Surface::of(&call.path).ok_or_else(|| call.unserved())?;
    options::refuse_unsupported(call)?;
    if surface == Surface::Upload
        && let Some(id) = call.parameters.text("upload_id")
    {
        return resumable::continue_upload(repository, call, id, body).await;
    }
    if matches!(call.access, Access::UploadSession) {
        return Err(Error::forbidden("An upload's URL gives access to that upload only."));
    }
    if surface == Surface::Json {
        return json::route(repository, call, rest, body).await;
    }
    let segments = path::segments(rest)?;
    let segments: Vec<&str> = segments.iter().map(String::as_str).collect();
    match (surface, call.method.as_str(), segments.as_slice()) {
        (Surface::Upload, "POST" | "PUT", ["b", bucket, "o"]) => upload::upload(repository, call, bucket, body).await,
        (Surface::Download, "GET" | "HEAD", ["b", bucket, "o", name]) => {
            download::download(repository, call, bucket, name).await
        }
        (Surface::Batch, "POST", []) => batch::batch(repository, call, body).await,
        _ => Err(call.unserved()),
    }
}
