//! Service instances.

use std::time::Duration;

use hearth_aip::message::pack;
use hearth_aip::{Code, Error, Result};
use hearth_api::gdc::{
    CreateServiceInstanceRequest, DeleteServiceInstanceRequest, GetGdcResourceRequest, ListGdcResourcesRequest,
    ListServiceInstancesResponse, ServiceInstance,
};
use hearth_api::longrunning;
use hearth_model::gdc::instance::{self, Private, State};
use hearth_model::gdc::{Application, Environment, Instance, InstanceName};
use hearth_model::location::Location;
use hearth_store::{Key, Query, Write};

use super::applications;
use super::requests::{self, Change, check_etag, existing, filter_fields};
use crate::listing::Listing;
use crate::reconcile::Next;
use crate::records::{self, Record, Stored, Tags, tag, with_regions};
use crate::{Control, new_uuid, operations};

const CHILDREN: [&str; 2] = [Environment::KIND, Application::KIND];
/// How often an instance looks for its target.
const LOOK_EVERY: Duration = Duration::from_secs(10);

impl Record for Instance {
    const KIND: &str = "gdc-instance";
    const TITLE: &str = "Service instance";
    records::parts!(ServiceInstance, Private);

    fn name(&self) -> String {
        self.public.name.clone()
    }

    fn tags(&self) -> Tags {
        let ServiceInstance { name, uid, display_name, create_time, update_time, labels, .. } = &self.public;
        let needs_passes = self.private.target.is_some() || self.private.deletion.is_some();
        let mut tags = records::tags(labels, needs_passes, &[(tag::STATE, self.public.state().as_str_name())]);
        tags.extend(requests::filtered_by(name, uid, display_name, [*create_time, *update_time]));
        tags
    }
}

pub(super) async fn create(control: Control, request: CreateServiceInstanceRequest) -> Result<longrunning::Operation> {
    let name = InstanceName::new(Location::parse(&request.parent)?, &request.service_instance_id)?;
    let (location, target) = (&name.location, &name.to_string());
    let change =
        Change { location, target, verb: "create", api_version: &request.api_version, request_id: &request.request_id };
    let begin = async {
        let now = control.clock.now();
        let (mut instance, warnings) =
            instance::accept(&name, &request.service_instance.unwrap_or_default(), &new_uuid(), now)?;
        control.require_absent::<Instance>(target).await?;
        instance.observe(control.find_target(location, instance.cluster()).await?, now);
        change.done::<Instance>(pack(&instance.public), &warnings, vec![instance.create()?], now)
    };
    change.once::<Instance>(&control, begin).await
}

pub(super) async fn named(control: &Control, name: &InstanceName) -> Result<Stored<Instance>> {
    control.get(&name.to_string()).await
}

pub(super) async fn get(control: Control, request: GetGdcResourceRequest) -> Result<ServiceInstance> {
    Ok(named(&control, &InstanceName::parse(&request.name)?).await?.record.public)
}

pub(super) async fn list(control: Control, request: ListGdcResourcesRequest) -> Result<ListServiceInstancesResponse> {
    let parent = Location::parse(&request.parent)?.to_string();
    let listing = Listing {
        is_state: |state| State::from_str_name(state).is_some(),
        ..requests::listing(&parent, &request, filter_fields!("state"))?
    };
    let (service_instances, next_page_token) = listing.page::<Instance>(&control).await?;
    Ok(ListServiceInstancesResponse { service_instances, next_page_token, unreachable: Vec::new() })
}

pub(super) async fn delete(control: Control, request: DeleteServiceInstanceRequest) -> Result<longrunning::Operation> {
    let name = InstanceName::parse(&request.name)?;
    let (location, target) = (&name.location, &name.to_string());
    let change =
        Change { location, target, verb: "delete", api_version: &request.api_version, request_id: &request.request_id };
    let begin = async {
        let now = control.clock.now();
        let Some(mut instance) = existing::<Instance>(&control, target, request.allow_missing).await? else {
            return change.done::<Instance>(operations::empty(), &[], Vec::new(), now);
        };
        check_etag(&request.etag, &instance.public.uid)?;
        if let Some(operation) = &instance.private.deletion {
            return requests::same_deletion(&control, operation).await;
        }
        match first_child(&control, target).await? {
            None => change.done::<Instance>(operations::empty(), &[], removal(&instance), now),
            Some(_) if request.force => {
                let operation = change.operation::<Instance>(&[], now);
                instance.record.delete(&operation.public.name, now);
                Ok((operation.public.clone(), vec![instance.save()?, operation.create()?]))
            }
            Some(child) => Err(Error::precondition(format!(
                "Service instance {target} still has {child}. Delete its children first, or set force."
            ))),
        }
    };
    change.once::<Instance>(&control, begin).await
}

fn children(kind: &str, instance: &str) -> Query {
    Query::of(kind).under(with_regions(instance))
}

async fn first_child(control: &Control, instance: &str) -> Result<Option<String>> {
    for kind in CHILDREN {
        if let Some(child) = control.documents(Query { limit: Some(1), ..children(kind, instance) }).await?.pop() {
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

pub(super) async fn reconcile(control: &Control, key: &Key) -> Result<Next> {
    let Some(mut instance) = control.find::<Instance>(&key.name).await? else { return Ok(None) };
    if let Some(operation) = &instance.private.deletion {
        return clear_out(control, &instance, operation).await.map(|()| None);
    }
    if instance.private.target.is_none() {
        return Ok(None);
    }
    let found = match control.find_target(&InstanceName::parse(&key.name)?.location, instance.cluster()).await {
        Err(error) if error.code == Code::Unavailable => return Err(error),
        found => found.ok().flatten(),
    };
    instance.observe(found, control.clock.now());
    control.save(&mut instance, Vec::new()).await?;
    Ok(Some(control.clock.now() + LOOK_EVERY))
}

/// Each application has a commit of its own, so that one that is changing does not hold up the rest. An application
/// wakes its instance when it has gone.
async fn clear_out(control: &Control, instance: &Stored<Instance>, operation: &str) -> Result<()> {
    let name = instance.name();
    for mut application in control.all::<Application>(applications::kept(children(Application::KIND, &name))).await? {
        application.record.delete(None, control.clock.now());
        control.save(&mut application, Vec::new()).await?;
    }
    if !control.documents(Query { limit: Some(1), ..children(Application::KIND, &name) }).await?.is_empty() {
        return Ok(());
    }
    let environments = control.all::<Environment>(children(Environment::KIND, &name)).await?;
    if !environments.is_empty() {
        control.commit(environments.iter().map(Stored::delete).collect()).await?;
    }
    let mut writes = removal(instance);
    writes.push(requests::finish_deletion(control, operation).await?);
    control.commit(writes).await
}
