//! A write that is sent again, because its reply was lost or late, is answered with the object that it made.
//!
//! An object records a digest of the request that made it. So the two are one commit, and nothing has to expire.

use crate::api::call::Call;
use crate::error::Result;
use crate::model::requests::Destination;
use crate::model::resources::Object;
use crate::repository::Repository;

/// Hadoop's connector and the Go and Java libraries send it, the same for each try of one request.
const TOKEN: &str = "x-goog-gcs-idempotency-token";
/// The other libraries send only this, which some connectors keep for several requests.
const INVOCATION: &str = "gccl-invocation-id/";

/// What the client calls this request, if anything.
pub(crate) fn request_id(call: &Call) -> Option<&str> {
    let invocation = || call.header("x-goog-api-client")?.split(' ').find(|word| word.starts_with(INVOCATION));
    call.header(TOKEN).filter(|token| !token.is_empty()).or_else(invocation)
}

/// Does the work of a copy, move or compose, unless an earlier try has done it. One that is under way is awaited.
pub(crate) async fn once(
    repository: &Repository,
    call: &Call,
    destination: &Destination,
    work: impl Future<Output = Result<Object>>,
) -> Result<Object> {
    let Some(request) = &destination.conditions.request else { return work.await };
    let _guard = repository.locks.lock(request).await;
    let is_surely_repeat =
        |made: &Object| call.header(TOKEN).is_some() || destination.conditions.check(Some(&made.revision)).is_err();
    match repository.made_for(destination).await?.filter(is_surely_repeat) {
        Some(made) => Ok(made),
        None => repository.unless_repeated(destination, work.await, |_| true).await,
    }
}
