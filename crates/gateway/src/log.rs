//! Logs the failures that are the server's own. Whatever answers a request only returns its error, so each is logged once.

use std::fmt::Display;

use axum::body::{Body, HttpBody};
use hearth_aip::{Code, Error};
use http_body_util::BodyExt;

pub(crate) fn failure(request: impl Display, error: &Error) {
    match error.code {
        Code::Internal => tracing::error!("{request}: {error}"),
        Code::Unavailable => tracing::warn!("{request}: {error}"),
        _ => tracing::debug!("{request}: {error}"),
    }
}

/// The same body. One that is made as it is sent can still fail after its status has gone out.
pub(crate) fn failure_of_body(request: impl FnOnce() -> String, body: Body) -> Body {
    if body.size_hint().exact().is_some() {
        return body;
    }
    let request = request();
    Body::new(body.map_err(move |error| {
        tracing::error!("{request}: the response was cut short: {error}");
        error
    }))
}
