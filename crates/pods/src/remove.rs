//! Deletes all that a unit has on Kubernetes.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use futures::TryStreamExt;
use futures::future::try_join_all;
use hearth_runtime::pod::{self, UNIT_LABEL};
use kube::api::WatchEvent;
use tokio::time::{Instant, timeout_at};

use crate::Error;
use crate::kubernetes::api::{Api, Backoff, Kind};
use crate::kubernetes::object::{List, Object};
use crate::shared::Shared;
use crate::unit::{SHORTEST_GRACE, Unit};

/// How long to wait for objects of one kind to go. A dead node never confirms that its pods have ended.
const TIMEOUT: Duration = Duration::from_secs(30);

/// The caller has the unit's lock.
pub async fn remove(api: &Api, unit: &Arc<Unit>) -> Result<(), Error> {
    unit.record_stop(SHORTEST_GRACE).await?;
    let record = unit.snapshot().record;
    if record.uid.is_some() {
        delete_own(api, unit, Kind::Pod).await?;
        // Pods go first, since one that runs can make more of anything.
        sweep(api, unit, Kind::Pod).await?;
        let (services, maps) = (sweep(api, unit, Kind::Service), sweep(api, unit, Kind::ConfigMap));
        tokio::try_join!(services, maps, delete_own(api, unit, Kind::Secret))?;
    } else if record.is_attempted {
        // Nothing ran, so whatever else has the label is another server's.
        for kind in [Kind::Pod, Kind::Secret] {
            match delete_own(api, unit, kind).await {
                // What kept the unit from starting must not also keep it from being forgotten.
                Err(error) if error.is_refusal() => tracing::debug!(unit = unit.id, %error, "left as it is"),
                other => other?,
            }
        }
    }
    Ok(())
}

/// Deletes a gated pod that no unit has. A server that stalled can make one after its successor has finished the unit.
pub async fn stray(shared: Arc<Shared>, pod: Object) {
    let Shared { api, ledger: Some(ledger), .. } = &*shared else { return };
    let removal = async {
        // Otherwise this is the server that stalled, and the pod is its successor's.
        ledger.confirm().await?;
        let secret = api.get(Kind::Secret, &pod.metadata.name).await?;
        if let Some(secret) = secret.filter(|secret| secret.claim() == pod.claim()) {
            api.delete(Kind::Secret, &secret, 0).await?;
        }
        api.delete(Kind::Pod, &pod, SHORTEST_GRACE).await?;
        api.drop_finalizer(&pod).await
    };
    if let Err(error) = removal.await {
        tracing::debug!(pod = pod.metadata.name, %error, "left as it is");
    }
}

async fn delete_own(api: &Api, unit: &Unit, kind: Kind) -> Result<(), Error> {
    let claim = unit.snapshot().record.claim;
    if let Some(object) = api.get(kind, &pod::name(&unit.id)).await?.filter(|found| found.claim() == Some(&claim)) {
        api.delete(kind, &object, SHORTEST_GRACE).await?;
        if object.has_finalizer() {
            api.drop_finalizer(&object).await?;
        }
    }
    Ok(())
}

/// Deletes the objects that have the unit's label, and any that appear meanwhile, and waits until they are gone.
async fn sweep(api: &Api, unit: &Unit, kind: Kind) -> Result<(), Error> {
    let (selector, claim) = (format!("{UNIT_LABEL}={}", unit.id), unit.snapshot().record.claim);
    let deadline = Instant::now() + TIMEOUT;
    let mut backoff = Backoff::default();
    loop {
        let List { metadata, mut items } = api.list(kind, &selector).await?;
        items.retain(|object| object.claim().is_none_or(|theirs| theirs == claim));
        let is_late = Instant::now() >= deadline;
        let grace = if is_late { 0 } else { SHORTEST_GRACE };
        for batch in items.chunks(16) {
            try_join_all(batch.iter().map(|object| api.delete(kind, object, grace))).await?;
        }
        if items.is_empty() || is_late {
            return Ok(());
        }
        let gone = until_gone(api, kind, &selector, &metadata.resource_version, &items);
        if !timeout_at(deadline, gone).await.unwrap_or(Ok(true))? {
            backoff.pause().await;
        }
    }
}

/// False if the watch ended first.
async fn until_gone(api: &Api, kind: Kind, selector: &str, version: &str, objects: &[Object]) -> Result<bool, Error> {
    let mut left: HashSet<&str> = objects.iter().map(|object| object.metadata.uid.as_str()).collect();
    let mut events = api.watch(kind, selector, version).await?;
    while !left.is_empty() {
        match events.try_next().await {
            Ok(Some(WatchEvent::Deleted(object))) => _ = left.remove(object.metadata.uid.as_str()),
            Ok(Some(WatchEvent::Error(_)) | None) | Err(_) => return Ok(false),
            Ok(Some(_)) => {}
        }
    }
    Ok(true)
}
