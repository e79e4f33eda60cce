//! Updating, stopping and starting clusters.

use std::time::Duration;

use hearth_aip::error::Problems;
use hearth_aip::location::Location;
use hearth_aip::message::without_output_only;
use hearth_aip::{Result, mask};
use hearth_api::dataproc::{self, StartClusterRequest, StopClusterRequest, UpdateClusterRequest};
use hearth_api::{Message, longrunning};
use hearth_execution::{Execution, Pass, Request};
use hearth_kernel::operations::Begun;
use hearth_kernel::{Context, Storable, Stored, operations};
use hearth_model::cluster::{Automatic, Cluster, UPDATABLE};
use hearth_model::time::{self, DAY};

use super::{begin_delete, context, named, operation};
use crate::autoscaling_policies;

pub(super) async fn update(ctx: Request, request: UpdateClusterRequest) -> Result<longrunning::Operation> {
    let location = Location::new(&request.project_id, &request.region)?;
    let begin = async {
        let paths = mask::paths(request.update_mask.as_ref(), &dataproc::Cluster::descriptor(), &UPDATABLE)?;
        let mut problems = Problems::default();
        time::check("gracefulDecommissionTimeout", request.graceful_decommission_timeout, 0..=DAY, &mut problems);
        problems.into_result()?;
        let grace = time::span(request.graceful_decommission_timeout).unwrap_or_default();
        let patch = without_output_only(&request.cluster.unwrap_or_default())?;

        let mut cluster = named(&ctx, &location, &request.cluster_name, "").await?;
        let description = cluster.update(&patch, &paths, grace, ctx.now())?;
        let (operation, mut writes) = begin_update(&ctx, &ctx.state, &mut cluster, &description)?;
        writes.extend(autoscaling_policies::claim(&ctx, &cluster).await?);
        Ok((operation, writes))
    };
    operations::once(&ctx, &location, ("updateCluster", &request.request_id), begin).await
}

pub(super) async fn stop(ctx: Request, request: StopClusterRequest) -> Result<longrunning::Operation> {
    let location = Location::new(&request.project_id, &request.region)?;
    let begin =
        async { begin_stop(&ctx, &mut named(&ctx, &location, &request.cluster_name, &request.cluster_uuid).await?) };
    operations::once(&ctx, &location, ("stopCluster", &request.request_id), begin).await
}

pub(super) async fn start(ctx: Request, request: StartClusterRequest) -> Result<longrunning::Operation> {
    let location = Location::new(&request.project_id, &request.region)?;
    let begin = async {
        let mut cluster = named(&ctx, &location, &request.cluster_name, &request.cluster_uuid).await?;
        cluster.start(ctx.now())?;
        begun(&ctx, &mut cluster, "START", "Start cluster", Vec::new())
    };
    operations::once(&ctx, &location, ("startCluster", &request.request_id), begin).await
}

/// What the cluster does unasked has an operation, like what it is asked to do.
pub(super) async fn begin_automatic(pass: &Pass, mut cluster: Stored<Cluster>, change: Automatic) -> Result<Begun> {
    match change {
        Automatic::Delete => begin_delete(pass, cluster, Duration::ZERO).await,
        Automatic::Stop => begin_stop(pass, &mut cluster),
        Automatic::Scale { size, grace } => {
            let description = cluster.scale(size, grace, pass.now());
            begin_update(pass, &pass.state, &mut cluster, &description)
        }
    }
}

fn begin_update(
    ctx: &Context,
    execution: &Execution,
    cluster: &mut Stored<Cluster>,
    description: &str,
) -> Result<Begun> {
    let resized = !description.is_empty();
    let warnings = if resized { context::sizing(execution, cluster).1 } else { Vec::new() };
    begun(ctx, cluster, "UPDATE", description, warnings)
}

pub(super) fn begin_stop(ctx: &Context, cluster: &mut Stored<Cluster>) -> Result<Begun> {
    cluster.stop(ctx.now())?;
    begun(ctx, cluster, "STOP", "Stop cluster", Vec::new())
}

pub(super) fn begun(
    ctx: &Context,
    cluster: &mut Stored<Cluster>,
    kind: &str,
    description: &str,
    warnings: Vec<String>,
) -> Result<Begun> {
    let operation = operation::begin(ctx, cluster, kind, description, warnings);
    Ok((operation.public.clone(), vec![cluster.save()?, operation.create()?]))
}
