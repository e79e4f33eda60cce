//! Service instances.

use std::time::Duration;

use hearth_aip::fields::Class::Honoured;
use hearth_aip::fields::Row;
use hearth_aip::location::Location;
use hearth_aip::message::pack;
use hearth_aip::{Code, Error, Result};
use hearth_api::gdc::{
    CreateServiceInstanceRequest, DeleteServiceInstanceRequest, GetGdcResourceRequest, ListGdcResourcesRequest,
    ListServiceInstancesResponse, ServiceInstance,
};
use hearth_api::longrunning;
use hearth_api::methods;
use hearth_execution::{Execution, Pass, Request};
use hearth_kernel::{Context, Listing, Next, Passes, Profile, Registry, Resource, Storable, Stored, operations};
use hearth_model::gdc::instance::{self, State};
use hearth_model::gdc::{Application, DELETING, Environment, Instance, InstanceName};
use hearth_record::Record;
use hearth_record::with_regions;
use hearth_store::{Key, Query, Write};

use crate::requests::{self, Change, check_etag, existing, filter_fields};

const CHILDREN: [&str; 2] = [Environment::KIND, Application::KIND];
/// How often an instance looks for its target.
const LOOK_EVERY: Duration = Duration::from_secs(10);

pub(crate) struct Instances;

#[async_trait::async_trait]
impl Resource<Execution> for Instances {
    type Record = Instance;

    const PROFILE: Profile = Profile { passes: Passes::WhileActive, is_polled: true, ..Profile::DEFINITION };

    const FIELDS: &[Row] = &[
        ("DeleteServiceInstanceRequest", "name requestId etag allowMissing", Honoured),
        ("CreateServiceInstanceRequest", "parent serviceInstanceId serviceInstance requestId", Honoured),
        ("DeleteServiceInstanceRequest", "force", Honoured),
    ];

    fn register(registry: &mut Registry<Execution>) {
        registry.method(methods::CreateServiceInstance, create);
        registry.method(methods::GetServiceInstance, get);
        registry.method(methods::ListServiceInstances, list);
        registry.method(methods::DeleteServiceInstance, delete);
    }

    async fn reconcile(pass: &Pass) -> Result<Next> {
        reconcile(pass, pass.key()).await
    }

    async fn cancel_operation(_: &Context, _: &str) -> Result<()> {
        Err(requests::uncancellable())
    }
}

async fn create(ctx: Request, request: CreateServiceInstanceRequest) -> Result<longrunning::Operation> {
    let name = InstanceName::new(Location::parse(&request.parent)?, &request.service_instance_id)?;
    let (location, target) = (&name.location, &name.to_string());
    let change =
        Change { location, target, verb: "create", api_version: &request.api_version, request_id: &request.request_id };
    let begin = async {
        let now = ctx.now();
        let (mut instance, warnings) =
            instance::accept(&name, &request.service_instance.unwrap_or_default(), &ctx.new_uuid(), now)?;
        ctx.require_absent::<Instance>(target).await?;
        instance.observe(ctx.state.targets.find(&ctx, location, instance.cluster()).await?, now);
        change.done::<Instance>(pack(&instance.public), &warnings, vec![instance.create()?], &ctx)
    };
    change.once::<Instance>(&ctx, begin).await
}

pub(crate) async fn named(ctx: &Context, name: &InstanceName) -> Result<Stored<Instance>> {
    ctx.get(&name.to_string()).await
}

async fn get(ctx: Request, request: GetGdcResourceRequest) -> Result<ServiceInstance> {
    Ok(named(&ctx, &InstanceName::parse(&request.name)?).await?.record.public)
}

async fn list(ctx: Request, request: ListGdcResourcesRequest) -> Result<ListServiceInstancesResponse> {
    let parent = Location::parse(&request.parent)?.to_string();
    let listing = Listing {
        is_state: |state| State::from_str_name(state).is_some(),
        ..requests::listing(&parent, &request, filter_fields!("state"))?
    };
    let (service_instances, next_page_token) = listing.page::<Instance>(&ctx).await?;
    Ok(ListServiceInstancesResponse { service_instances, next_page_token, unreachable: Vec::new() })
}

