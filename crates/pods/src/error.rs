//! Tells a refusal from a failure that may pass.

use std::io;

/// Why Kubernetes could not be used.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    message: String,
    is_refusal: bool,
    /// The HTTP status, if the API server answered.
    status: Option<u16>,
    is_already_exists: bool,
}

impl Error {
    /// Whether the API server said no or the input is bad, so that trying again won't help.
    pub fn is_refusal(&self) -> bool {
        self.is_refusal
    }

    pub(crate) fn refusal(message: impl Into<String>) -> Self {
        Self { message: message.into(), is_refusal: true, status: None, is_already_exists: false }
    }

    pub(crate) fn passing(message: impl Into<String>) -> Self {
        Self { message: message.into(), is_refusal: false, status: None, is_already_exists: false }
    }

    pub(crate) fn is_already_exists(&self) -> bool {
        self.is_already_exists
    }

    pub(crate) fn has_status(&self, status: u16) -> bool {
        self.status == Some(status)
    }
}

impl From<kube::Error> for Error {
    fn from(error: kube::Error) -> Self {
        match error {
            kube::Error::Api(status) => Self {
                is_already_exists: status.is_already_exists(),
                // A new quota forbids everything until its controller has counted what is in use.
                // Credentials that have expired (401) can be renewed, and the work should wait for that.
                is_refusal: matches!(status.code, 400 | 402..=407 | 410..=428)
                    && !status.message.contains("status unknown for quota"),
                message: match status.code {
                    401 => "the Kubernetes API server does not accept the credentials".into(),
                    code => format!("Kubernetes answered {code}: {}", status.message),
                },
                status: Some(status.code),
            },
            kube::Error::Auth(cause) => Self::passing(format!("could not get credentials for Kubernetes: {cause}")),
            other => Self::passing(format!("could not reach the Kubernetes API server: {}", root_cause(&other))),
        }
    }
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        Self::passing(error.to_string())
    }
}

impl From<Error> for io::Error {
    fn from(error: Error) -> Self {
        Self::other(error)
    }
}

fn root_cause<'a>(error: &'a (dyn std::error::Error + 'static)) -> &'a (dyn std::error::Error + 'static) {
    std::iter::successors(Some(error), |error| error.source()).last().unwrap_or(error)
}
