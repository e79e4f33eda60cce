//! Workflow templates and their runs. A run has a document of its own until it ends; its operation stays.

mod abandoned;
mod handlers;
mod reconcile;
pub(crate) mod templates;
mod watch;

use hearth_api::dataproc::WorkflowMetadata;
use hearth_model::workflow::{Private, Workflow};

pub use abandoned::Abandoned;
pub(crate) use handlers::{cancel, instantiate, instantiate_inline};
pub(crate) use reconcile::reconcile;
pub(crate) use watch::WatchMount;

use crate::records::{self, Record, Tags};

impl Record for Workflow {
    const KIND: &str = "workflow";
    const TITLE: &str = "Workflow";
    records::parts!(WorkflowMetadata, Private);

    fn name(&self) -> String {
        self.name()
    }

    fn tags(&self) -> Tags {
        records::tags(&Tags::new(), true, &[])
    }
}
