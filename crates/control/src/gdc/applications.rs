//! Spark applications. `runs` drives them; what is here is their methods, and their deletion.

use hearth_aip::Result;
use hearth_aip::message::pack;
use hearth_api::gdc::{
    CreateSparkApplicationRequest, DeleteSparkApplicationRequest, GetGdcResourceRequest, ListGdcResourcesRequest,
    ListSparkApplicationsResponse, SparkApplication, UpdateSparkApplicationRequest,
};
use hearth_api::longrunning;
use hearth_engines::ToWorkload;
use hearth_model::gdc::application::{self, Private, State};
use hearth_model::gdc::{APPLICATIONS, Application, Environment, Instance, InstanceName};
use hearth_model::run::Run;
use hearth_store::{Key, Query, Write};

use super::instances;
use super::monitoring::with_endpoint;
use super::requests::{self, Change, check_etag, existing, filter_fields};
use crate::auth::new_credential;
use crate::listing::Listing;
use crate::operations::Begun;
use crate::output::bucket_and_name;
use crate::reconcile::Next;
use crate::records::{self, Record, Tags, tag};
use crate::{Control, new_uuid, operations, runs};

/// The tag that says whether the application is to be deleted once it has ended.
const DELETING: &str = "deleting";

impl Record for Application {
    const KIND: &str = runs::APPLICATION;
    const TITLE: &str = "Spark application";
    records::parts!(SparkApplication, Private);

    fn name(&self) -> String {
        self.public.name.clone()
    }

    fn tags(&self) -> Tags {
        let SparkApplication { name, uid, display_name, create_time, update_time, labels, .. } = &self.public;
        let others = [
            (tag::STATE, self.public.state().as_str_name()),
            ("namespace", &self.private.namespace),
            ("application_environment", self.public.application_environment.rsplit('/').next().unwrap_or_default()),
            (DELETING, &self.private.deleting.to_string()),
        ];
        let mut tags = records::tags(labels, !self.has_ended() || self.private.deleting, &others);
        tags.extend(requests::filtered_by(name, uid, display_name, [*create_time, *update_time]));
        tags.extend(runs::tags(self));
        tags
    }
}

impl runs::Reported for Application {
    /// No operation follows an application's state.
    async fn report(&self, _: &Control) -> Result<Vec<Write>> {
        Ok(Vec::new())
    }
}

/// Narrows a query to the applications whose deletion has not begun.
pub(super) fn kept(query: Query) -> Query {
    query.tagged(DELETING, "false")
}

fn parse(name: &str) -> Result<(InstanceName, String)> {
    let (parent, id) = InstanceName::parse_child(name, APPLICATIONS)?;
    parent.child(APPLICATIONS, id).map(|name| (parent, name))
}

/// The operation is done when the application exists: clients follow the application's own state from there.
async fn begin_create(
    control: &Control,
    parent: &InstanceName,
    change: &Change<'_>,
    requested: &SparkApplication,
) -> Result<Begun> {
    let instance = instances::named(control, parent).await?;
    instance.require_active()?;
    let environment = match requested.application_environment.as_str() {
        "" => Environment::default(),
        reference => control.get(&parent.environment(reference)?).await?.record,
    };
    let now = control.clock.now();
    let (mut application, warnings) =
        application::accept(change.target, requested, (&instance, &environment), &new_uuid(), now)?;
    let workload = application.workload()?;
    let placement = application.private.driver.placement.as_ref();
    control.require_place(&parent.location, placement)?;
    control.require_queue_room::<Application>(&parent.to_string()).await?;
    control.check_bucket(&parent.location, bucket_and_name(application.output_uri()).0).await?;
    control.check_workload(&workload, placement)?;
    control.require_absent::<Application>(change.target).await?;
    if let Some(placement) = placement {
        control.require_namespace(placement).await?;
    }
    application.private.driver.credential = new_credential(Application::KIND);
    // Children do not write to their instance, so they never conflict with each other, only with its deletion.
    let writes = vec![instance.expect_unchanged(), application.create()?];
    change.done::<Application>(pack(&with_endpoint(control, application.public)), &warnings, writes, now)
}

