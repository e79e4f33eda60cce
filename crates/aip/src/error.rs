//! One error, which can be shown as a gRPC status, a REST envelope or an operation's result.

use hearth_api::google::rpc::Status;
use serde_json::json;

/// A complaint may quote a value of megabytes, and gRPC's clients drop a status whose headers pass 8 KiB.
const MAX_COMPLAINT_BYTES: usize = 6000;

pub type Result<T> = std::result::Result<T, Error>;

/// The members of `google.rpc.Code` that Hearth answers with.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Code {
    Cancelled = 1,
    InvalidArgument = 3,
    DeadlineExceeded = 4,
    NotFound = 5,
    AlreadyExists = 6,
    PermissionDenied = 7,
    ResourceExhausted = 8,
    FailedPrecondition = 9,
    Aborted = 10,
    Unimplemented = 12,
    Internal = 13,
    Unavailable = 14,
    Unauthenticated = 16,
}

impl Code {
    /// The HTTP status, and the code's name in a REST error.
    pub fn rest(self) -> (u16, &'static str) {
        match self {
            Self::Cancelled => (499, "CANCELLED"),
            Self::InvalidArgument => (400, "INVALID_ARGUMENT"),
            Self::DeadlineExceeded => (504, "DEADLINE_EXCEEDED"),
            Self::NotFound => (404, "NOT_FOUND"),
            Self::AlreadyExists => (409, "ALREADY_EXISTS"),
            Self::PermissionDenied => (403, "PERMISSION_DENIED"),
            Self::ResourceExhausted => (429, "RESOURCE_EXHAUSTED"),
            Self::FailedPrecondition => (400, "FAILED_PRECONDITION"),
            Self::Aborted => (409, "ABORTED"),
            Self::Unimplemented => (501, "UNIMPLEMENTED"),
            Self::Internal => (500, "INTERNAL"),
            Self::Unavailable => (503, "UNAVAILABLE"),
            Self::Unauthenticated => (401, "UNAUTHENTICATED"),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    pub code: Code,
    pub message: String,
    is_conflict: bool,
}

impl Error {
    pub fn new(code: Code, message: impl Into<String>) -> Self {
        Self { code, message: message.into(), is_conflict: false }
    }

    /// Another writer got in first, and nothing was written. The same step can be tried again at once.
    pub fn conflict() -> Self {
        Self {
            is_conflict: true,
            ..Self::new(Code::Aborted, "The resource was changed by another request. Try again.")
        }
    }

    pub fn is_conflict(&self) -> bool {
        self.is_conflict
    }

    pub fn denied(message: impl Into<String>) -> Self {
        Self::new(Code::PermissionDenied, message)
    }

    pub fn invalid(message: impl Into<String>) -> Self {
        Self::new(Code::InvalidArgument, abridged(message.into(), MAX_COMPLAINT_BYTES))
    }

    pub fn precondition(message: impl Into<String>) -> Self {
        Self::new(Code::FailedPrecondition, message)
    }

    pub fn unimplemented(message: impl Into<String>) -> Self {
        Self::new(Code::Unimplemented, message)
    }

    pub fn internal(cause: impl std::fmt::Display) -> Self {
        Self::new(Code::Internal, cause.to_string())
    }

    pub fn not_found(kind: &str, name: &str) -> Self {
        Self::new(Code::NotFound, format!("Not found: {kind} {name}"))
    }

    pub fn already_exists(kind: &str, name: &str) -> Self {
        Self::new(
            Code::AlreadyExists,
            format!("Already exists: Failed to create {}: {kind} {name}", kind.to_lowercase()),
        )
    }

    pub fn to_status(&self) -> Status {
        Status { code: self.code as i32, message: self.message.clone(), details: Vec::new() }
    }

    pub fn to_envelope(&self) -> serde_json::Value {
        let (code, status) = self.code.rest();
        json!({ "error": { "code": code, "message": self.message, "status": status } })
    }
}

/// Keeps both ends, since the subject of a complaint comes before what it quotes, and the reason after.
fn abridged(text: String, limit: usize) -> String {
    if text.len() <= limit {
        return text;
    }
    let (end, start) = (text.floor_char_boundary(limit / 2), text.ceil_char_boundary(text.len() - limit / 2));
    format!("{}[...]{}", &text[..end], &text[start..])
}

/// Everything that is wrong with a request, so that one answer names it all.
#[derive(Debug, Default)]
pub struct Problems(Vec<String>);

impl Problems {
    const SHOWN: usize = 20;

    pub fn add(&mut self, problem: impl Into<String>) {
        if self.0.len() < Self::SHOWN {
            self.0.push(abridged(problem.into(), MAX_COMPLAINT_BYTES / 3));
        }
    }

    pub fn require(&mut self, holds: bool, problem: impl FnOnce() -> String) {
        if !holds {
            self.add(problem());
        }
    }

    pub fn check(&mut self, result: std::result::Result<(), String>) {
        if let Err(problem) = result {
            self.add(problem);
        }
    }

    pub fn into_result(self) -> Result<()> {
        match self.0.as_slice() {
            [] => Ok(()),
            [one] => Err(Error::invalid(one)),
            many => Err(Error::invalid(format!("Multiple validation errors:\n - {}", many.join("\n - ")))),
        }
    }
}
