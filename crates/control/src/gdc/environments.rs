//! Application environments. Their methods answer at once, with no operation.

use hearth_aip::message::{pack, unpack};
use hearth_aip::{Error, Result};
use hearth_api::Message;
use hearth_api::gdc::{
    ApplicationEnvironment, CreateApplicationEnvironmentRequest, DeleteApplicationEnvironmentRequest,
    GetGdcResourceRequest, ListApplicationEnvironmentsResponse, ListGdcResourcesRequest,
    UpdateApplicationEnvironmentRequest,
};
use hearth_api::longrunning::operation::Result as Outcome;
use hearth_model::gdc::{ENVIRONMENTS, Environment, Instance, InstanceName, environment};
use hearth_store::Write;

use super::instances;
use super::requests::{self, Change, check_etag, existing, filter_fields};
use crate::records::{self, Record, Tags};
use crate::{Control, new_uuid};

impl Record for Environment {
    const KIND: &str = "gdc-environment";
    const TITLE: &str = "Application environment";
    records::parts!(ApplicationEnvironment);

    fn name(&self) -> String {
        self.0.name.clone()
    }

    fn tags(&self) -> Tags {
        let ApplicationEnvironment { name, uid, display_name, create_time, update_time, labels, .. } = &self.0;
        let mut tags = records::tags(labels, false, &[("namespace", self.namespace())]);
        tags.extend(requests::filtered_by(name, uid, display_name, [*create_time, *update_time]));
        tags
    }
}

fn parse(name: &str) -> Result<(InstanceName, String)> {
    let (parent, id) = InstanceName::parse_child(name, ENVIRONMENTS)?;
    parent.child(ENVIRONMENTS, id).map(|name| (parent, name))
}

/// Commits what `begin` gives. The answer to a request with an id is kept in an operation, for a repeat to find.
async fn answer<M: Message>(
    control: &Control,
    (parent, target): (&InstanceName, &str),
    (verb, request_id): (&'static str, &str),
    begin: impl Future<Output = Result<(M, Vec<Write>)>>,
) -> Result<M> {
    if request_id.is_empty() {
        let (response, writes) = begin.await?;
        return control.commit(writes).await.map(|()| response);
    }
    let change = Change { location: &parent.location, target, verb, api_version: "", request_id };
    let kept = async {
        let (response, writes) = begin.await?;
        change.done::<Environment>(pack(&response), &[], writes, control.clock.now())
    };
    let response = match change.once::<Environment>(control, kept).await?.result {
        Some(Outcome::Response(response)) => unpack(Some(&response)),
        _ => None,
    };
    response.ok_or_else(|| Error::internal("the request's answer was not kept"))
}

async fn check(control: &Control, instance: &Instance, environment: &Environment) -> Result<()> {
    hearth_engines::check_job_properties(&environment.properties())?;
    match instance.placement(environment.namespace()) {
        Some(placement) => control.require_namespace(&placement).await,
        None => Ok(()),
    }
}

async fn begin_create(
    control: &Control,
    (parent, name): (&InstanceName, &str),
    requested: &ApplicationEnvironment,
) -> Result<(ApplicationEnvironment, Vec<Write>)> {
    let environment = environment::accept(name.to_owned(), requested, &new_uuid(), control.clock.now())?;
    let instance = instances::named(control, parent).await?;
    instance.require_active()?;
    control.require_absent::<Environment>(name).await?;
    check(control, &instance, &environment).await?;
    let writes = vec![instance.expect_unchanged(), environment.create()?];
    Ok((environment.0, writes))
}

pub(super) async fn create(
    control: Control,
    request: CreateApplicationEnvironmentRequest,
) -> Result<ApplicationEnvironment> {
    let parent = InstanceName::parse(&request.parent)?;
    let id = Some(request.application_environment_id).filter(|id| !id.is_empty()).unwrap_or_else(new_uuid);
    let name = parent.child(ENVIRONMENTS, &id)?;
    let requested = request.application_environment.unwrap_or_default();
    let begin = begin_create(&control, (&parent, &name), &requested);
    answer(&control, (&parent, &name), ("create", &request.request_id), begin).await
}

pub(super) async fn get(control: Control, request: GetGdcResourceRequest) -> Result<ApplicationEnvironment> {
    Ok(control.get::<Environment>(&parse(&request.name)?.1).await?.record.0)
}

pub(super) async fn list(
    control: Control,
    request: ListGdcResourcesRequest,
) -> Result<ListApplicationEnvironmentsResponse> {
    let parent = instances::named(&control, &InstanceName::parse(&request.parent)?).await?.name();
    let listing = requests::listing(&parent, &request, filter_fields!("namespace"))?;
    let (application_environments, next_page_token) = listing.page::<Environment>(&control).await?;
    Ok(ListApplicationEnvironmentsResponse { application_environments, next_page_token, unreachable: Vec::new() })
}

pub(super) async fn update(
    control: Control,
    request: UpdateApplicationEnvironmentRequest,
) -> Result<ApplicationEnvironment> {
    let patch = request.application_environment.unwrap_or_default();
    let (parent, name) = parse(&patch.name)?;
    let begin = async {
        let Some(mut environment) = existing::<Environment>(&control, &name, request.allow_missing).await? else {
            return begin_create(&control, (&parent, &name), &patch).await;
        };
        environment.record = environment.patched(&patch, request.update_mask.as_ref(), control.clock.now())?;
        check(&control, &instances::named(&control, &parent).await?.record, &environment).await?;
        Ok((environment.0.clone(), vec![environment.save()?]))
    };
    answer(&control, (&parent, &name), ("update", &request.request_id), begin).await
}

pub(super) async fn delete(control: Control, request: DeleteApplicationEnvironmentRequest) -> Result<()> {
    let (parent, name) = parse(&request.name)?;
    let begin = async {
        let environment = existing::<Environment>(&control, &name, request.allow_missing).await?;
        environment.iter().try_for_each(|environment| check_etag(&request.etag, &environment.0.uid))?;
        Ok(((), environment.iter().map(|environment| environment.delete()).collect()))
    };
    answer(&control, (&parent, &name), ("delete", &request.request_id), begin).await
}
