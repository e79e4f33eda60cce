//! Logs the failures that are the server's own. Whatever answers a request only returns its error, so each is logged once.

use std::fmt::Display;

use hearth_aip::{Code, Error};

pub(crate) fn failure(request: impl Display, error: &Error) {
    match error.code {
        Code::Internal => tracing::error!("{request}: {error}"),
        Code::Unavailable => tracing::info!("{request}: {error}"),
        _ => tracing::debug!("{request}: {error}"),
    }
}
