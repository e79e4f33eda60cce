//! Failures, in Google's shape.

use std::fmt::Display;
use std::io;

use axum::body::Body;
use axum::response::IntoResponse;
use http::{Method, Response, StatusCode};
use serde_json::json;

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a storage request failed.
#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    kind: ErrorKind,
    message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ErrorKind {
    Invalid,
    Required,
    Unserved,
    Forbidden,
    NotFound,
    NoSuchBucket,
    NotModified,
    Timeout,
    Conflict,
    PreconditionFailed,
    TooLarge,
    RangeNotSatisfiable,
    Internal,
    Unavailable,
}

impl ErrorKind {
    /// The status, the JSON API's reason and the XML API's code.
    fn on_the_wire(self) -> (StatusCode, &'static str, &'static str) {
        match self {
            Self::Invalid => (StatusCode::BAD_REQUEST, "invalid", "InvalidArgument"),
            Self::Required => (StatusCode::BAD_REQUEST, "required", "InvalidArgument"),
            Self::Unserved => (StatusCode::BAD_REQUEST, "notImplemented", "NotImplemented"),
            Self::Forbidden => (StatusCode::FORBIDDEN, "forbidden", "AccessDenied"),
            Self::NotFound => (StatusCode::NOT_FOUND, "notFound", "NoSuchKey"),
            Self::NoSuchBucket => (StatusCode::NOT_FOUND, "notFound", "NoSuchBucket"),
            Self::NotModified => (StatusCode::NOT_MODIFIED, "notModified", "InvalidArgument"),
            Self::Timeout => (StatusCode::REQUEST_TIMEOUT, "requestTimeout", "InvalidArgument"),
            Self::Conflict => (StatusCode::CONFLICT, "conflict", "InvalidArgument"),
            Self::PreconditionFailed => (StatusCode::PRECONDITION_FAILED, "conditionNotMet", "PreconditionFailed"),
            Self::TooLarge => (StatusCode::PAYLOAD_TOO_LARGE, "uploadTooLarge", "InvalidArgument"),
            Self::RangeNotSatisfiable => {
                (StatusCode::RANGE_NOT_SATISFIABLE, "requestedRangeNotSatisfiable", "InvalidRange")
            }
            Self::Internal => (StatusCode::INTERNAL_SERVER_ERROR, "backendError", "InternalError"),
            Self::Unavailable => (StatusCode::SERVICE_UNAVAILABLE, "backendError", "ServiceUnavailable"),
        }
    }
}

impl Error {
    pub fn status(&self) -> StatusCode {
        self.kind.on_the_wire().0
    }

    pub(crate) fn new(kind: ErrorKind, message: impl Display) -> Self {
        Self { kind, message: message.to_string() }
    }

    pub(crate) fn invalid(message: impl Display) -> Self {
        Self::new(ErrorKind::Invalid, message)
    }

    pub(crate) fn required(field: &str) -> Self {
        Self::new(ErrorKind::Required, format!("{field} is required."))
    }

    /// For a setting that would mislead if it were accepted and ignored.
    pub(crate) fn refused(field: &str) -> Self {
        Self::invalid(format!("Hearth does not support {field}. Leave it out."))
    }

    /// For a route. Not 404, which means that an object is absent, and not 501, which Google's storage clients retry:
    /// Go's without end.
    pub(crate) fn unserved(message: impl Display) -> Self {
        Self::new(ErrorKind::Unserved, message)
    }

    pub(crate) fn forbidden(message: impl Display) -> Self {
        Self::new(ErrorKind::Forbidden, message)
    }

    pub(crate) fn not_found(message: impl Display) -> Self {
        Self::new(ErrorKind::NotFound, message)
    }

    pub(crate) fn conflict(message: impl Display) -> Self {
        Self::new(ErrorKind::Conflict, message)
    }

    pub(crate) fn too_large(what: &str, limit: impl Display) -> Self {
        Self::new(ErrorKind::TooLarge, format!("{what} is larger than {limit} bytes."))
    }

    pub(crate) fn internal(cause: impl Display) -> Self {
        Self::new(ErrorKind::Internal, format!("Storage failed: {cause}"))
    }

    /// For a failure that can pass. Google's clients retry it.
    pub(crate) fn unavailable(message: impl Display) -> Self {
        Self::new(ErrorKind::Unavailable, message)
    }

    /// Logs a failure of the server's own. The query stays out, since an upload's id is its credential.
    pub(crate) fn log(&self, method: &Method, path: &str) {
        match self.kind {
            ErrorKind::Internal => tracing::error!(%method, path, "{self}"),
            ErrorKind::Unavailable => tracing::warn!(%method, path, "{self}"),
            _ => {}
        }
    }

    pub(crate) fn into_response(self) -> Response<Body> {
        let ((status, reason, _), message) = (self.kind.on_the_wire(), self.message);
        if status == StatusCode::NOT_MODIFIED {
            return status.into_response();
        }
        let errors = [json!({"message": message, "domain": "global", "reason": reason})];
        let error = json!({"error": {"code": status.as_u16(), "message": message, "errors": errors}});
        (status, axum::Json(error)).into_response()
    }

    pub(crate) fn into_xml(self) -> Response<Body> {
        let (status, _, code) = self.kind.on_the_wire();
        let message = self.message.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
        // XML has no way to write most control characters, and an object's name may hold them.
        let message = message.replace(char::is_control, "\u{fffd}");
        let error = format!("<Error><Code>{code}</Code><Message>{message}</Message></Error>");
        let document = format!("<?xml version='1.0' encoding='UTF-8'?>{error}");
        (status, [("content-type", "application/xml; charset=UTF-8")], document).into_response()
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
