//! Creating, reading and deleting clusters.

use std::time::Duration;

use hearth_aip::filter::{Dialect, Filter};
use hearth_aip::{Code, Error, Result};
use hearth_api::dataproc::{
    self, CreateClusterRequest, DeleteClusterRequest, GetClusterRequest, ListClustersRequest, ListClustersResponse,
};
use hearth_api::longrunning;
use hearth_model::cluster::{Cluster, State};
use hearth_model::location::Location;
use hearth_model::peripherals::Peripherals;
use hearth_model::run::Placement;
use hearth_model::time::{self, MINUTE};
use hearth_store::Write;

use super::changes::begun;
use super::{context, named, operation};
use crate::auth::{new_credential, new_secret};
use crate::listing::Listing;
use crate::operations::{Begun, Operation};
use crate::records::{Record, Stored, storage_error, tag};
use crate::{Control, new_uuid, policies};

const DIALECT: Dialect = Dialect { fields: &[tag::CLUSTER_NAME, "labels.", tag::STATE], allows_or: false };

pub(crate) async fn create(control: Control, request: CreateClusterRequest) -> Result<longrunning::Operation> {
    let location = Location::new(&request.project_id, &request.region)?;
    let begin = async {
        let requested = request.cluster.as_ref().ok_or_else(|| Error::invalid("The request must have a cluster"))?;
        Ok(begin_create(&control, &location, requested, None).await?.1)
    };
    control.operate(&location, ("createCluster", &request.request_id), begin).await
}

/// A new cluster. `workflow` is the name of the one that manages it, with its warnings.
pub(crate) async fn begin_create(
    control: &Control,
    location: &Location,
    requested: &dataproc::Cluster,
    workflow: Option<(String, Vec<String>)>,
) -> Result<(Cluster, Begun)> {
    let now = control.clock.now();
    let (mut cluster, mut warnings) = hearth_engines::accept_cluster(location.clone(), requested, &new_uuid(), now)?;
    hearth_engines::check_cluster_properties(&cluster.properties())?;
    control.require_absent::<Cluster>(&cluster.name()).await?;
    if let Some((reference, namespace)) = cluster.kubernetes_target() {
        let target = control.find_target(location, reference).await?;
        cluster.private.placement = target.map(|target| Placement { target, namespace: namespace.to_owned() });
        warnings.extend(hearth_model::cluster::whereabouts(&cluster));
    }
    control.require_place(location, cluster.private.placement.as_ref())?;
    let (peripherals, on_host) = (Peripherals::of_cluster(&cluster.public), cluster.private.placement.is_none());
    let attached = control.attach(&peripherals, location, &cluster.public.cluster_uuid, on_host).await?;
    (cluster.private.metastore_service, cluster.private.event_log_folder) =
        (attached.metastore, attached.event_log_folder);
    warnings.extend(attached.warnings);
    for bucket in cluster.buckets() {
        control.check_bucket(location, bucket).await?;
    }
    if let Some((name, more)) = workflow {
        cluster.private.workflow = Some(name);
        warnings.extend(more);
    }
    cluster.private.secret = new_secret();
    cluster.private.credential = new_credential(Cluster::KIND);
    cluster.private.worker_limit = hearth_engines::max_workers(&control.config.host);
    if cluster.private.placement.is_none() {
        warnings.extend(context::sizing(control, &cluster).1);
    }
    let (kind, description) = if cluster.is_virtual() {
        ("CREATE_VIRTUAL_GKE", "Create virtual cluster".to_owned())
    } else {
        ("CREATE", format!("Create cluster with {} workers", cluster.requested_workers()))
    };
    let operation = operation::begin(&mut cluster, kind, &description, warnings, now);
    let mut writes: Vec<Write> = vec![cluster.create()?, operation.create()?];
    writes.extend(policies::claim(control, &cluster).await?);
    Ok((cluster, (operation.public, writes)))
}

pub(crate) async fn get(control: Control, request: GetClusterRequest) -> Result<dataproc::Cluster> {
    let location = Location::new(&request.project_id, &request.region)?;
    Ok(named(&control, &location, &request.cluster_name, "").await?.record.public)
}

pub(crate) async fn list(control: Control, request: ListClustersRequest) -> Result<ListClustersResponse> {
    let location = Location::new(&request.project_id, &request.region)?;
    let listing = Listing {
        filter: Filter::parse(&request.filter, &DIALECT)?,
        is_state: |state| State::from_str_name(state).is_some(),
        default_page_size: 200,
        ..Listing::of(&location, request.page_size, &request.page_token)
    };
    let (clusters, next_page_token) = listing.page::<Cluster>(&control).await?;
    Ok(ListClustersResponse { clusters, next_page_token })
}

pub(crate) async fn delete(control: Control, request: DeleteClusterRequest) -> Result<longrunning::Operation> {
    let location = Location::new(&request.project_id, &request.region)?;
    let begin = async {
        let timeout = request.graceful_termination_timeout.filter(|timeout| *timeout != Default::default());
        let mut problems = hearth_aip::error::Problems::default();
        time::check("gracefulTerminationTimeout", timeout, MINUTE..=360 * MINUTE, &mut problems);
        problems.into_result()?;
        let cluster = named(&control, &location, &request.cluster_name, &request.cluster_uuid).await?;
        begin_delete(&control, cluster, time::span(timeout).unwrap_or_default()).await
    };
    control.operate(&location, ("deleteCluster", &request.request_id), begin).await
}

/// Deletes the cluster, whose jobs have `grace` to finish. Any other operation in progress is cancelled.
pub(crate) async fn begin_delete(control: &Control, mut cluster: Stored<Cluster>, grace: Duration) -> Result<Begun> {
    if let (State::Deleting, Some(name)) = (cluster.state(), &cluster.private.operation) {
        return Ok((control.get::<Operation>(name).await?.record.public, vec![cluster.expect_unchanged()]));
    }
    let now = control.clock.now();
    let interrupted = Err(Error::new(Code::Cancelled, "The cluster was deleted before the operation finished"));
    let ended = operation::advance(control, &mut cluster, Some(interrupted), &[]).await?;
    cluster.private.jobs_may_finish_by = (!grace.is_zero() && cluster.accepts_jobs()).then_some(now + grace);
    cluster.enter(State::Deleting, "", now);
    let (operation, writes) = begun(control, &mut cluster, "DELETE", "Delete cluster", Vec::new())?;
    Ok((operation, writes.into_iter().chain(ended).collect()))
}

impl Control {
    /// A job's credential reaches its own project's buckets only, so another project's could never work.
    pub(crate) async fn check_bucket(&self, location: &Location, bucket: &str) -> Result<()> {
        hearth_storage::Storage::check_bucket_name(bucket)
            .map_err(|error| Error::invalid(format!("Invalid bucket '{bucket}'. {error}")))?;
        if self.limited_user().is_some() {
            hearth_storage::Storage::check_unreserved(&location.project, bucket)
                .map_err(|error| Error::new(Code::PermissionDenied, error.to_string()))?;
        }
        match self.config.storage.bucket_project(bucket).await.map_err(storage_error)? {
            Some(owner) if owner != location.project => Err(Error::invalid(format!(
                "Bucket '{bucket}' belongs to project '{owner}', not '{}'",
                location.project
            ))),
            _ => Ok(()),
        }
    }
}
