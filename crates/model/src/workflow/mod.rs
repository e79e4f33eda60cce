//! Workflow templates, their parameters, and the running of their graphs.

mod field_path;
mod parameters;
mod plan;
mod record;
mod regexes;
mod template;

pub use parameters::substitute;
pub use plan::{Command, Private, Seen, StepOutcome, Workflow};
pub use template::{check, step_job};

#[cfg(test)]
mod tests;
