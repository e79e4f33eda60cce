//! A whole service in one file, with one resource. It borrows the messages and routes of autoscaling policies.

use futures::{StreamExt, TryStreamExt};
use hearth_aip::{Error, Result};
use hearth_api::dataproc::{AutoscalingPolicy, CreateAutoscalingPolicyRequest, GetAutoscalingPolicyRequest};
use hearth_api::methods::{CreateAutoscalingPolicy, GetAutoscalingPolicy, Method};
use hearth_gateway::{HostNames, Messages, Role};
use hearth_record::{Record, Tags, digest, tag};

use crate::{Context, Next, PassContext, Profile, Registry, RequestContext, Resource, Service, Storable, Stored};

/// A task with this id cannot be read, and its passes fail.
pub const BROKEN: &str = "broken";

#[derive(Clone, PartialEq)]
pub struct Task(AutoscalingPolicy);

impl Record for Task {
    const KIND: &str = "task";
    const TITLE: &str = "Task";

    hearth_record::parts!(AutoscalingPolicy);

    fn name(&self) -> String {
        self.0.name.clone()
    }

    fn tags(&self) -> Tags {
        let credential = digest(&format!("hearth-task-{}", self.0.id));
        hearth_record::tags(&self.0.labels, !self.0.labels.contains_key("end"), &[(tag::CREDENTIAL, &credential)])
    }
}

/// With the role that it gives to workloads.
pub struct Example(pub Option<Role>);

impl Service<()> for Example {
    fn hosts(&self) -> HostNames {
        HostNames { service: "example", labels: &["example"], is_exclusive: false }
    }

    fn workload_role(&self) -> Option<Role> {
        self.0
    }

    fn register(&self, registry: &mut Registry) {
        registry.resource::<Task>();
    }
}

pub struct GetEach;

impl Method for GetEach {
    const PATH: &str = "/example.Tasks/GetEach";
    type Request = GetAutoscalingPolicyRequest;
    type Response = AutoscalingPolicy;
}

#[async_trait::async_trait]
impl Resource for Task {
    type Record = Self;

    const PROFILE: Profile = Profile { iam_collection: Some("autoscalingPolicies"), ..Profile::WORK };

    fn register(registry: &mut Registry) {
        registry.method(CreateAutoscalingPolicy, create);
        registry.method(GetAutoscalingPolicy, get);
        registry.streaming_method(GetEach, get_each).named_by("name");
    }

    async fn reconcile(pass: &PassContext) -> Result<Next> {
        if pass.key().name.ends_with(BROKEN) {
            return Err(Error::internal("the pass is broken"));
        }
        label(pass, &pass.key().name, "seen").await.map(|()| None)
    }

    async fn wind_down(ctx: &Context, task: Stored<Self>) -> Result<()> {
        label(ctx, &task.name(), "end").await
    }
}

async fn label(ctx: &Context, name: &str, key: &str) -> Result<()> {
    ctx.amend(name, |task: &mut Task| drop(task.0.labels.insert(key.into(), "yes".into()))).await
}

async fn create(ctx: RequestContext, request: CreateAutoscalingPolicyRequest) -> Result<AutoscalingPolicy> {
    let given = request.policy.unwrap_or_default();
    let task =
        Task(AutoscalingPolicy { name: format!("{}/autoscalingPolicies/{}", request.parent, given.id), ..given });
    ctx.commit(vec![task.create()?]).await.map(|()| task.0)
}

async fn get(ctx: RequestContext, request: GetAutoscalingPolicyRequest) -> Result<AutoscalingPolicy> {
    if request.name.ends_with(BROKEN) {
        return Err(Error::internal("the handler is broken"));
    }
    Ok(ctx.get::<Task>(&request.name).await?.record.0)
}

async fn get_each(
    ctx: RequestContext,
    requests: Messages<GetAutoscalingPolicyRequest>,
) -> Result<Messages<AutoscalingPolicy>> {
    Ok(requests.and_then(move |request| get(ctx.clone(), request)).boxed())
}
