//! Stored templates and their versions.

use hearth_aip::message::without_output_only;
use hearth_aip::{Code, Error, Result};
use hearth_api::dataproc::{
    CreateWorkflowTemplateRequest, DeleteWorkflowTemplateRequest, GetWorkflowTemplateRequest,
    ListWorkflowTemplatesRequest, ListWorkflowTemplatesResponse, UpdateWorkflowTemplateRequest, WorkflowTemplate,
};
use hearth_model::location::Location;
use hearth_model::{names, time, workflow};
use hearth_store::{Query, Write};

use crate::Control;
use crate::listing::Listing;
use crate::records::{self, Record, Stored};

const COLLECTION: &str = "workflowTemplates";

#[derive(Clone, PartialEq)]
pub(crate) struct Template(pub WorkflowTemplate);

/// A version that was instantiated. Only those can be read once the template has moved on.
#[derive(Clone, PartialEq)]
struct Version(WorkflowTemplate);

impl Record for Template {
    const KIND: &str = "template";
    const TITLE: &str = "Workflow Template";
    records::parts!(WorkflowTemplate);

    fn name(&self) -> String {
        self.0.name.clone()
    }
}

impl Record for Version {
    const KIND: &str = "template-version";
    const TITLE: &str = Template::TITLE;
    records::parts!(WorkflowTemplate);

    fn name(&self) -> String {
        version_name(&self.0.name, self.0.version)
    }
}

fn version_name(template: &str, version: i32) -> String {
    format!("{template}/versions/{version}")
}

/// The template, which must be at `version` unless that is 0.
pub(super) async fn current(control: &Control, name: &str, version: i32) -> Result<(Location, Stored<Template>)> {
    let (location, id) = Location::parse_member(name, COLLECTION)?;
    let template = control.get::<Template>(&location.member(COLLECTION, id)).await?;
    if version != 0 && version != template.0.version {
        let message = format!("Template '{id}' is at version {}, not {version}", template.0.version);
        return Err(Error::new(Code::Aborted, message));
    }
    Ok((location, template))
}

/// What to commit when the template is instantiated.
pub(super) async fn keep_version(control: &Control, template: &Stored<Template>) -> Result<Vec<Write>> {
    let version = Version(template.0.clone());
    let kept = control.find::<Version>(&version.name()).await?.is_some();
    Ok([template.expect_unchanged()].into_iter().chain((!kept).then(|| version.create()).transpose()?).collect())
}

fn accept(requested: Option<&WorkflowTemplate>) -> Result<WorkflowTemplate> {
    let template = without_output_only(requested.ok_or_else(|| Error::invalid("The request must have a template"))?)?;
    workflow::check(&template)?;
    Ok(template)
}

pub(crate) async fn create(control: Control, request: CreateWorkflowTemplateRequest) -> Result<WorkflowTemplate> {
    let location = Location::parse(&request.parent)?;
    let template = accept(request.template.as_ref())?;
    names::TEMPLATE.check(&template.id).map_err(Error::invalid)?;
    let (name, now) = (location.member(COLLECTION, &template.id), time::stamp(control.clock.now()));
    control.require_absent::<Template>(&name).await?;
    let template = Template(WorkflowTemplate { name, version: 1, create_time: now, update_time: now, ..template });
    control.commit(vec![template.create()?]).await?;
    Ok(template.0)
}

pub(crate) async fn get(control: Control, request: GetWorkflowTemplateRequest) -> Result<WorkflowTemplate> {
    let template = current(&control, &request.name, 0).await?.1.record.0;
    if request.version == 0 || request.version == template.version {
        return Ok(template);
    }
    Ok(control.get::<Version>(&version_name(&template.name, request.version)).await?.record.0)
}

pub(crate) async fn list(
    control: Control,
    request: ListWorkflowTemplatesRequest,
) -> Result<ListWorkflowTemplatesResponse> {
    let location = Location::parse(&request.parent)?;
    let listing = Listing::of(&location, request.page_size, &request.page_token);
    let (templates, next_page_token) = listing.page::<Template>(&control).await?;
    Ok(ListWorkflowTemplatesResponse { templates, next_page_token, unreachable: Vec::new() })
}

pub(crate) async fn update(control: Control, request: UpdateWorkflowTemplateRequest) -> Result<WorkflowTemplate> {
    let template = accept(request.template.as_ref())?;
    if template.version == 0 {
        return Err(Error::invalid("template.version must be the version that is being replaced"));
    }
    let (_, mut stored) = current(&control, &request.template.unwrap_or_default().name, template.version).await?;
    let WorkflowTemplate { id, name, version, create_time, .. } = stored.0.clone();
    if !template.id.is_empty() && template.id != id {
        return Err(Error::invalid(format!(
            "template.id '{}' does not match template.name, which has '{id}'",
            template.id
        )));
    }
    let update_time = time::stamp(control.clock.now());
    stored.0 = WorkflowTemplate { id, name, version: version.saturating_add(1), create_time, update_time, ..template };
    control.save(&mut stored, Vec::new()).await?;
    Ok(stored.record.0)
}

pub(crate) async fn delete(control: Control, request: DeleteWorkflowTemplateRequest) -> Result<()> {
    let (_, template) = current(&control, &request.name, request.version).await?;
    let versions = control.all::<Version>(Query::of(Version::KIND).under(template.name())).await?;
    let mut writes: Vec<Write> = versions.iter().map(Stored::delete).collect();
    writes.extend([Write::ExpectNoChildren(Version::key_of(&template.name())), template.delete()]);
    control.commit(writes).await
}
