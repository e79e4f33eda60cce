//! Node pools: the kubelets that have joined a cluster.

mod handlers;
mod joining;
mod kubelets;

use hearth_aip::Result;
use hearth_aip::fields::Class::{Honoured, Refused};
use hearth_aip::fields::Row;
use hearth_api::methods;
use hearth_execution::{Execution, Pass};
use hearth_kernel::{Affinity, Context, Next, Overview, Passes, Profile, Registry, Resource, Storable};
use hearth_model::azure::{ControlPlane, NodePool};

use crate::{ON_THE_HOST, progress};

pub(crate) struct NodePools;

#[async_trait::async_trait]
impl Resource<Execution> for NodePools {
    type Record = NodePool;

    const PROFILE: Profile = Profile { passes: Passes::Always, overview: Overview::Nothing, ..Profile::DEFINITION };

    const FIELDS: &[Row] = &[
        ("CreateAzureNodePoolRequest", "parent azureNodePool azureNodePoolId validateOnly", Honoured),
        ("UpdateAzureNodePoolRequest", "azureNodePool validateOnly updateMask", Honoured),
        ("DeleteAzureNodePoolRequest", "name allowMissing validateOnly etag ignoreErrors", Honoured),
        ("GetAzureNodePoolRequest", "name", Honoured),
        ("ListAzureNodePoolsRequest", "parent pageSize pageToken", Honoured),
        (
            "GenerateAzureClusterAgentTokenRequest",
            "azureCluster nodePoolId subjectToken subjectTokenType version",
            Honoured,
        ),
        (
            "GenerateAzureClusterAgentTokenRequest",
            "grantType audience scope requestedTokenType options",
            Refused("the token is always a kubelet's bootstrap token."),
        ),
    ];

    fn register(registry: &mut Registry<Execution>) {
        registry.method(methods::CreateAzureNodePool, handlers::create);
        registry.method(methods::GetAzureNodePool, handlers::get);
        registry.method(methods::ListAzureNodePools, handlers::list);
        registry.method(methods::UpdateAzureNodePool, handlers::update);
        registry.method(methods::DeleteAzureNodePool, handlers::delete);
        registry
            .method(methods::GenerateAzureClusterAgentToken, joining::generate_token)
            .for_server_admins(ON_THE_HOST);
    }

    async fn reconcile(pass: &Pass) -> Result<Next> {
        pass.leave_slot();
        joining::reconcile(pass, pass.key()).await
    }

    async fn affinity(_: &Context, pool: &NodePool) -> Result<Affinity> {
        Ok(Affinity::With(ControlPlane::key_of(&NodePool::parse_name(&pool.public.name)?.1)))
    }

    async fn cancel_operation(_: &Context, _: &str) -> Result<()> {
        Err(progress::uncancellable())
    }
}
