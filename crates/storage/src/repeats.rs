//! A write that is sent again, because its reply was lost or late, is answered with the object that it made.
//!
//! An object records a digest of the request that made it. So the two are one commit, and nothing has to expire.

use http::StatusCode;
use serde::Serialize;
use sha2::{Digest, Sha256};

use crate::call::Call;
use crate::catalog::{Object, Target};
use crate::{Result, Storage};

/// Hadoop's connector and the Go and Java libraries send it, the same for each try of one request.
const TOKEN: &str = "x-goog-gcs-idempotency-token";
/// The other libraries send only this, which some connectors keep for several requests.
const INVOCATION: &str = "gccl-invocation-id/";

/// What the client calls this request, if anything.
pub(crate) fn id(call: &Call) -> Option<&str> {
    let invocation = || call.header("x-goog-api-client")?.split(' ').find(|word| word.starts_with(INVOCATION));
    call.header(TOKEN).filter(|token| !token.is_empty()).or_else(invocation)
}

pub(crate) fn digest(request: &impl Serialize) -> Result<String> {
    Ok(hex::encode(Sha256::digest(serde_json::to_vec(request)?)))
}

impl Storage {
    /// Does the work of a copy, move or compose, unless an earlier try has done it. One that is under way is awaited.
    pub(crate) async fn once(
        &self,
        call: &Call,
        target: &Target,
        work: impl Future<Output = Result<Object>>,
    ) -> Result<Object> {
        let Some(request) = &target.conditions.request else { return work.await };
        let _turn = self.upload_turns.take(request).await;
        let is_surely_repeat =
            |made: &Object| call.header(TOKEN).is_some() || target.conditions.check(Some(&made.revision)).is_err();
        match self.made_for(target).await?.filter(is_surely_repeat) {
            Some(made) => Ok(made),
            None => self.unless_repeated(target, work.await, |_| true).await,
        }
    }

    /// The outcome of a write, unless it was refused only because an earlier try had succeeded.
    pub(crate) async fn unless_repeated(
        &self,
        target: &Target,
        outcome: Result<Object>,
        is_same: impl FnOnce(&Object) -> bool,
    ) -> Result<Object> {
        match outcome {
            Err(error) if matches!(error.status(), StatusCode::NOT_FOUND | StatusCode::PRECONDITION_FAILED) => {
                self.made_for(target).await?.filter(is_same).ok_or(error)
            }
            outcome => outcome,
        }
    }

    async fn made_for(&self, target: &Target) -> Result<Option<Object>> {
        if target.conditions.request.is_none() {
            return Ok(None);
        }
        let found = self.find_object(&target.bucket.name, &target.name).await?;
        Ok(found.filter(|object| object.request == target.conditions.request))
    }
}
