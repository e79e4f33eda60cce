//! Application environments. Their methods answer at once, with no operation.

use hearth_aip::fields::Class::Honoured;
use hearth_aip::fields::Row;
use hearth_aip::message::{pack, unpack};
use hearth_aip::{Error, Result};
use hearth_api::Message;
use hearth_api::gdc::{
    ApplicationEnvironment, CreateApplicationEnvironmentRequest, DeleteApplicationEnvironmentRequest,
    GetGdcResourceRequest, ListApplicationEnvironmentsResponse, ListGdcResourcesRequest,
    UpdateApplicationEnvironmentRequest,
};
use hearth_api::longrunning::operation::Result as Outcome;
use hearth_api::methods;
use hearth_execution::{Execution, Request, Site};
use hearth_kernel::{Overview, Profile, Registry, Resource, Storable};
use hearth_model::gdc::{ENVIRONMENTS, Environment, Instance, InstanceName, environment};
use hearth_record::Record;
use hearth_store::Write;

use crate::requests::{self, Change, check_etag, existing, filter_fields};

use crate::instances;

pub(crate) struct Environments;

impl Resource<Execution> for Environments {
    type Record = Environment;

    const PROFILE: Profile = Profile { overview: Overview::Nothing, ..Profile::DEFINITION };

    const FIELDS: &[Row] = &[
        ("DeleteApplicationEnvironmentRequest", "name requestId etag allowMissing", Honoured),
        (
            "CreateApplicationEnvironmentRequest",
            "parent applicationEnvironmentId applicationEnvironment requestId",
            Honoured,
        ),
        ("UpdateApplicationEnvironmentRequest", "applicationEnvironment updateMask requestId allowMissing", Honoured),
    ];

    fn register(registry: &mut Registry<Execution>) {
        registry.method(methods::CreateApplicationEnvironment, create);
        registry.method(methods::GetApplicationEnvironment, get);
        registry.method(methods::ListApplicationEnvironments, list);
        registry.method(methods::UpdateApplicationEnvironment, update);
        registry.method(methods::DeleteApplicationEnvironment, delete);
    }
}

fn parse(name: &str) -> Result<(InstanceName, String)> {
    let (parent, id) = InstanceName::parse_child(name, ENVIRONMENTS)?;
    parent.child(ENVIRONMENTS, id).map(|name| (parent, name))
}

/// Commits what `begin` gives. The answer to a request with an id is kept in an operation, for a repeat to find.
async fn answer<M: Message>(
    ctx: &Request,
    (parent, target): (&InstanceName, &str),
    (verb, request_id): (&'static str, &str),
    begin: impl Future<Output = Result<(M, Vec<Write>)>>,
) -> Result<M> {
    if request_id.is_empty() {
        let (response, writes) = begin.await?;
        return ctx.commit(writes).await.map(|()| response);
    }
    let change = Change { location: &parent.location, target, verb, api_version: "", request_id };
    let kept = async {
        let (response, writes) = begin.await?;
        change.done::<Environment>(pack(&response), &[], writes, ctx)
    };
    let response = match change.once::<Environment>(ctx, kept).await?.result {
        Some(Outcome::Response(response)) => unpack(Some(&response)),
        _ => None,
    };
    response.ok_or_else(|| Error::internal("the request's answer was not kept"))
}

async fn check(ctx: &Request, instance: &Instance, environment: &Environment) -> Result<()> {
    hearth_engines::check_job_properties(&environment.properties())?;
    Site::of(&instance.placement(environment.namespace())).check_exists(ctx).await
}

async fn begin_create(
    ctx: &Request,
    (parent, name): (&InstanceName, &str),
    requested: &ApplicationEnvironment,
) -> Result<(ApplicationEnvironment, Vec<Write>)> {
    let environment = environment::accept(name.to_owned(), requested, &ctx.new_uuid(), ctx.now())?;
    let instance = instances::named(ctx, parent).await?;
    instance.require_active()?;
    ctx.require_absent::<Environment>(name).await?;
    check(ctx, &instance, &environment).await?;
    let writes = vec![instance.expect_unchanged(), environment.create()?];
    Ok((environment.0, writes))
}

async fn create(ctx: Request, request: CreateApplicationEnvironmentRequest) -> Result<ApplicationEnvironment> {
    let parent = InstanceName::parse(&request.parent)?;
    let id = Some(request.application_environment_id).filter(|id| !id.is_empty()).unwrap_or_else(|| ctx.new_uuid());
    let name = parent.child(ENVIRONMENTS, &id)?;
    let requested = request.application_environment.unwrap_or_default();
    let begin = begin_create(&ctx, (&parent, &name), &requested);
    answer(&ctx, (&parent, &name), ("create", &request.request_id), begin).await
}

async fn get(ctx: Request, request: GetGdcResourceRequest) -> Result<ApplicationEnvironment> {
    Ok(ctx.get::<Environment>(&parse(&request.name)?.1).await?.record.0)
}

async fn list(ctx: Request, request: ListGdcResourcesRequest) -> Result<ListApplicationEnvironmentsResponse> {
    let parent = instances::named(&ctx, &InstanceName::parse(&request.parent)?).await?.name();
    let listing = requests::listing(&parent, &request, filter_fields!("namespace"))?;
    let (application_environments, next_page_token) = listing.page::<Environment>(&ctx).await?;
    Ok(ListApplicationEnvironmentsResponse { application_environments, next_page_token, unreachable: Vec::new() })
}

async fn update(ctx: Request, request: UpdateApplicationEnvironmentRequest) -> Result<ApplicationEnvironment> {
    let patch = request.application_environment.unwrap_or_default();
    let (parent, name) = parse(&patch.name)?;
    let begin = async {
        let Some(mut environment) = existing::<Environment>(&ctx, &name, request.allow_missing).await? else {
            return begin_create(&ctx, (&parent, &name), &patch).await;
        };
        environment.record = environment.patched(&patch, request.update_mask.as_ref(), ctx.now())?;
        check(&ctx, &instances::named(&ctx, &parent).await?.record, &environment).await?;
        Ok((environment.0.clone(), vec![environment.save()?]))
    };
    answer(&ctx, (&parent, &name), ("update", &request.request_id), begin).await
}

async fn delete(ctx: Request, request: DeleteApplicationEnvironmentRequest) -> Result<()> {
    let (parent, name) = parse(&request.name)?;
    let begin = async {
        let environment = existing::<Environment>(&ctx, &name, request.allow_missing).await?;
        environment.iter().try_for_each(|environment| check_etag(&request.etag, &environment.0.uid))?;
        Ok(((), environment.iter().map(|environment| environment.delete()).collect()))
    };
    answer(&ctx, (&parent, &name), ("delete", &request.request_id), begin).await
}
