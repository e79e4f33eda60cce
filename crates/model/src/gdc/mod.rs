//! Dataproc on GDC: service instances, and the application environments and Spark applications under them.

pub mod application;
mod checks;
pub mod environment;
pub mod instance;
mod name;
mod record;

pub use application::Application;
pub use checks::count as check_count;
pub use environment::Environment;
pub use instance::Instance;
pub use name::{APPLICATIONS, ENVIRONMENTS, InstanceName};
pub use record::DELETING;

/// Where an application runs when neither it nor its environment names a namespace.
pub const DEFAULT_NAMESPACE: &str = "default";

/// The first of the values that is not empty.
fn first_set<'a>(values: impl IntoIterator<Item = &'a str>) -> &'a str {
    values.into_iter().find(|value| !value.is_empty()).unwrap_or_default()
}

#[cfg(test)]
mod tests;
