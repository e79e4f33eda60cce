//! How a workflow is stored.

use hearth_api::dataproc::WorkflowMetadata;
use hearth_record::{Record, Tags};

use super::{Private, Workflow};

impl Record for Workflow {
    const KIND: &str = "workflow";
    const TITLE: &str = "Workflow";
    hearth_record::parts!(WorkflowMetadata, Private);

    fn name(&self) -> String {
        self.name()
    }

    fn tags(&self) -> Tags {
        hearth_record::tags(&Tags::new(), true, &[])
    }
}
