//! Runs of workflow templates. A run has a document of its own until it ends; its operation stays.

mod abandoned;
mod handlers;
mod reconcile;
mod watch;

use hearth_aip::Result;
use hearth_aip::fields::Class::Honoured;
use hearth_aip::fields::Row;
use hearth_api::methods;
use hearth_execution::{Execution, Pass};
use hearth_kernel::{Context, Loss, Next, Profile, Registry, Resource, Stored};
use hearth_model::workflow::Workflow;

pub use abandoned::{Abandoned, cancel_abandoned};

pub(crate) struct Workflows;

#[async_trait::async_trait]
impl Resource<Execution> for Workflows {
    type Record = Workflow;

    const PROFILE: Profile = Profile { is_polled: true, expires: false, takes_memory: false, ..Profile::WORK };

    const FIELDS: &[Row] = &[
        ("InstantiateWorkflowTemplateRequest", "name version requestId parameters", Honoured),
        ("InstantiateInlineWorkflowTemplateRequest", "parent template requestId", Honoured),
    ];

    fn register(registry: &mut Registry<Execution>) {
        registry.method(methods::InstantiateWorkflowTemplate, handlers::instantiate);
        registry.method(methods::InstantiateInlineWorkflowTemplate, handlers::instantiate_inline);
        registry.endpoint(watch::WatchEndpoint);
    }

    async fn reconcile(pass: &Pass) -> Result<Next> {
        reconcile::reconcile(pass).await
    }

    async fn cancel_operation(ctx: &Context, name: &str) -> Result<()> {
        ctx.amend(name, Workflow::cancel).await
    }

    async fn wind_down(ctx: &Context, workflow: Stored<Workflow>) -> Result<()> {
        Self::cancel_operation(ctx, &workflow.name()).await
    }

    fn abandon(workflow: &mut Stored<Workflow>, _: &Loss) {
        workflow.cancel();
    }
}
