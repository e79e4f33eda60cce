//! Creating, reading, updating and deleting Azure clusters.

use hearth_aip::message::pack;
use hearth_aip::{Code, Result, mask};
use hearth_api::multicloud::{
    AzureCluster, AzureK8sVersionInfo, AzureServerConfig, CreateAzureClusterRequest, DeleteAzureClusterRequest,
    GetAzureClusterRequest, GetAzureServerConfigRequest, ListAzureClustersRequest, ListAzureClustersResponse,
    UpdateAzureClusterRequest,
};
use hearth_api::{Message, longrunning};
use hearth_model::azure::{self, ControlPlane, RELEASES, State, UPDATABLE};
use hearth_model::location::Location;

use super::{DEFAULT_PAGE_SIZE, clients, done, operation, pools, supersede};
use crate::listing::Listing;
use crate::operations::{self, Operation};
use crate::records::{Record, Stored};
use crate::{Control, new_secret, new_uuid};

/// Any region is accepted, since nothing is made there. These are for clients that pick one from the list.
const REGIONS: [&str; 5] = ["eastus", "eastus2", "northeurope", "westeurope", "westus2"];

pub(super) async fn named(control: &Control, name: &str) -> Result<Stored<ControlPlane>> {
    let (location, id) = Location::parse_member(name, "azureClusters")?;
    control.get(&location.located("azureClusters", id)).await
}

pub(crate) async fn create(control: Control, request: CreateAzureClusterRequest) -> Result<longrunning::Operation> {
    let (location, now) = (Location::parse(&request.parent)?, control.clock.now());
    let (id, requested) = (&request.azure_cluster_id, request.azure_cluster.unwrap_or_default());
    let (mut cluster, warnings) =
        azure::accept(location.clone(), id, &requested, &new_uuid(), &control.config.endpoint, now)?;
    control.require_absent::<ControlPlane>(&cluster.name()).await?;
    let claim = clients::claim(&control, &cluster).await?;
    let operation = operation(&location, &cluster, "create", &warnings, now);
    if request.validate_only {
        return done(&control, operation, pack(&cluster.public), Vec::new()).await;
    }
    (cluster.private.signing_key, cluster.private.review_secret) = (new_secret(), new_secret());
    cluster.private.operation = Some(operation.name());
    control
        .commit([cluster.create()?, operation.create()?].into_iter().chain(claim).collect())
        .await
        .map(|()| operation.public)
}

pub(crate) async fn get(control: Control, request: GetAzureClusterRequest) -> Result<AzureCluster> {
    Ok(named(&control, &request.name).await?.record.public)
}

pub(crate) async fn list(control: Control, request: ListAzureClustersRequest) -> Result<ListAzureClustersResponse> {
    let location = Location::parse(&request.parent)?;
    let listing = Listing {
        default_page_size: DEFAULT_PAGE_SIZE,
        ..Listing::of(&location, request.page_size, &request.page_token)
    };
    let (azure_clusters, next_page_token) = listing.page::<ControlPlane>(&control).await?;
    Ok(ListAzureClustersResponse { azure_clusters, next_page_token })
}

pub(crate) async fn update(control: Control, request: UpdateAzureClusterRequest) -> Result<longrunning::Operation> {
    let paths = mask::paths(request.update_mask.as_ref(), &AzureCluster::descriptor(), &UPDATABLE)?;
    let (patch, now) = (request.azure_cluster.unwrap_or_default(), control.clock.now());
    let mut cluster = named(&control, &patch.name).await?;
    let warnings = cluster.update(&patch, &paths, now)?;
    let claim = clients::claim(&control, &cluster).await?;
    let operation = operation(&cluster.private.location, &cluster.record, "update", &warnings, now);
    if request.validate_only {
        return done(&control, operation, pack(&cluster.public), Vec::new()).await;
    }
    cluster.private.operation = Some(operation.name());
    control
        .save(&mut cluster, claim.into_iter().chain([operation.create()?]).collect())
        .await
        .map(|()| operation.public)
}

pub(crate) async fn delete(control: Control, request: DeleteAzureClusterRequest) -> Result<longrunning::Operation> {
    let (location, _) = Location::parse_member(&request.name, "azureClusters")?;
    let now = control.clock.now();
    let target = ControlPlane {
        public: AzureCluster { name: request.name.clone(), ..Default::default() },
        ..Default::default()
    };
    let operation = operation(&location, &target, "delete", &[], now);
    let mut cluster = match named(&control, &request.name).await {
        Err(error) if error.code == Code::NotFound && request.allow_missing => {
            return done(&control, operation, operations::empty(), Vec::new()).await;
        }
        found => found?,
    };
    cluster.check_etag(&request.etag)?;
    let no_pools = pools::require_none(&control, &cluster).await?;
    if request.validate_only {
        return done(&control, operation, operations::empty(), Vec::new()).await;
    }
    if let Some(earlier) = cluster.private.operation.as_ref().filter(|_| cluster.public.state() == State::Stopping) {
        return Ok(control.get::<Operation>(earlier).await?.record.public);
    }
    let mut writes = supersede(&control, &mut cluster.private.operation, &operation).await?;
    writes.push(no_pools);
    cluster.enter(State::Stopping, Vec::new(), now);
    control.save(&mut cluster, writes).await.map(|()| operation.public)
}

pub(crate) async fn server_config(_: Control, request: GetAzureServerConfigRequest) -> Result<AzureServerConfig> {
    Location::parse(request.name.trim_end_matches("/azureServerConfig"))?;
    let info = |release: &&str| AzureK8sVersionInfo {
        version: azure::version_of(release),
        enabled: true,
        ..Default::default()
    };
    Ok(AzureServerConfig {
        name: request.name,
        valid_versions: RELEASES.iter().rev().map(info).collect(),
        supported_azure_regions: REGIONS.map(str::to_owned).into(),
    })
}
