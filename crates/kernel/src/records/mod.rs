//! Records in the store: their versions, their pages, and the request ids that made them.

mod listing;
pub(crate) mod request_ids;
mod stored;

use hearth_aip::{Code, Error, Result};
use hearth_record::tag;
use hearth_store::Query;

pub use listing::{Listing, equals};
pub use request_ids::RequestId;
pub use stored::{Storable, Stored};

/// Those of a kind that have not come to rest.
pub fn active(kind: &str) -> Query {
    Query::of(kind).tagged(tag::ACTIVITY, tag::ACTIVE)
}

/// Runs `attempt` again after each conflict, at most `attempts` times in all.
pub(crate) async fn past_conflicts<T, F>(attempts: usize, attempt: impl Fn() -> F) -> Result<T>
where
    F: Future<Output = Result<T>>,
{
    for _ in 1..attempts {
        match attempt().await {
            Err(error) if error.is_conflict() => {}
            other => return other,
        }
    }
    attempt().await
}

pub(crate) fn store_error(error: hearth_store::Error) -> Error {
    match error {
        hearth_store::Error::Conflict(_) => Error::conflict(),
        hearth_store::Error::TooLong => Error::invalid(error.to_string()),
        other => Error::new(Code::Unavailable, other.to_string()),
    }
}
