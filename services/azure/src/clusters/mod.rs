//! Azure clusters.

mod access;
mod handlers;
mod ports;
mod reconcile;

use std::path::PathBuf;
use std::time::SystemTime;

use hearth_aip::Result;
use hearth_aip::fields::Class::{Honoured, Recorded};
use hearth_aip::fields::Row;
use hearth_api::methods;
use hearth_execution::{Execution, Pass};
use hearth_gateway::Role;
use hearth_kernel::{
    Affinity, Context, DataFolder, Loss, Next, Overview, Passes, Profile, Registry, Relocation, Resource, Stored,
};
use hearth_model::azure::{ControlPlane, NodePool};
use hearth_record::Record;
use hearth_record::{tag, with_regions};
use hearth_store::Query;

use crate::{ON_THE_HOST, progress};

pub(crate) use handlers::named;

const DATA: DataFolder = DataFolder {
    name: |cluster| cluster.tags.get(tag::UUID).cloned(),
    contents: "Kubernetes objects and keys",
    kept: &["etcd", "pki"],
    only_grows: |_| false,
    // etcd keeps 64 MB ready for its next log.
    is_scratch: |path| path.starts_with("etcd") && path.extension().is_some_and(|it| it == "tmp"),
};

pub(crate) struct Clusters;

#[async_trait::async_trait]
impl Resource<Execution> for Clusters {
    type Record = ControlPlane;

    const PROFILE: Profile =
        Profile { passes: Passes::Always, overview: Overview::Always, data: Some(DATA), ..Profile::DEFINITION };

    const FIELDS: &[Row] = &[
        ("CreateAzureClusterRequest", "parent azureCluster azureClusterId validateOnly", Honoured),
        ("UpdateAzureClusterRequest", "azureCluster validateOnly updateMask", Honoured),
        ("DeleteAzureClusterRequest", "name allowMissing validateOnly etag", Honoured),
        ("DeleteAzureClusterRequest", "ignoreErrors", Recorded),
        ("GetAzureClusterRequest GetAzureServerConfigRequest", "name", Honoured),
        ("ListAzureClustersRequest", "parent pageSize pageToken", Honoured),
        (
            "GenerateAzureAccessTokenRequest GetAzureOpenIdConfigRequest GetAzureJsonWebKeysRequest",
            "azureCluster",
            Honoured,
        ),
    ];

    fn register(registry: &mut Registry<Execution>) {
        registry.method(methods::CreateAzureCluster, handlers::create).for_server_admins(ON_THE_HOST);
        registry.method(methods::GetAzureCluster, handlers::get);
        registry.method(methods::ListAzureClusters, handlers::list);
        registry.method(methods::UpdateAzureCluster, handlers::update).for_server_admins(ON_THE_HOST);
        registry.method(methods::DeleteAzureCluster, handlers::delete).for_server_admins(ON_THE_HOST);
        registry.method(methods::GetAzureServerConfig, handlers::server_config);
        // The token only says who its holder is; the cluster's role bindings decide the rest.
        registry.method(methods::GenerateAzureAccessToken, access::generate_token).needs(Role::Viewer);
        registry.method(methods::GetAzureOpenIdConfig, access::openid_config).public();
        registry.method(methods::GetAzureJsonWebKeys, access::keys).public();
        registry.endpoint(access::TokenReviews);
    }

    async fn reconcile(pass: &Pass) -> Result<Next> {
        pass.leave_slot();
        reconcile::reconcile(pass).await
    }

    async fn show_fault(pass: &Pass, what: Option<&str>) -> Result<()> {
        let Some(cluster) = pass.find::<ControlPlane>(&pass.key().name).await? else { return Ok(()) };
        progress::show_wait(pass, &cluster, what).await
    }

    async fn affinity(_: &Context, _: &ControlPlane) -> Result<Affinity> {
        Ok(Affinity::ThisHost)
    }

    async fn cancel_operation(_: &Context, _: &str) -> Result<()> {
        Err(progress::uncancellable())
    }

    /// Without its files, it starts again with new keys, and empty.
    fn abandon(cluster: &mut Stored<ControlPlane>, loss: &Loss) {
        cluster.forget_processes(loss.now);
        cluster.forget_address();
    }

    fn relocate(_: &Execution, cluster: &mut ControlPlane, relocation: Relocation, now: SystemTime) -> Result<()> {
        cluster.forget_processes(now);
        if relocation.is_copy {
            cluster.forget_address();
        }
        Ok(())
    }
}

fn folder(execution: &Execution, cluster: &ControlPlane) -> PathBuf {
    execution.settings.clusters_folder.join(&cluster.public.uid)
}

pub(crate) fn pools_of(cluster: &ControlPlane) -> Query {
    Query::of(NodePool::KIND).under(with_regions(&cluster.public.name))
}
