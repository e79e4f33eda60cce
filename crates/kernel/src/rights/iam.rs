//! IAM policies. One adds to the roles that named tokens have on its resource's project.

use hearth_aip::error::Problems;
use hearth_aip::fields::Class::{Honoured, Recorded};
use hearth_aip::fields::Row;
use hearth_aip::location::Location;
use hearth_aip::{Code, Error, Result, mask};
use hearth_api::Message;
use hearth_api::iam::{
    self, GetIamPolicyRequest, SetIamPolicyRequest, TestIamPermissionsRequest, TestIamPermissionsResponse,
};
use hearth_api::methods::{GetIamPolicy, SetIamPolicy, TestIamPermissions};
use hearth_gateway::{Role, User};
use hearth_record::{Record, tag};
use hearth_store::{Document, Write};
use serde::{Deserialize, Serialize};

use crate::{Context, Registry, RequestContext, Storable, Stored};

const ROLES: [(Role, [&str; 2]); 3] = [
    (Role::Viewer, ["roles/viewer", "roles/dataproc.viewer"]),
    (Role::Editor, ["roles/editor", "roles/dataproc.editor"]),
    (Role::Admin, ["roles/owner", "roles/dataproc.admin"]),
];
/// `ACAB` in JSON, as at Google.
const EMPTY_ETAG: [u8; 3] = [0x00, 0x20, 0x01];
const MAX_MEMBERS: usize = 1500;

#[derive(Clone, PartialEq)]
pub(crate) struct IamPolicy(iam::Policy, Subject);

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Subject {
    resource: String,
    /// The revision that made the resource, so that a later one of the same name does not inherit the policy.
    created: i64,
}

impl Record for IamPolicy {
    const KIND: &str = "iam-policy";
    const TITLE: &str = "Policy";
    type Public = iam::Policy;
    type Private = Subject;

    fn from_parts(public: iam::Policy, private: Subject) -> Self {
        Self(public, private)
    }

    fn parts(&self) -> (&iam::Policy, &Subject) {
        (&self.0, &self.1)
    }

    fn name(&self) -> String {
        self.1.resource.clone()
    }
}

const FIELDS: &[Row] = &[
    ("GetIamPolicyRequest SetIamPolicyRequest TestIamPermissionsRequest", "resource", Honoured),
    ("GetIamPolicyRequest", "options", Recorded),
    ("SetIamPolicyRequest", "policy updateMask", Honoured),
    ("TestIamPermissionsRequest", "permissions", Honoured),
    ("Policy", "etag bindings", Honoured),
    ("Policy", "version auditConfigs", Recorded),
    ("Binding", "role members", Honoured),
    ("Binding", "condition", Recorded),
];

pub(crate) fn register(registry: &mut Registry) {
    registry.fields(FIELDS);
    registry.method(GetIamPolicy, get);
    registry.method(SetIamPolicy, set).needs(Role::Admin);
    registry.method(TestIamPermissions, test);
}

async fn resource(ctx: &Context, name: &str) -> Result<Document> {
    let collection = name.rsplit('/').nth(1).unwrap_or_default();
    let kind = ctx.kernel.registered.kinds.iter().find(|kind| kind.profile.iam_collection == Some(collection));
    let kind = kind.ok_or_else(|| Error::invalid(format!("'{name}' is not a resource that has an IAM policy")))?;
    let (location, id) = Location::parse_member(name, collection)?;
    let name = location.member(collection, id);
    // An API stores its resources under one spelling of their location.
    let found = match ctx.document(kind.name, &name).await? {
        None => ctx.document(kind.name, &location.located(collection, id)).await?,
        found => found,
    };
    found.ok_or_else(|| Error::not_found(kind.title, &name))
}

fn current(stored: Option<&Stored<IamPolicy>>, resource: &Document) -> iam::Policy {
    let own = stored.filter(|stored| stored.1.created == resource.created);
    own.map_or_else(|| iam::Policy { etag: EMPTY_ETAG.into(), ..iam::Policy::default() }, |stored| stored.0.clone())
}

async fn get(ctx: RequestContext, request: GetIamPolicyRequest) -> Result<iam::Policy> {
    let resource = resource(&ctx, &request.resource).await?;
    Ok(current(ctx.find(&resource.name).await?.as_ref(), &resource))
}

