//! Starting workflows.

use std::collections::BTreeMap;

use hearth_aip::location::Location;
use hearth_aip::message::without_output_only;
use hearth_aip::{Error, Result};
use hearth_api::dataproc::{
    ClusterOperation, InstantiateInlineWorkflowTemplateRequest, InstantiateWorkflowTemplateRequest, WorkflowTemplate,
};
use hearth_api::longrunning;
use hearth_execution::{Request, Site};
use hearth_kernel::operations::Operation;
use hearth_kernel::{Storable, operations};
use hearth_model::workflow::{self, Workflow};
use hearth_model::{fields, names};
use hearth_store::Write;

use crate::{clusters, jobs, templates};

/// The method that the request ids of inline workflows are kept under.
pub(super) const INLINE: &str = "instantiateInline";

pub(super) async fn instantiate(
    ctx: Request,
    request: InstantiateWorkflowTemplateRequest,
) -> Result<longrunning::Operation> {
    let (location, _) = Location::parse_member(&request.name, "workflowTemplates")?;
    let begin = async {
        let (location, template) = templates::current(&ctx, &request.name, request.version).await?;
        let (operation, mut writes) = begin(&ctx, &location, &template.0, &request.parameters).await?;
        writes.extend(templates::keep_version(&ctx, &template).await?);
        Ok((operation, writes))
    };
    operations::once(&ctx, &location, ("instantiate", &request.request_id), begin).await
}

pub(super) async fn instantiate_inline(
    ctx: Request,
    request: InstantiateInlineWorkflowTemplateRequest,
) -> Result<longrunning::Operation> {
    let location = Location::parse(&request.parent)?;
    let begin = async {
        let template = without_output_only(&request.template.unwrap_or_default())?;
        workflow::check(&template)?;
        if !template.parameters.is_empty() {
            return Err(Error::invalid(
                "An inline template cannot have parameters. Store it, or use `hearth run FILE -p`.",
            ));
        }
        begin(&ctx, &location, &template, &BTreeMap::new()).await
    };
    operations::once(&ctx, &location, (INLINE, &request.request_id), begin).await
}

/// Checks all that the workflow will do, so that it does not fail in its last step for what was known at the start.
async fn begin(
    ctx: &Request,
    location: &Location,
    template: &WorkflowTemplate,
    values: &BTreeMap<String, String>,
) -> Result<(longrunning::Operation, Vec<Write>)> {
    let template = workflow::substitute(template, values)?;
    workflow::check(&template)?;
    let mut workflow = Workflow::new(location.clone(), &ctx.new_uuid(), template, ctx.now())?;
    workflow.public.parameters.clone_from(values);
    let about = |step: &hearth_api::dataproc::OrderedJob| {
        let id = step.step_id.clone();
        move |error: Error| Error::new(error.code, format!("Step '{id}': {error}"))
    };
    for step in &workflow.private.template.jobs {
        hearth_engines::review_step(step).map_err(about(step))?;
        jobs::check(&workflow.job(step)).map_err(about(step))?;
    }

    ctx.require_queue_room::<Workflow>(&location.to_string()).await?;
    let mut writes = Vec::new();
    let cluster = match workflow.managed_cluster() {
        Some(requested) => {
            // A workflow's own operation has no place for warnings, so the template's go with its cluster's.
            let encryption_config = workflow.private.template.encryption_config.clone();
            let warnings = fields::review(&WorkflowTemplate { encryption_config, ..WorkflowTemplate::default() })?;
            let (cluster, (operation, creation)) =
                clusters::begin_create(ctx, location, &requested, Some((workflow.name(), warnings))).await?;
            for step in &workflow.private.template.jobs {
                hearth_engines::check_cluster_runs(&workflow.job(step), &cluster).map_err(about(step))?;
            }
            workflow.public.create_cluster =
                Some(ClusterOperation { operation_id: operation.name, ..Default::default() });
            writes.extend(creation);
            cluster.public
        }
        None if workflow
            .private
            .template
            .encryption_config
            .as_ref()
            .is_some_and(|config| !config.kms_key.is_empty()) =>
        {
            let why = "Hearth refuses encryptionConfig with a clusterSelector: data is not encrypted with the key.";
            return Err(Error::invalid(why));
        }
        None => {
            let cluster = clusters::select(ctx, location, &workflow.selector().cloned().unwrap_or_default()).await?;
            Site::of(&cluster.private.placement).authorize_use(ctx)?;
            cluster.record.public
        }
    };
    (workflow.public.cluster_name, workflow.public.cluster_uuid) = (cluster.cluster_name, cluster.cluster_uuid);

    let mut operation = Operation::new(workflow.name(), &workflow, "WORKFLOW", &workflow.public);
    operation.private.cluster_name.clone_from(&workflow.public.cluster_name);
    operation.private.labels =
        workflow.labels(&[(format!("{}operation-type", names::AUTOMATIC_LABEL), "WORKFLOW".into())].into());
    writes.extend([workflow.create()?, operation.create()?]);
    Ok((operation.public, writes))
}
