//! Who has made a request.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Caller {
    /// The server's owner, who may do anything.
    Admin,
    /// The holder of a named token.
    User(Arc<User>),
    /// A running job or daemon. It has, in its own project, the role that each service gives to workloads.
    Workload { project: String, resource: String },
    /// Someone who has shown no token, and has no role anywhere.
    Anonymous,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct User {
    pub name: String,
    pub groups: BTreeSet<String>,
    /// By project.
    pub roles: BTreeMap<String, Role>,
    /// The Kubernetes namespaces that work may be put in, besides the one named after its project.
    pub namespaces: BTreeSet<String>,
    /// With all the rights of the server's owner.
    pub server_admin: bool,
}

/// Each has the rights of those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    Viewer,
    Editor,
    Admin,
}

impl Role {
    pub fn name(self) -> &'static str {
        match self {
            Self::Viewer => "viewer",
            Self::Editor => "editor",
            Self::Admin => "admin",
        }
    }
}

impl Caller {
    /// Whether it is the server's owner, or has the same rights.
    pub fn is_admin(&self) -> bool {
        match self {
            Self::Admin => true,
            Self::User(user) => user.server_admin,
            Self::Workload { .. } | Self::Anonymous => false,
        }
    }
}
