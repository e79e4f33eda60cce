//! Spark applications. Their drivers run as any other does; what is here is their methods, and their deletion.

mod monitoring;

use std::time::SystemTime;

use hearth_aip::Result;
use hearth_aip::fields::Class::Honoured;
use hearth_aip::fields::Row;
use hearth_aip::message::pack;
use hearth_api::gdc::{
    CreateSparkApplicationRequest, DeleteSparkApplicationRequest, GetGdcResourceRequest, ListGdcResourcesRequest,
    ListSparkApplicationsResponse, SparkApplication, UpdateSparkApplicationRequest,
};
use hearth_api::longrunning;
use hearth_api::methods;
use hearth_engines::ToWorkload;
use hearth_execution::drivers::output;
use hearth_execution::drivers::serverless::{self, Serverless};
use hearth_execution::{Execution, Pass, Request, Site, bucket_and_name};
use hearth_kernel::operations::Begun;
use hearth_kernel::{
    Affinity, Context, Listing, Loss, Next, Passes, Profile, Registry, Relocation, Resource, Storable, Stored,
    new_credential, operations,
};
use hearth_model::gdc::application::{self, State};
use hearth_model::gdc::{APPLICATIONS, Application, Environment, Instance, InstanceName};
use hearth_model::run::Run;
use hearth_record::Record;
use hearth_store::Key;

use crate::requests::{self, Change, check_etag, existing, filter_fields};
use monitoring::with_endpoint;

use crate::instances;

pub(crate) struct Applications;

#[async_trait::async_trait]
impl Resource<Execution> for Applications {
    type Record = Application;

    const PROFILE: Profile = Profile {
        // One that has ended becomes active again to be deleted.
        passes: Passes::WhileActive,
        ..Profile::WORK
    };

    const FIELDS: &[Row] = &[
        ("DeleteSparkApplicationRequest", "name requestId etag allowMissing", Honoured),
        ("CreateSparkApplicationRequest", "parent sparkApplicationId sparkApplication requestId", Honoured),
        ("UpdateSparkApplicationRequest", "sparkApplication updateMask requestId allowMissing", Honoured),
    ];

    fn register(registry: &mut Registry<Execution>) {
        registry.method(methods::CreateSparkApplication, create);
        registry.method(methods::GetSparkApplication, get);
        registry.method(methods::ListSparkApplications, list);
        registry.method(methods::UpdateSparkApplication, update);
        registry.method(methods::DeleteSparkApplication, delete);
        registry.endpoint(monitoring::MonitoringEndpoint);
    }

    async fn reconcile(pass: &Pass) -> Result<Next> {
        reconcile(pass, pass.key()).await
    }

    async fn show_fault(pass: &Pass, what: Option<&str>) -> Result<()> {
        serverless::show_fault::<Application>(pass, what).await
    }

    async fn affinity(_: &Context, application: &Application) -> Result<Affinity> {
        Ok(Site::of(&application.driver().placement).affinity())
    }

    async fn cancel_operation(_: &Context, _: &str) -> Result<()> {
        Err(requests::uncancellable())
    }

    async fn wind_down(ctx: &Context, mut application: Stored<Application>) -> Result<()> {
        application.cancel("Cancelled by `hearth down`.", ctx.now());
        ctx.save(&mut application, Vec::new()).await
    }

    fn abandon(application: &mut Stored<Application>, loss: &Loss) {
        application.abort(loss.cause.clone());
    }

    fn relocate(_: &Execution, application: &mut Application, relocation: Relocation, _: SystemTime) -> Result<()> {
        serverless::relocate(application, relocation);
        Ok(())
    }

    async fn release(pass: &Pass, application: &Application) -> Result<()> {
        output::delete(pass, application.output_uri()).await
    }
}

impl Serverless for Applications {
    type Run = Application;
}

fn parse(name: &str) -> Result<(InstanceName, String)> {
    let (parent, id) = InstanceName::parse_child(name, APPLICATIONS)?;
    parent.child(APPLICATIONS, id).map(|name| (parent, name))
}

/// The operation is done when the application exists: clients follow the application's own state from there.
async fn begin_create(
    ctx: &Request,
    parent: &InstanceName,
    change: &Change<'_>,
    requested: &SparkApplication,
) -> Result<Begun> {
    let instance = instances::named(ctx, parent).await?;
    instance.require_active()?;
    let environment = match requested.application_environment.as_str() {
        "" => Environment::default(),
        reference => ctx.get(&parent.environment(reference)?).await?.record,
    };
    let now = ctx.now();
    let (mut application, warnings) =
        application::accept(change.target, requested, (&instance, &environment), &ctx.new_uuid(), now)?;
    let (workload, site) = (application.workload()?, Site::of(&application.private.driver.placement));
    site.authorize_choice(ctx, &parent.location)?;
    ctx.require_queue_room::<Application>(&parent.to_string()).await?;
    ctx.state.buckets.check(ctx, &parent.location, bucket_and_name(application.output_uri()).0).await?;
    site.check_workload(&workload)?;
    ctx.require_absent::<Application>(change.target).await?;
    site.check_exists(ctx).await?;
    application.private.driver.credential = new_credential(Application::KIND);
    // Children do not write to their instance, so they never conflict with each other, only with its deletion.
    let writes = vec![instance.expect_unchanged(), application.create()?];
    change.done::<Application>(pack(&with_endpoint(ctx, application.public)), &warnings, writes, ctx)
}