async fn set(ctx: RequestContext, request: SetIamPolicyRequest) -> Result<iam::Policy> {
    let given = request.policy.ok_or_else(|| Error::invalid("The request must have a policy"))?;
    check(&given)?;
    let resource = resource(&ctx, &request.resource).await?;
    let stored = ctx.find::<IamPolicy>(&resource.name).await?;
    let mut policy = current(stored.as_ref(), &resource);
    if !given.etag.is_empty() && given.etag != policy.etag {
        let advice =
            "There were concurrent policy changes. Please retry the whole read-modify-write with exponential backoff.";
        return Err(Error::new(Code::Aborted, advice));
    }
    let paths = match request.update_mask.filter(|mask| !mask.paths.is_empty()) {
        Some(mask) => {
            mask::paths(Some(&mask), &iam::Policy::descriptor(), &["bindings", "etag", "version", "audit_configs"])?
        }
        None => vec!["bindings".to_owned()],
    };
    if paths.iter().any(|path| path == "bindings") {
        policy.bindings = given.bindings.into_iter().filter(|binding| !binding.members.is_empty()).collect();
    }
    if paths.iter().any(|path| path == "audit_configs") {
        policy.audit_configs = given.audit_configs;
    }
    policy.version = if policy.bindings.iter().any(|binding| binding.condition.is_some()) { 3 } else { 1 };
    policy.etag = uuid::Uuid::new_v4().as_bytes()[..9].into();

    let record = IamPolicy(policy.clone(), Subject { resource: resource.name.clone(), created: resource.created });
    let write = match stored {
        Some(mut stored) => {
            stored.record = record;
            stored.save()?
        }
        None => record.create()?,
    };
    ctx.commit(vec![Write::ExpectPresent(resource.key()), write]).await.map(|()| policy)
}

fn check(policy: &iam::Policy) -> Result<()> {
    let mut problems = Problems::default();
    let members = || policy.bindings.iter().flat_map(|binding| &binding.members);
    problems.require(members().count() <= MAX_MEMBERS, || format!("A policy may have up to {MAX_MEMBERS} members"));
    problems.require([0, 1, 3].contains(&policy.version), || "policy.version must be 1 or 3".to_owned());
    for binding in &policy.bindings {
        problems.require(binding.role.contains("roles/"), || {
            format!("Role '{}' must have the form roles/NAME", binding.role)
        });
    }
    for member in members() {
        problems.require(member.contains(':') || member == "allUsers" || member == "allAuthenticatedUsers", || {
            format!("Member '{member}' must start with its type, such as user: or serviceAccount:")
        });
    }
    problems.into_result()
}

async fn test(ctx: RequestContext, request: TestIamPermissionsRequest) -> Result<TestIamPermissionsResponse> {
    let (resource, mut permissions) = (resource(&ctx, &request.resource).await?, request.permissions);
    let is_editor = ctx.has_role(Role::Editor, &resource.name).await?;
    let is_admin = ctx.has_role(Role::Admin, &resource.name).await?;
    permissions.retain(|permission| match permission.rsplit('.').next() {
        Some("get" | "list" | "getIamPolicy") => true,
        Some("setIamPolicy") => is_admin,
        _ => is_editor,
    });
    Ok(TestIamPermissionsResponse { permissions })
}

/// The role that the user has on this resource, or on the one that it is a part of, apart from the project's.
pub(crate) async fn granted(ctx: &Context, user: &User, name: &str) -> Result<Option<Role>> {
    let resource = match resource(ctx, &name.split('/').take(6).collect::<Vec<_>>().join("/")).await {
        Err(error) if matches!(error.code, Code::InvalidArgument | Code::NotFound) => return Ok(None),
        found => found?,
    };
    let policy = current(ctx.find(&resource.name).await?.as_ref(), &resource);
    let as_creator = (resource.tags.get(tag::CREATOR) == Some(&user.name)).then_some(Role::Editor);
    Ok(role_in(&policy, user).max(as_creator))
}

/// Conditions are not evaluated, so a binding that has one grants nothing.
fn role_in(policy: &iam::Policy, user: &User) -> Option<Role> {
    let is_user = |member: &String| match member.to_ascii_lowercase().split_once(':') {
        Some(("user" | "serviceaccount", name)) => name == user.name,
        Some(("group", group)) => user.groups.contains(group),
        Some(("domain", domain)) => user.name.rsplit_once('@').is_some_and(|(_, own)| own == domain),
        _ => member == "allUsers" || member == "allAuthenticatedUsers",
    };
    let own = policy.bindings.iter().filter(|it| it.condition.is_none() && it.members.iter().any(is_user));
    own.filter_map(|it| ROLES.iter().find(|(_, names)| names.contains(&it.role.as_str()))).map(|(role, _)| *role).max()
}

/// Whether the policy of this name is still its resource's.
pub(crate) async fn has_subject(ctx: &Context, policy: &Document) -> Result<bool> {
    match resource(ctx, &policy.name).await {
        Err(error) if error.code == Code::NotFound => Ok(false),
        found => Ok(found?.created == Stored::<IamPolicy>::decode(policy)?.1.created),
    }
}
