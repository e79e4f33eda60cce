//! Failures, in Google's shape.

use std::fmt::Display;

use axum::body::Body;
use axum::response::IntoResponse;
use http::{Response, StatusCode};
use serde_json::json;

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a storage request failed.
#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    status: StatusCode,
    reason: &'static str,
    message: String,
}

impl Error {
    pub fn status(&self) -> StatusCode {
        self.status
    }

    pub(crate) fn new(status: StatusCode, reason: &'static str, message: impl Display) -> Self {
        Self { status, reason, message: message.to_string() }
    }

    pub(crate) fn invalid(message: impl Display) -> Self {
        Self::new(StatusCode::BAD_REQUEST, "invalid", message)
    }

    pub(crate) fn required(field: &str) -> Self {
        Self::new(StatusCode::BAD_REQUEST, "required", format!("{field} is required."))
    }

    /// For a setting that would mislead if it were accepted and ignored.
    pub(crate) fn refused(field: &str) -> Self {
        Self::invalid(format!("Hearth does not support {field}. Leave it out."))
    }

    pub(crate) fn forbidden(message: impl Display) -> Self {
        Self::new(StatusCode::FORBIDDEN, "forbidden", message)
    }

    pub(crate) fn not_found(message: impl Display) -> Self {
        Self::new(StatusCode::NOT_FOUND, "notFound", message)
    }

    pub(crate) fn conflict(message: impl Display) -> Self {
        Self::new(StatusCode::CONFLICT, "conflict", message)
    }

    pub(crate) fn too_large(what: &str, limit: impl Display) -> Self {
        Self::new(StatusCode::PAYLOAD_TOO_LARGE, "uploadTooLarge", format!("{what} is larger than {limit} bytes."))
    }

    pub(crate) fn internal(cause: impl Display) -> Self {
        Self::new(StatusCode::INTERNAL_SERVER_ERROR, "backendError", format!("Storage failed: {cause}"))
    }

    pub(crate) fn into_response(self) -> Response<Body> {
        let Self { status, reason, message } = self;
        if status == StatusCode::NOT_MODIFIED {
            return status.into_response();
        }
        if status == StatusCode::INTERNAL_SERVER_ERROR {
            tracing::error!("{message}");
        }
        let errors = [json!({"message": message, "domain": "global", "reason": reason})];
        let error = json!({"error": {"code": status.as_u16(), "message": message, "errors": errors}});
        (status, axum::Json(error)).into_response()
    }
}

macro_rules! internal_errors {
    ($($cause:ty),*) => {$(
        impl From<$cause> for Error {
            fn from(cause: $cause) -> Self {
                Self::internal(cause)
            }
        }
    )*};
}

internal_errors!(std::io::Error, hearth_store::Error, serde_json::Error, http::Error, tokio::task::JoinError);
