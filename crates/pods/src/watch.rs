//! The one watch that shows a runtime all of its pods.

use std::collections::HashSet;
use std::sync::Arc;

use futures::TryStreamExt;
use hearth_runtime::pod::{self, UNIT_LABEL};
use kube::api::WatchEvent;
use tokio::time::timeout;

use crate::kubernetes::api::{Backoff, Kind, WATCH_SILENCE};
use crate::kubernetes::object::{Object, RUNTIME_LABEL};
use crate::shared::Shared;
use crate::unit::Unit;
use crate::{Error, remove};

pub async fn watch(shared: &Arc<Shared>) {
    let selector = format!("{RUNTIME_LABEL}={}", shared.identity);
    let mut backoff = Backoff::default();
    loop {
        if let Err(error) = list_and_follow(shared, &selector, &mut backoff).await {
            set_health(shared, Err(error));
        }
        backoff.pause().await;
    }
}

/// An error is a request's. A stream that merely breaks or expires is no sign that the server is unreachable.
async fn list_and_follow(shared: &Arc<Shared>, selector: &str, backoff: &mut Backoff) -> Result<(), Error> {
    let list = shared.api.list(Kind::Pod, selector).await?;
    let listed: HashSet<String> =
        list.items.into_iter().filter_map(|pod| show(shared, pod)).map(|unit| unit.id.clone()).collect();
    shared.all().iter().filter(|unit| !listed.contains(&unit.id)).for_each(|unit| miss(unit));
    let mut version = list.metadata.resource_version;
    loop {
        let mut events = shared.api.watch(Kind::Pod, selector, &version).await?;
        set_health(shared, Ok(()));
        loop {
            match timeout(WATCH_SILENCE, events.try_next()).await {
                Ok(Ok(Some(WatchEvent::Added(pod) | WatchEvent::Modified(pod)))) => {
                    version.clone_from(&pod.metadata.resource_version);
                    show(shared, pod);
                }
                Ok(Ok(Some(WatchEvent::Deleted(pod)))) => {
                    version.clone_from(&pod.metadata.resource_version);
                    show(shared, pod).inspect(|unit| miss(unit));
                }
                Ok(Ok(Some(WatchEvent::Bookmark(mark)))) => version = mark.metadata.resource_version,
                Ok(Ok(None)) => break,
                Ok(Ok(Some(WatchEvent::Error(_))) | Err(_)) | Err(_) => return Ok(()),
            }
            *backoff = Backoff::default();
        }
        backoff.pause().await;
    }
}

fn show(shared: &Arc<Shared>, pod: Object) -> Option<Arc<Unit>> {
    let Some(unit) = shared.find(pod.metadata.labels.get(UNIT_LABEL)?) else {
        if shared.ledger.is_some() && pod.is_gated() && pod.has_finalizer() {
            shared.tasks.spawn(remove::stray(Arc::clone(shared), pod));
        }
        return None;
    };
    (pod.metadata.name == pod::name(&unit.id) && unit.owns(&pod)).then(|| {
        unit.change(|state| state.pod = Some(Arc::new(pod)));
        unit
    })
}

fn miss(unit: &Unit) {
    unit.change(|state| state.misses += 1);
}

fn set_health(shared: &Shared, health: Result<(), Error>) {
    let was_healthy = shared.health.send_replace(Some(health.clone())).map(|before| before.is_ok());
    if was_healthy == Some(health.is_ok()) {
        return;
    }
    if let Err(error) = health {
        tracing::warn!(namespace = shared.api.namespace, %error, "cannot watch pods");
    }
    if was_healthy.is_some() {
        shared.all().iter().for_each(|unit| unit.announce());
    }
}
