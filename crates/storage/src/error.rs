//! Failures, in Google's shape.

use std::fmt::Display;
use std::io;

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

    /// For a route. Not 404, which means that an object is absent, and not 501, which Google's storage clients retry:
    /// Go's without end.
    pub(crate) fn unserved(message: impl Display) -> Self {
        Self::new(StatusCode::BAD_REQUEST, "notImplemented", message)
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

    /// For a failure that can pass. Google's clients retry it.
    pub(crate) fn unavailable(message: impl Display) -> Self {
        Self::new(StatusCode::SERVICE_UNAVAILABLE, "backendError", message)
    }

    pub(crate) fn into_response(self) -> Response<Body> {
        self.log();
        let Self { status, reason, message } = self;
        if status == StatusCode::NOT_MODIFIED {
            return status.into_response();
        }
        let errors = [json!({"message": message, "domain": "global", "reason": reason})];
        let error = json!({"error": {"code": status.as_u16(), "message": message, "errors": errors}});
        (status, axum::Json(error)).into_response()
    }

    pub(crate) fn into_xml(self) -> Response<Body> {
        self.log();
        let code = match (self.status.as_u16(), self.reason) {
            (_, "notImplemented") => "NotImplemented",
            (_, "noSuchBucket") => "NoSuchBucket",
            (403, _) => "AccessDenied",
            (404, _) => "NoSuchKey",
            (412, _) => "PreconditionFailed",
            (416, _) => "InvalidRange",
            (503, _) => "ServiceUnavailable",
            (500.., _) => "InternalError",
            _ => "InvalidArgument",
        };
        let message = self.message.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
        // XML has no way to write most control characters, and an object's name may hold them.
        let message = message.replace(char::is_control, "\u{fffd}");
        let error = format!("<Error><Code>{code}</Code><Message>{message}</Message></Error>");
        let document = format!("<?xml version='1.0' encoding='UTF-8'?>{error}");
        (self.status, [("content-type", "application/xml; charset=UTF-8")], document).into_response()
    }

    fn log(&self) {
        if self.status == StatusCode::INTERNAL_SERVER_ERROR {
            tracing::error!("{self}");
        } else if self.status == StatusCode::SERVICE_UNAVAILABLE {
            tracing::warn!("{self}");
        }
    }
}

impl From<io::Error> for Error {
    fn from(cause: io::Error) -> Self {
        match cause.downcast::<Self>() {
            Ok(carried) => carried,
            Err(cause) if matches!(cause.kind(), io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded) => {
                Self::unavailable(format!("The server's disk is full: {cause}. Try again when there is room."))
            }
            Err(cause) => Self::internal(cause),
        }
    }
}

impl From<hearth_store::Error> for Error {
    fn from(cause: hearth_store::Error) -> Self {
        match cause {
            hearth_store::Error::TooLong => Self::invalid(cause),
            _ => Self::unavailable(format!("Storage could not use its database: {cause}")),
        }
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

internal_errors!(serde_json::Error, http::Error, tokio::task::JoinError);
