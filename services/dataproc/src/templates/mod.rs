//! Stored templates and their versions.

use hearth_aip::fields::Class::Honoured;
use hearth_aip::fields::Row;
use hearth_aip::location::Location;
use hearth_aip::message::without_output_only;
use hearth_aip::{Code, Error, Result};
use hearth_api::dataproc::{
    CreateWorkflowTemplateRequest, DeleteWorkflowTemplateRequest, GetWorkflowTemplateRequest,
    ListWorkflowTemplatesRequest, ListWorkflowTemplatesResponse, UpdateWorkflowTemplateRequest, WorkflowTemplate,
};
use hearth_api::methods;
use hearth_execution::{Execution, Request};
use hearth_kernel::{Context, Listing, Profile, Registry, Resource, Storable, Stored};
use hearth_model::{names, time, workflow};
use hearth_record::Record;
use hearth_store::{Query, Write};

const COLLECTION: &str = "workflowTemplates";

#[derive(Clone, PartialEq)]
pub(crate) struct Template(pub WorkflowTemplate);

/// A version that was instantiated. Only those can be read once the template has moved on.
#[derive(Clone, PartialEq)]
struct Version(WorkflowTemplate);

impl Record for Template {
    const KIND: &str = "template";
    const TITLE: &str = "Workflow Template";
    hearth_record::parts!(WorkflowTemplate);

    fn name(&self) -> String {
        self.0.name.clone()
    }
}

impl Record for Version {
    const KIND: &str = "template-version";
    const TITLE: &str = Template::TITLE;
    hearth_record::parts!(WorkflowTemplate);

    fn name(&self) -> String {
        version_name(&self.0.name, self.0.version)
    }
}

pub(crate) struct Templates;

impl Resource<Execution> for Templates {
    type Record = Template;

    const PROFILE: Profile = Profile { iam_collection: Some(COLLECTION), ..Profile::DEFINITION };

    const FIELDS: &[Row] = &[
        ("CreateWorkflowTemplateRequest", "parent template", Honoured),
        ("UpdateWorkflowTemplateRequest", "template", Honoured),
        ("GetWorkflowTemplateRequest DeleteWorkflowTemplateRequest", "name version", Honoured),
        ("ListWorkflowTemplatesRequest", "parent pageSize pageToken", Honoured),
    ];

    fn register(registry: &mut Registry<Execution>) {
        registry.method(methods::CreateWorkflowTemplate, create);
        registry.method(methods::GetWorkflowTemplate, get);
        registry.method(methods::ListWorkflowTemplates, list);
        registry.method(methods::UpdateWorkflowTemplate, update);
        registry.method(methods::DeleteWorkflowTemplate, delete);
    }
}

fn version_name(template: &str, version: i32) -> String {
    format!("{template}/versions/{version}")
}

/// The template, which must be at `version` unless that is 0.
pub(crate) async fn current(ctx: &Context, name: &str, version: i32) -> Result<(Location, Stored<Template>)> {
    let (location, id) = Location::parse_member(name, COLLECTION)?;
    let template = ctx.get::<Template>(&location.member(COLLECTION, id)).await?;
    if version != 0 && version != template.0.version {
        let message = format!("Template '{id}' is at version {}, not {version}", template.0.version);
        return Err(Error::new(Code::Aborted, message));
    }
    Ok((location, template))
}

/// What to commit when the template is instantiated.
pub(crate) async fn keep_version(ctx: &Context, template: &Stored<Template>) -> Result<Vec<Write>> {
    let version = Version(template.0.clone());
    let kept = ctx.find::<Version>(&version.name()).await?.is_some();
    Ok([template.expect_unchanged()].into_iter().chain((!kept).then(|| version.create()).transpose()?).collect())
}

fn accept(requested: Option<&WorkflowTemplate>) -> Result<WorkflowTemplate> {
    let template = without_output_only(requested.ok_or_else(|| Error::invalid("The request must have a template"))?)?;
    workflow::check(&template)?;
    Ok(template)
}

async fn create(ctx: Request, request: CreateWorkflowTemplateRequest) -> Result<WorkflowTemplate> {
    let location = Location::parse(&request.parent)?;
    let template = accept(request.template.as_ref())?;
    names::TEMPLATE.check(&template.id).map_err(Error::invalid)?;
    let (name, now) = (location.member(COLLECTION, &template.id), time::stamp(ctx.now()));
    ctx.require_absent::<Template>(&name).await?;
    let template = Template(WorkflowTemplate { name, version: 1, create_time: now, update_time: now, ..template });
    ctx.commit(vec![template.create()?]).await?;
    Ok(template.0)
}

async fn get(ctx: Request, request: GetWorkflowTemplateRequest) -> Result<WorkflowTemplate> {
    let template = current(&ctx, &request.name, 0).await?.1.record.0;
    if request.version == 0 || request.version == template.version {
        return Ok(template);
    }
    Ok(ctx.get::<Version>(&version_name(&template.name, request.version)).await?.record.0)
}

async fn list(ctx: Request, request: ListWorkflowTemplatesRequest) -> Result<ListWorkflowTemplatesResponse> {
    let location = Location::parse(&request.parent)?;
    let listing = Listing::of(&location, request.page_size, &request.page_token);
    let (templates, next_page_token) = listing.page::<Template>(&ctx).await?;
    Ok(ListWorkflowTemplatesResponse { templates, next_page_token, unreachable: Vec::new() })
}

async fn update(ctx: Request, request: UpdateWorkflowTemplateRequest) -> Result<WorkflowTemplate> {
    let template = accept(request.template.as_ref())?;
    if template.version == 0 {
        return Err(Error::invalid("template.version must be the version that is being replaced"));
    }
    let (_, mut stored) = current(&ctx, &request.template.unwrap_or_default().name, template.version).await?;
    let WorkflowTemplate { id, name, version, create_time, .. } = stored.0.clone();
    if !template.id.is_empty() && template.id != id {
        return Err(Error::invalid(format!(
            "template.id '{}' does not match template.name, which has '{id}'",
            template.id
        )));
    }
    let update_time = time::stamp(ctx.now());
    stored.0 = WorkflowTemplate { id, name, version: version.saturating_add(1), create_time, update_time, ..template };
    ctx.save(&mut stored, Vec::new()).await?;
    Ok(stored.record.0)
}

async fn delete(ctx: Request, request: DeleteWorkflowTemplateRequest) -> Result<()> {
    let (_, template) = current(&ctx, &request.name, request.version).await?;
    let versions = ctx.all::<Version>(Query::of(Version::KIND).under(template.name())).await?;
    let mut writes: Vec<Write> = versions.iter().map(Stored::delete).collect();
    writes.extend([Write::ExpectNoChildren(Version::key_of(&template.name())), template.delete()]);
    ctx.commit(writes).await
}
