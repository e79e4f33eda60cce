//! Autoscaling policies. Each cluster's own pass applies its policy.

use hearth_aip::fields::Class::Honoured;
use hearth_aip::fields::Row;
use hearth_aip::location::Location;
use hearth_aip::{Error, Result};
use hearth_api::dataproc::{
    AutoscalingPolicy, CreateAutoscalingPolicyRequest, DeleteAutoscalingPolicyRequest, GetAutoscalingPolicyRequest,
    ListAutoscalingPoliciesRequest, ListAutoscalingPoliciesResponse, UpdateAutoscalingPolicyRequest,
};
use hearth_api::methods;
use hearth_execution::{Execution, Request};
use hearth_kernel::{Context, Listing, Overview, Profile, Registry, Resource, Storable, Stored};
use hearth_model::autoscaling::{self, COLLECTION};
use hearth_model::cluster::Cluster;
use hearth_model::tags::POLICY;
use hearth_record::Record;
use hearth_store::{Query, Write};

#[derive(Clone, PartialEq)]
pub(crate) struct Policy(pub AutoscalingPolicy);

impl Record for Policy {
    const KIND: &str = "autoscaling-policy";
    const TITLE: &str = "Autoscaling Policy";
    hearth_record::parts!(AutoscalingPolicy);

    fn name(&self) -> String {
        self.0.name.clone()
    }
}

pub(crate) struct Policies;

impl Resource<Execution> for Policies {
    type Record = Policy;

    const PROFILE: Profile =
        Profile { iam_collection: Some(COLLECTION), overview: Overview::Nothing, ..Profile::DEFINITION };

    const FIELDS: &[Row] = &[
        ("ListAutoscalingPoliciesRequest", "parent pageSize pageToken", Honoured),
        ("CreateAutoscalingPolicyRequest", "parent policy", Honoured),
        ("UpdateAutoscalingPolicyRequest", "policy", Honoured),
        ("GetAutoscalingPolicyRequest DeleteAutoscalingPolicyRequest", "name", Honoured),
    ];

    fn register(registry: &mut Registry<Execution>) {
        registry.method(methods::CreateAutoscalingPolicy, create);
        registry.method(methods::GetAutoscalingPolicy, get);
        registry.method(methods::ListAutoscalingPolicies, list);
        registry.method(methods::UpdateAutoscalingPolicy, update);
        registry.method(methods::DeleteAutoscalingPolicy, delete);
    }
}

/// To commit with a cluster that takes up a policy. Writing the policy again makes a deletion that raced it fail.
pub(crate) async fn claim(ctx: &Context, cluster: &Cluster) -> Result<Option<Write>> {
    let Some(name) = cluster.policy()? else { return Ok(None) };
    ctx.get::<Policy>(&name).await?.save().map(Some)
}

async fn named(ctx: &Context, name: &str) -> Result<(Location, Stored<Policy>)> {
    let (location, id) = Location::parse_member(name, COLLECTION)?;
    let policy = ctx.get(&location.member(COLLECTION, id)).await?;
    Ok((location, policy))
}

fn users(policy: &Policy) -> Query {
    Query::of(Cluster::KIND).tagged(POLICY, policy.name())
}

async fn create(ctx: Request, request: CreateAutoscalingPolicyRequest) -> Result<AutoscalingPolicy> {
    let policy = Policy(autoscaling::accept(&Location::parse(&request.parent)?, &request.policy.unwrap_or_default())?);
    ctx.require_absent::<Policy>(&policy.name()).await?;
    ctx.commit(vec![policy.create()?]).await.map(|()| policy.0)
}

async fn get(ctx: Request, request: GetAutoscalingPolicyRequest) -> Result<AutoscalingPolicy> {
    Ok(named(&ctx, &request.name).await?.1.record.0)
}

async fn list(ctx: Request, request: ListAutoscalingPoliciesRequest) -> Result<ListAutoscalingPoliciesResponse> {
    let location = Location::parse(&request.parent)?;
    let (policies, next_page_token) =
        Listing::of(&location, request.page_size, &request.page_token).page::<Policy>(&ctx).await?;
    Ok(ListAutoscalingPoliciesResponse { policies, next_page_token })
}

async fn update(ctx: Request, request: UpdateAutoscalingPolicyRequest) -> Result<AutoscalingPolicy> {
    let requested = request.policy.unwrap_or_default();
    let (location, mut policy) = named(&ctx, &requested.name).await?;
    if !requested.id.is_empty() && requested.id != policy.0.id {
        return Err(Error::invalid(format!(
            "policy.id '{}' does not match policy.name, which has '{}'",
            requested.id, policy.0.id
        )));
    }
    policy.0 = autoscaling::accept(&location, &AutoscalingPolicy { id: policy.0.id.clone(), ..requested })?;
    ctx.save(&mut policy, Vec::new()).await?;
    for cluster in ctx.documents(users(&policy)).await? {
        ctx.wake_anywhere(cluster.key()).await?;
    }
    Ok(policy.record.0)
}

async fn delete(ctx: Request, request: DeleteAutoscalingPolicyRequest) -> Result<()> {
    let (_, policy) = named(&ctx, &request.name).await?;
    if let Some(user) = ctx.documents(users(&policy)).await?.first() {
        return Err(Error::precondition(format!("Autoscaling policy '{}' is in use by {}", policy.0.id, user.name)));
    }
    ctx.commit(vec![policy.delete()]).await
}