async fn delete(ctx: Request, request: DeleteServiceInstanceRequest) -> Result<longrunning::Operation> {
    let name = InstanceName::parse(&request.name)?;
    let (location, target) = (&name.location, &name.to_string());
    let change =
        Change { location, target, verb: "delete", api_version: &request.api_version, request_id: &request.request_id };
    let begin = async {
        let now = ctx.now();
        let Some(mut instance) = existing::<Instance>(&ctx, target, request.allow_missing).await? else {
            return change.done::<Instance>(operations::empty(), &[], Vec::new(), &ctx);
        };
        check_etag(&request.etag, &instance.public.uid)?;
        if let Some(operation) = &instance.private.deletion {
            return requests::same_deletion(&ctx, operation).await;
        }
        match first_child(&ctx, target).await? {
            None => change.done::<Instance>(operations::empty(), &[], removal(&instance), &ctx),
            Some(_) if request.force => {
                let operation = change.operation::<Instance>(&[], &ctx);
                instance.record.delete(&operation.public.name, now);
                Ok((operation.public.clone(), vec![instance.save()?, operation.create()?]))
            }
            Some(child) => Err(Error::precondition(format!(
                "Service instance {target} still has {child}. Delete its children first, or set force."
            ))),
        }
    };
    change.once::<Instance>(&ctx, begin).await
}

fn children(kind: &str, instance: &str) -> Query {
    Query::of(kind).under(with_regions(instance))
}

async fn first_child(ctx: &Context, instance: &str) -> Result<Option<String>> {
    for kind in CHILDREN {
        if let Some(child) = ctx.documents(Query { limit: Some(1), ..children(kind, instance) }).await?.pop() {
            return Ok(Some(child.name));
        }
    }
    Ok(None)
}

/// These writes conflict with a child that is created at the same moment.
fn removal(instance: &Stored<Instance>) -> Vec<Write> {
    let childless = CHILDREN.map(|kind| Write::ExpectNoChildren(Key::new(kind, with_regions(&instance.name()))));
    childless.into_iter().chain([instance.delete()]).collect()
}

async fn reconcile(pass: &Pass, key: &Key) -> Result<Next> {
    let Some(mut instance) = pass.find::<Instance>(&key.name).await? else { return Ok(None) };
    if let Some(operation) = &instance.private.deletion {
        return clear_out(pass, &instance, operation).await.map(|()| None);
    }
    if instance.private.target.is_none() {
        return Ok(None);
    }
    let found = match pass.state.targets.find(pass, &InstanceName::parse(&key.name)?.location, instance.cluster()).await
    {
        Err(error) if error.code == Code::Unavailable => return Err(error),
        found => found.ok().flatten(),
    };
    instance.observe(found, pass.now());
    pass.save(&mut instance, Vec::new()).await?;
    Ok(Some(pass.now() + LOOK_EVERY))
}

/// Each application has a commit of its own, so that one that is changing does not hold up the rest. An application
/// wakes its instance when it has gone.
async fn clear_out(pass: &Pass, instance: &Stored<Instance>, operation: &str) -> Result<()> {
    let name = instance.name();
    let kept = children(Application::KIND, &name).tagged(DELETING, "false");
    for mut application in pass.all::<Application>(kept).await? {
        application.record.delete(None, pass.now());
        pass.save(&mut application, Vec::new()).await?;
    }
    if !pass.documents(Query { limit: Some(1), ..children(Application::KIND, &name) }).await?.is_empty() {
        return Ok(());
    }
    let environments = pass.all::<Environment>(children(Environment::KIND, &name)).await?;
    if !environments.is_empty() {
        pass.commit(environments.iter().map(Stored::delete).collect()).await?;
    }
    let mut writes = removal(instance);
    writes.push(requests::finish_deletion(pass, operation).await?);
    pass.commit(writes).await
}
