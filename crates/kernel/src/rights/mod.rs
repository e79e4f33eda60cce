//! Where rights are checked. A method's [`Rule`] names a role and a resource, and this says whether the caller has it there.

pub(crate) mod iam;
mod rules;

use hearth_aip::{Error, Result};
use hearth_gateway::{Caller, Role, User};

use crate::Context;
pub use rules::Rule;

pub(crate) const WORKLOAD_REFUSAL: &str = "A job's credential is for its project's storage only.";

pub fn project_of(resource: &str) -> Option<&str> {
    resource.strip_prefix("projects/")?.split('/').next()
}

/// `workload_role` is what the request's service gives to workloads.
pub(crate) async fn has_role(
    ctx: &Context,
    (caller, workload_role): (&Caller, Option<Role>),
    role: Role,
    resource: &str,
) -> Result<bool> {
    Ok(match caller {
        Caller::Admin => true,
        Caller::User(user) => {
            let on_project = project_of(resource).and_then(|project| user.roles.get(project));
            user.server_admin || on_project >= Some(&role) || iam::granted(ctx, user, resource).await? >= Some(role)
        }
        Caller::Workload { project, .. } => workload_role >= Some(role) && project_of(resource) == Some(project),
        Caller::Anonymous => false,
    })
}

pub(crate) fn refusal(caller: &Caller, role: Role, resource: &str) -> Error {
    let needs = format!("needs the role {} on {resource} or on its project.", role.name());
    Error::denied(match caller {
        Caller::User(user) => format!("{} {needs}{}", user.name, projects_of(user)),
        Caller::Workload { .. } => WORKLOAD_REFUSAL.to_owned(),
        Caller::Admin | Caller::Anonymous => format!("The caller {needs}"),
    })
}

/// For one who has forgotten to name their project.
fn projects_of(user: &User) -> String {
    let roles: Vec<_> =
        user.roles.iter().take(5).map(|(project, role)| format!("{} of {project}", role.name())).collect();
    if roles.is_empty() { String::new() } else { format!(" The token is {}.", roles.join(", ")) }
}
