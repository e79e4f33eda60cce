//! Creating, reading and deleting clusters.

use hearth_aip::filter::{Dialect, Filter};
use hearth_aip::{Code, Error, Result};
use hearth_api::dataproc::{
    self, CreateClusterRequest, DeleteClusterRequest, GetClusterRequest, ListClustersRequest, ListClustersResponse,
};
use hearth_api::longrunning;
use hearth_model::cluster::{self, Cluster, State};
use hearth_model::location::Location;
use hearth_store::Write;

use super::{context, operation};
use crate::auth::{new_credential, new_secret};
use crate::listing::Listing;
use crate::operations::Operation;
use crate::records::{Record, Stored, tag};
use crate::{Control, new_uuid};

const DIALECT: Dialect = Dialect { fields: &[tag::CLUSTER_NAME, "labels.", tag::STATE], allows_or: false };

pub(crate) async fn create(control: Control, request: CreateClusterRequest) -> Result<longrunning::Operation> {
    let location = Location::new(&request.project_id, &request.region)?;
    let begin = async {
        let requested = request.cluster.as_ref().ok_or_else(|| Error::invalid("The request must have a cluster"))?;
        let (cluster, operation) = begin_create(&control, &location, requested).await?;
        Ok((operation.public.clone(), vec![cluster.create()?, operation.create()?]))
    };
    control.operate(&location, ("createCluster", &request.request_id), begin).await
}

/// A new cluster and its operation, for the caller to commit.
pub(crate) async fn begin_create(
    control: &Control,
    location: &Location,
    requested: &dataproc::Cluster,
) -> Result<(Cluster, Operation)> {
    let now = control.clock.now();
    let (mut cluster, mut warnings) = cluster::accept(location.clone(), requested, &new_uuid(), now)?;
    hearth_engines::check_cluster_properties(&cluster.properties()).map_err(Error::invalid)?;
    control.require_absent::<Cluster>(&cluster.name()).await?;
    for bucket in [&cluster.config().config_bucket, &cluster.config().temp_bucket] {
        control.check_bucket(location, bucket).await?;
    }
    cluster.private.secret = new_secret();
    cluster.private.credential = new_credential(Cluster::KIND);
    cluster.private.worker_limit = hearth_engines::max_workers(&control.config.host);
    warnings.extend(context::sizing(control, &cluster).1);
    let description = format!("Create cluster with {} workers", cluster.requested_workers());
    let operation = operation::begin(&mut cluster, "CREATE", &description, warnings, now);
    Ok((cluster, operation))
}

pub(crate) async fn get(control: Control, request: GetClusterRequest) -> Result<dataproc::Cluster> {
    let location = Location::new(&request.project_id, &request.region)?;
    Ok(control.get::<Cluster>(&location.member("clusters", &request.cluster_name)).await?.record.public)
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
        let cluster = control.get::<Cluster>(&location.member("clusters", &request.cluster_name)).await?;
        cluster.check_uuid(&request.cluster_uuid)?;
        begin_delete(&control, cluster).await
    };
    control.operate(&location, ("deleteCluster", &request.request_id), begin).await
}

/// The operation that deletes the cluster, with what to commit for it. Any other operation in progress is cancelled.
pub(crate) async fn begin_delete(
    control: &Control,
    mut cluster: Stored<Cluster>,
) -> Result<(longrunning::Operation, Vec<Write>)> {
    if let (State::Deleting, Some(name)) = (cluster.state(), &cluster.private.operation) {
        return Ok((control.get::<Operation>(name).await?.record.public, vec![cluster.expect_unchanged()]));
    }
    let now = control.clock.now();
    let interrupted = Err(Error::new(Code::Cancelled, "The cluster was deleted before the operation finished"));
    let mut writes = Vec::from_iter(operation::advance(control, &mut cluster, Some(interrupted)).await?);
    cluster.enter(State::Deleting, "", now);
    let operation = operation::begin(&mut cluster, "DELETE", "Delete cluster", Vec::new(), now);
    writes.extend([cluster.save()?, operation.create()?]);
    Ok((operation.public, writes))
}

impl Control {
    /// A job's credential reaches its own project's buckets only, so another project's could never work.
    pub(crate) async fn check_bucket(&self, location: &Location, bucket: &str) -> Result<()> {
        match self.config.storage.bucket_project(bucket).await.map_err(Error::internal)? {
            Some(owner) if owner != location.project => Err(Error::invalid(format!(
                "Bucket '{bucket}' belongs to project '{owner}', not '{}'",
                location.project
            ))),
            _ => Ok(()),
        }
    }
}
