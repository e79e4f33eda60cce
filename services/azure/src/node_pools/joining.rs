//! How a kubelet joins a node pool: a bootstrap token, and then the passes that certify and label it.

use std::time::Duration;

use hearth_aip::message::pack;
use hearth_aip::{Code, Error, Result};
use hearth_api::multicloud::azure_node_pool::State;
use hearth_api::multicloud::{GenerateAzureClusterAgentTokenRequest, GenerateAzureClusterAgentTokenResponse};
use hearth_execution::{Pass, Request};
use hearth_kernel::operations::Operation;
use hearth_kernel::{Next, Stored, holder_of_token, new_secret, operations};
use hearth_model::azure::{ControlPlane, NodePool, Nodes};
use hearth_model::time;
use hearth_store::Key;
use sha2::{Digest, Sha256};

use super::{handlers, kubelets};
use crate::api_server::ApiServer;
use crate::clusters::pools_of;
use crate::progress::finish;

const TOKEN_SECONDS: u16 = 3600;
const ACCESS_TOKEN: &str = "urn:ietf:params:oauth:token-type:access_token";

/// Exchanges a server admin's token for a bootstrap token of one pool.
pub(super) async fn generate_token(
    ctx: Request,
    request: GenerateAzureClusterAgentTokenRequest,
) -> Result<GenerateAzureClusterAgentTokenResponse> {
    ctx.review(&request)?;
    if request.node_pool_id.is_empty() || request.subject_token_type != ACCESS_TOKEN {
        return Err(Error::invalid(format!("node_pool_id is required, and subject_token_type must be {ACCESS_TOKEN}")));
    }
    if !holder_of_token(&ctx, &request.subject_token, true).await?.is_some_and(|it| it.is_admin()) {
        return Err(Error::new(
            Code::PermissionDenied,
            "subject_token must be a server admin's token, as in HEARTH_TOKEN",
        ));
    }
    let name = format!("{}/azureNodePools/{}", request.azure_cluster, request.node_pool_id);
    let (cluster, mut pool) = handlers::named(&ctx, &name).await?;
    ctx.require_here(&cluster).await?;
    if request.version != pool.public.version {
        return Err(Error::invalid(format!("version must be the node pool's, which is {}", pool.public.version)));
    }
    if pool.public.state() == State::Stopping {
        return Err(Error::precondition("The node pool is being deleted"));
    }
    let lifetime = Duration::from_secs(TOKEN_SECONDS.into());
    pool.private.invited_until = Some(ctx.now() + lifetime);
    ctx.save(&mut pool, Vec::new()).await?;

    // Kubernetes fixes these lengths.
    let random = Sha256::digest(new_secret());
    let (id, secret) = (hex::encode(&random[..3]), hex::encode(&random[3..11]));
    // By the host's clock, which is the one that the API server reads.
    let expiry = time::stamp(std::time::SystemTime::now() + lifetime).unwrap_or_default();
    let server = ApiServer::open(&ctx.state, &cluster).await?;
    kubelets::add_token(&server, &pool, &id, &secret, &expiry.to_string()).await?;
    Ok(GenerateAzureClusterAgentTokenResponse {
        access_token: format!("{id}.{secret}"),
        expires_in: TOKEN_SECONDS.into(),
        token_type: "Bearer".to_owned(),
    })
}

pub(super) async fn reconcile(pass: &Pass, key: &Key) -> Result<Next> {
    let Some(mut pool) = pass.find::<NodePool>(&key.name).await? else { return Ok(None) };
    let cluster = pass.get::<ControlPlane>(&NodePool::parse_name(&key.name)?.1).await?;
    let mut others = pass.all::<NodePool>(pools_of(&cluster)).await?;
    others.retain(|other| other.public.name != key.name);
    let server = ApiServer::open(&pass.state, &cluster).await?;
    let seen = async {
        // First, so that the pool is never gone while a token is left.
        if pool.public.state() == State::Stopping {
            kubelets::remove_tokens(&server, &pool).await?;
        }
        let taken = others.iter().flat_map(|other| other.private.members.keys().cloned()).collect();
        Ok(Nodes {
            nodes: kubelets::nodes(&server).await?,
            requests: kubelets::signing_requests(&server).await?,
            taken,
        })
    };
    let seen: Result<Nodes> = seen.await;

    let (now, members) = (pass.now(), pool.private.members.clone());
    let plan = pool.plan(seen.as_ref().map_err(|error| error.message.as_str()), now);
    let mut writes = Vec::new();
    if pool.private.members != members {
        // Two pools must not take one name at once.
        writes.extend(others.iter().map(Stored::expect_unchanged));
    }
    if let Some(name) = pool.private.operation.take_if(|_| plan.finished) {
        let mut operation = pass.get::<Operation>(&name).await?;
        finish(&mut operation, Ok(if plan.gone { operations::empty() } else { pack(&pool.public) }), now);
        writes.push(operation.save()?);
    }
    if plan.gone {
        writes.push(pool.delete());
        return pass.commit(writes).await.map(|()| None);
    }
    pass.save(&mut pool, writes).await?;

    for (request, verdict) in &plan.verdicts {
        kubelets::answer(&server, request, verdict).await?;
    }
    for (name, node) in &plan.mark {
        kubelets::mark_node(&server, name, node).await?;
    }
    for name in &plan.remove {
        kubelets::remove_node(&server, name).await?;
    }
    Ok(plan.next)
}