async fn create(ctx: Request, request: CreateSparkApplicationRequest) -> Result<longrunning::Operation> {
    let parent = InstanceName::parse(&request.parent)?;
    let (location, target) = (&parent.location, &parent.child(APPLICATIONS, &request.spark_application_id)?);
    let change =
        Change { location, target, verb: "create", api_version: &request.api_version, request_id: &request.request_id };
    let requested = request.spark_application.unwrap_or_default();
    change.once::<Application>(&ctx, begin_create(&ctx, &parent, &change, &requested)).await
}

async fn get(ctx: Request, request: GetGdcResourceRequest) -> Result<SparkApplication> {
    Ok(with_endpoint(&ctx, ctx.get::<Application>(&parse(&request.name)?.1).await?.record.public))
}

async fn list(ctx: Request, request: ListGdcResourcesRequest) -> Result<ListSparkApplicationsResponse> {
    let parent = instances::named(&ctx, &InstanceName::parse(&request.parent)?).await?.name();
    let fields = filter_fields!("state", "namespace", "applicationEnvironment", "application_environment");
    let listing = Listing {
        is_state: |state| State::from_str_name(state).is_some(),
        ..requests::listing(&parent, &request, fields)?
    };
    let (page, next_page_token) = listing.page::<Application>(&ctx).await?;
    let spark_applications = page.into_iter().map(|application| with_endpoint(&ctx, application)).collect();
    Ok(ListSparkApplicationsResponse { spark_applications, next_page_token, unreachable: Vec::new() })
}

async fn update(ctx: Request, request: UpdateSparkApplicationRequest) -> Result<longrunning::Operation> {
    let patch = request.spark_application.unwrap_or_default();
    let (parent, name) = parse(&patch.name)?;
    let (location, target) = (&parent.location, &name);
    let change =
        Change { location, target, verb: "update", api_version: &request.api_version, request_id: &request.request_id };
    let begin = async {
        let Some(mut application) = existing::<Application>(&ctx, target, request.allow_missing).await? else {
            return begin_create(&ctx, &parent, &change, &patch).await;
        };
        let now = ctx.now();
        application.patch(&patch, request.update_mask.as_ref(), now)?;
        let writes = vec![application.save()?];
        change.done::<Application>(pack(&with_endpoint(&ctx, application.record.public)), &[], writes, &ctx)
    };
    change.once::<Application>(&ctx, begin).await
}

async fn delete(ctx: Request, request: DeleteSparkApplicationRequest) -> Result<longrunning::Operation> {
    let (parent, name) = parse(&request.name)?;
    let (location, target) = (&parent.location, &name);
    let change =
        Change { location, target, verb: "delete", api_version: &request.api_version, request_id: &request.request_id };
    let begin = async {
        let now = ctx.now();
        let Some(mut application) = existing::<Application>(&ctx, target, request.allow_missing).await? else {
            return change.done::<Application>(operations::empty(), &[], Vec::new(), &ctx);
        };
        check_etag(&request.etag, &application.public.uid)?;
        if let Some(operation) = &application.private.deletion {
            return requests::same_deletion(&ctx, operation).await;
        }
        if application.has_ended() && !application.private.deleting {
            return change.done::<Application>(operations::empty(), &[], vec![application.delete()], &ctx);
        }
        let operation = change.operation::<Application>(&[], &ctx);
        application.record.delete(Some(operation.public.name.clone()), now);
        Ok((operation.public.clone(), vec![application.save()?, operation.create()?]))
    };
    change.once::<Application>(&ctx, begin).await
}

async fn reconcile(pass: &Pass, key: &Key) -> Result<Next> {
    let next = serverless::reconcile::<Applications>(pass).await?;
    match pass.find::<Application>(&key.name).await? {
        Some(application) if application.private.deleting && application.has_ended() => {
            let mut writes = vec![application.delete()];
            if let Some(operation) = &application.private.deletion {
                writes.push(requests::finish_deletion(pass, operation).await?);
            }
            pass.commit(writes).await?;
        }
        Some(_) => return Ok(next),
        None => {}
    }
    // The instance may be waiting for its last child to go.
    pass.wake_anywhere(Instance::key_of(&parse(&key.name)?.0.to_string())).await.map(|()| None)
}
