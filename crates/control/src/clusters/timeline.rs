//! A cluster's timeline. It has a document of its own, so that requests which read the cluster do not pay for it.

use hearth_aip::{Error, Result};
use hearth_model::cluster::Cluster;
use hearth_model::cluster::timeline::{Decision, Timeline};
use hearth_store::{Document, Write};

use crate::Control;

const KIND: &str = "timeline";

async fn find(control: &Control, cluster: &Cluster) -> Result<Option<Document>> {
    control.document(KIND, &cluster.public.cluster_uuid).await
}

fn decode(document: Option<&Document>) -> Result<Timeline> {
    document.map_or(Ok(Timeline::default()), |it| serde_json::from_str(&it.body).map_err(Error::internal))
}

pub(crate) async fn of(control: &Control, cluster: &Cluster) -> Result<Timeline> {
    decode(find(control, cluster).await?.as_ref())
}

/// What to commit with the cluster, so that its timeline has its present load and the decision.
pub(super) async fn entry(control: &Control, cluster: &Cluster, decision: Option<Decision>) -> Result<Option<Write>> {
    let stored = find(control, cluster).await?;
    let before = decode(stored.as_ref())?;
    let mut timeline = before.clone();
    timeline.record(hearth_model::cluster::sample(cluster), decision, control.clock.now());
    let body = serde_json::to_string(&timeline).map_err(Error::internal)?;
    let new = || Document { kind: KIND.to_owned(), name: cluster.public.cluster_uuid.clone(), ..Document::default() };
    Ok((timeline != before).then(|| Write::Put(Document { body, ..stored.unwrap_or_else(new) })))
}

pub(super) async fn deletion(control: &Control, cluster: &Cluster) -> Result<Option<Write>> {
    Ok(find(control, cluster).await?.map(|document| Write::Delete(document.key(), document.version)))
}
