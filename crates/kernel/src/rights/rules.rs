//! What a method asks of its caller.

use hearth_aip::Result;
use hearth_aip::location::Location;
use hearth_aip::message::reflect;
use hearth_api::{Message, methods};
use hearth_gateway::Role;
use prost_reflect::DynamicMessage;

use crate::RequestContext;

const READS: [&str; 3] = ["Get", "List", "TestIamPermissions"];

/// Unless its service says otherwise, a method needs a viewer to get or list and an editor for all else, on the resource
/// that its REST route names.
#[derive(Clone, Copy)]
pub struct Rule {
    /// Without its service.
    pub(crate) method: &'static str,
    pub(crate) is_public: bool,
    role: Role,
    /// Why only a server admin may call it.
    for_server_admins: Option<&'static str>,
    /// The field that has the resource's whole name.
    name_field: Option<&'static str>,
    /// For a request that has `project_id` and `region` instead: a collection, and the field that has an id in it.
    member: Option<(&'static str, &'static str)>,
}

impl Rule {
    pub(crate) fn for_method(path: &'static str) -> Self {
        let method = path.rsplit('/').next().unwrap_or_default();
        let role = if READS.iter().any(|start| method.starts_with(start)) { Role::Viewer } else { Role::Editor };
        Self { method, is_public: false, role, for_server_admins: None, name_field: name_field(path), member: None }
    }

    /// A method that needs more than a viewer is a change, and goes into the audit log.
    pub fn needs(&mut self, role: Role) -> &mut Self {
        self.role = role;
        self
    }

    /// `reason` follows "since".
    pub fn for_server_admins(&mut self, reason: &'static str) {
        self.for_server_admins = Some(reason);
    }

    /// Lets anyone call the method, with no token.
    pub fn public(&mut self) {
        self.is_public = true;
    }

    /// For a method that has no REST route.
    pub fn named_by(&mut self, field: &'static str) {
        self.name_field = Some(field);
    }

    /// Without this, a request that has `project_id` and `region` is about its location.
    pub fn about(&mut self, collection: &'static str, id_field: &'static str) {
        self.member = Some((collection, id_field));
    }

    pub(crate) fn is_change(&self) -> bool {
        self.role > Role::Viewer
    }

    pub(crate) fn resource_of(&self, request: &impl Message) -> Result<String> {
        let request = reflect(request)?;
        if let Some(field) = self.name_field {
            return Ok(text(&request, field));
        }
        let location = Location::new(&text(&request, "project_id"), &text(&request, "region"))?;
        let member = self.member.map(|(collection, field)| (collection, text(&request, field)));
        let member = member.filter(|(_, id)| !id.is_empty());
        Ok(member.map_or_else(|| location.to_string(), |(collection, id)| location.member(collection, &id)))
    }

    /// The later messages of a stream may leave the name out.
    pub(crate) fn names_resource(&self, request: &impl Message) -> Result<bool> {
        let Some(field) = self.name_field else { return Ok(true) };
        Ok(!text(&reflect(request)?, field).is_empty())
    }

    pub(crate) async fn check(&self, ctx: &RequestContext, resource: &str) -> Result<()> {
        match self.for_server_admins {
            Some(reason) => ctx.require_admin(&format!("call {}, since {reason}", self.method)),
            None => ctx.require_role(self.role, resource).await,
        }
    }
}

fn name_field(method_path: &str) -> Option<&'static str> {
    let routes = methods::ALL.iter().filter(|method| method.path == method_path).flat_map(|method| method.routes);
    routes.into_iter().find_map(|route| route.template.split_once("=projects/")?.0.rsplit('{').next())
}

fn text(message: &DynamicMessage, path: &str) -> String {
    let (name, rest) = path.split_once('.').unwrap_or((path, ""));
    let value = message.get_field_by_name(name);
    let read = |value: &prost_reflect::Value| {
        value.as_message().map(|inner| text(inner, rest)).or(value.as_str().map(str::to_owned))
    };
    value.as_deref().and_then(read).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_method_names_its_project_in_one_field() {
        for method in methods::ALL.iter().filter(|method| !method.routes.is_empty()) {
            let variable =
                name_field(method.path).map_or("{project_id}".into(), |field| format!("{{{field}=projects/"));
            assert!(method.routes.iter().all(|route| route.template.contains(&variable)), "{}", method.path);
        }
    }

    #[test]
    fn a_viewer_can_call_only_what_changes_nothing() {
        for method in methods::ALL.iter().filter(|method| !Rule::for_method(method.path).is_change()) {
            let is_read = |route: &methods::Route| route.verb == "GET" || route.template.contains("Iam");
            assert!(method.routes.iter().all(is_read), "{}", method.path);
        }
    }
}
