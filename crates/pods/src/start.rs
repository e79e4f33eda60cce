//! Creates a unit's Secret and pod. Every step can be done again after a crash.

use std::sync::Arc;

use hearth_runtime::{UnitSpec, pod};
use serde_json::Value;

use crate::kubernetes::api::{Backoff, Kind};
use crate::kubernetes::manifest::{self, Manifests};
use crate::kubernetes::object::Object;
use crate::shared::Shared;
use crate::status::Outcome;
use crate::unit::Unit;
use crate::{Error, SERVICE_ACCOUNT};

/// With the pauses between them, about six seconds.
const ACCOUNT_ATTEMPTS: usize = 6;

/// The caller has the unit's lock.
pub async fn start(shared: &Shared, unit: &Arc<Unit>, spec: &UnitSpec) -> Result<(), Error> {
    let record = unit.snapshot().record;
    if record.uid.is_some() || record.outcome.is_some() {
        return Ok(());
    }
    let created = match manifest::build(&unit.id, spec, &shared.identity, &record.claim) {
        Ok(manifests) => create(shared, unit, &manifests).await,
        Err(cause) => Err(Error::refusal(cause)),
    };
    match created {
        Ok(pod) => {
            let uid = pod.metadata.uid.clone();
            unit.introduce(pod);
            Ok(unit.record(|record| record.uid = Some(uid)).await?)
        }
        Err(error) if error.is_refusal() => Ok(unit.record_outcome(Outcome::not_started(error.to_string())).await?),
        Err(error) => Err(error),
    }
}

async fn create(shared: &Shared, unit: &Arc<Unit>, manifests: &Manifests) -> Result<Object, Error> {
    let api = &shared.api;
    unit.record(|record| record.is_attempted = true).await?;
    if let Some(secret) = &manifests.secret
        && api.create(Kind::Secret, secret).await?.is_none()
    {
        // A successor may have started the pod while this server was stalled.
        if let Some(pod) =
            api.get(Kind::Pod, &pod::name(&unit.id)).await?.filter(|pod| unit.owns(pod) && !pod.is_gated())
        {
            return Ok(pod);
        }
        // The earlier attempt may have had other files.
        api.delete(Kind::Secret, &left_by_earlier_attempt(shared, unit, Kind::Secret).await?, 0).await?;
        api.create(Kind::Secret, secret).await?.ok_or_else(|| Error::passing("its Secret is still being deleted"))?;
    }
    match create_pod(shared, &manifests.pod).await? {
        Some(pod) => Ok(pod),
        None => left_by_earlier_attempt(shared, unit, Kind::Pod).await,
    }
}

async fn create_pod(shared: &Shared, pod: &Value) -> Result<Option<Object>, Error> {
    let account = pod["spec"]["serviceAccountName"].as_str().unwrap_or("default");
    // Kubernetes gives a new namespace its default account a moment later.
    let will_exist = [SERVICE_ACCOUNT, "default"].contains(&account);
    let missing = format!("serviceaccount \"{account}\" not found");
    let mut backoff = Backoff::default();
    for _ in 0..ACCOUNT_ATTEMPTS {
        if account == SERVICE_ACCOUNT {
            shared.account.provide(&shared.api).await?;
        }
        match shared.api.create(Kind::Pod, pod).await {
            Err(error) if will_exist && error.to_string().contains(&missing) => shared.account.note_missing().await,
            other => return other,
        }
        backoff.pause().await;
    }
    Err(Error::passing(format!("the namespace {} has no service account {account} yet", shared.api.namespace)))
}

async fn left_by_earlier_attempt(shared: &Shared, unit: &Unit, kind: Kind) -> Result<Object, Error> {
    let name = pod::name(&unit.id);
    match shared.api.get(kind, &name).await? {
        Some(object) if unit.owns(&object) => Ok(object),
        Some(_) => Err(Error::refusal(format!("the namespace has someone else's {kind:?} named {name}"))),
        None => Err(Error::passing(format!("the {kind:?} {name} was deleted just as it was to be created"))),
    }
}