pub(super) async fn create(control: Control, request: CreateSparkApplicationRequest) -> Result<longrunning::Operation> {
    let parent = InstanceName::parse(&request.parent)?;
    let (location, target) = (&parent.location, &parent.child(APPLICATIONS, &request.spark_application_id)?);
    let change =
        Change { location, target, verb: "create", api_version: &request.api_version, request_id: &request.request_id };
    let requested = request.spark_application.unwrap_or_default();
    change.once::<Application>(&control, begin_create(&control, &parent, &change, &requested)).await
}

pub(super) async fn get(control: Control, request: GetGdcResourceRequest) -> Result<SparkApplication> {
    Ok(with_endpoint(&control, control.get::<Application>(&parse(&request.name)?.1).await?.record.public))
}

pub(super) async fn list(control: Control, request: ListGdcResourcesRequest) -> Result<ListSparkApplicationsResponse> {
    let parent = instances::named(&control, &InstanceName::parse(&request.parent)?).await?.name();
    let fields = filter_fields!("state", "namespace", "applicationEnvironment", "application_environment");
    let listing = Listing {
        is_state: |state| State::from_str_name(state).is_some(),
        ..requests::listing(&parent, &request, fields)?
    };
    let (page, next_page_token) = listing.page::<Application>(&control).await?;
    let spark_applications = page.into_iter().map(|application| with_endpoint(&control, application)).collect();
    Ok(ListSparkApplicationsResponse { spark_applications, next_page_token, unreachable: Vec::new() })
}

pub(super) async fn update(control: Control, request: UpdateSparkApplicationRequest) -> Result<longrunning::Operation> {
    let patch = request.spark_application.unwrap_or_default();
    let (parent, name) = parse(&patch.name)?;
    let (location, target) = (&parent.location, &name);
    let change =
        Change { location, target, verb: "update", api_version: &request.api_version, request_id: &request.request_id };
    let begin = async {
        let Some(mut application) = existing::<Application>(&control, target, request.allow_missing).await? else {
            return begin_create(&control, &parent, &change, &patch).await;
        };
        let now = control.clock.now();
        application.patch(&patch, request.update_mask.as_ref(), now)?;
        let writes = vec![application.save()?];
        change.done::<Application>(pack(&with_endpoint(&control, application.record.public)), &[], writes, now)
    };
    change.once::<Application>(&control, begin).await
}

pub(super) async fn delete(control: Control, request: DeleteSparkApplicationRequest) -> Result<longrunning::Operation> {
    let (parent, name) = parse(&request.name)?;
    let (location, target) = (&parent.location, &name);
    let change =
        Change { location, target, verb: "delete", api_version: &request.api_version, request_id: &request.request_id };
    let begin = async {
        let now = control.clock.now();
        let Some(mut application) = existing::<Application>(&control, target, request.allow_missing).await? else {
            return change.done::<Application>(operations::empty(), &[], Vec::new(), now);
        };
        check_etag(&request.etag, &application.public.uid)?;
        if let Some(operation) = &application.private.deletion {
            return requests::same_deletion(&control, operation).await;
        }
        if application.has_ended() && !application.private.deleting {
            return change.done::<Application>(operations::empty(), &[], vec![application.delete()], now);
        }
        let operation = change.operation::<Application>(&[], now);
        application.record.delete(Some(operation.public.name.clone()), now);
        Ok((operation.public.clone(), vec![application.save()?, operation.create()?]))
    };
    change.once::<Application>(&control, begin).await
}

pub(super) async fn reconcile(control: &Control, key: &Key) -> Result<Next> {
    let next = runs::reconcile::<Application>(control, key).await?;
    match control.find::<Application>(&key.name).await? {
        Some(application) if application.private.deleting && application.has_ended() => {
            let mut writes = vec![application.delete()];
            if let Some(operation) = &application.private.deletion {
                writes.push(requests::finish_deletion(control, operation).await?);
            }
            control.commit(writes).await?;
        }
        Some(_) => return Ok(next),
        None => {}
    }
    // The instance may be waiting for its last child to go.
    control.wake_anywhere(Instance::key_of(&parse(&key.name)?.0.to_string())).await.map(|()| None)
}
