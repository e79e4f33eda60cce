//! Which manifests must be made before which, from the resources that they name.

use std::collections::HashMap;

use serde_json::Value;

use crate::declarative::{Id, Kind, Manifest, Scope, tree};

/// How a link finds a resource, besides by its kind and its own name.
#[derive(PartialEq, Eq, Hash)]
enum Address<'a> {
    Global,
    /// By a bare name, which is of the same scope, and the same parent if it has one.
    Beside(&'a Scope, Option<&'a str>),
    /// By a long name, with its project and location.
    Exactly(&'a str, &'a str),
    /// By a long name's location alone, since it may have the project's number.
    Location(&'a str),
}

struct Index<'a>(HashMap<(&'static str, &'a str, Address<'a>), Vec<usize>>);

/// Notes in each manifest which of the others its resource names.
pub(crate) fn note_needs(manifests: &mut [Manifest]) {
    let ids: Vec<Id> = manifests.iter().map(|manifest| manifest.id.clone()).collect();
    let index = Index::of(&ids);
    for (position, (manifest, id)) in manifests.iter_mut().zip(&ids).enumerate() {
        let body = manifest.body();
        let mut named: Vec<(&Kind, &str, bool)> =
            id.kind.links.iter().map(|link| (link.kind, tree::text(&body, link.path), link.holds)).collect();
        named.extend(id.kind.parent.zip(id.parent.as_deref()).map(|(kind, name)| (kind, name, true)));
        named.extend(buckets(&body).into_iter().map(|name| (Kind::ALL[0], name, false)));
        for (kind, link, holds) in named {
            for &other in index.named(id, kind, link).iter().filter(|other| **other != position) {
                *manifest.needs.entry(other).or_default() |= holds;
            }
        }
    }
}

impl<'a> Index<'a> {
    fn of(ids: &'a [Id]) -> Self {
        let mut index = HashMap::<_, Vec<usize>>::new();
        for (position, Id { kind, scope, parent, name }) in ids.iter().enumerate() {
            let addresses = match kind.is_global() {
                true => vec![Address::Global],
                false => vec![
                    Address::Beside(scope, parent.as_deref()),
                    Address::Exactly(&scope.project, &scope.location),
                    Address::Location(&scope.location),
                ],
            };
            for address in addresses {
                index.entry((kind.name, name.as_str(), address)).or_default().push(position);
            }
        }
        Self(index)
    }

    /// The positions of what `link`, in the resource `from`, may mean.
    fn named(&'a self, from: &'a Id, kind: &Kind, link: &'a str) -> &'a [usize] {
        let name = link.rsplit('/').next().unwrap_or_default();
        let at = |address| self.0.get(&(kind.name, name, address));
        let after = |words: &[&str]| link.split('/').skip_while(|part| !words.contains(part)).nth(1);
        let found = if kind.is_global() {
            at(Address::Global)
        } else if link.contains('/') {
            let (project, location) = (after(&["projects"]), after(&["regions", "locations"]).unwrap_or_default());
            at(Address::Exactly(project.unwrap_or_default(), location)).or_else(|| at(Address::Location(location)))
        } else {
            at(Address::Beside(&from.scope, kind.parent.and(from.parent.as_deref())))
        };
        found.map_or(&[], Vec::as_slice)
    }
}

/// Of every `gs://` URI in a value.
fn buckets(value: &Value) -> Vec<&str> {
    match value {
        Value::String(text) => text.strip_prefix("gs://").and_then(|rest| rest.split('/').next()).into_iter().collect(),
        _ => tree::items(value).iter().chain(tree::entries(value).map(|(_, value)| value)).flat_map(buckets).collect(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::declarative::Manifests;

    #[test]
    fn a_link_finds_its_own_projects_resource_unless_it_has_a_number() {
        let document = |kind: &str, name: &str, fields: &str| {
            let head = format!("apiVersion: dataproc.gcp.upbound.io/v1beta2, kind: {kind}, metadata: {{name: {name}}}");
            format!("- {{{head}, spec: {{managementPolicies: [Observe], forProvider: {{{fields}}}}}}}\n")
        };
        let cluster = |name, policy: &str| {
            document("Cluster", name, &format!("clusterConfig: {{autoscalingConfig: {{policyUri: {policy}}}}}"))
        };
        let text = [
            document("AutoscalingPolicy", "p", ""),
            document("AutoscalingPolicy", "p", "project: other"),
            cluster("bare", "p"),
            cluster("named", "projects/other/regions/r/autoscalingPolicies/p"),
            cluster("numbered", "projects/123/locations/r/autoscalingPolicies/p"),
            cluster("elsewhere", "projects/other/regions/far/autoscalingPolicies/p"),
        ];
        let manifests = Manifests::parse([("file", &*text.concat())], &Scope::new("local", "r")).unwrap();
        let needs: Vec<Vec<usize>> = manifests.all()[2..].iter().map(|it| it.needs.keys().copied().collect()).collect();
        assert_eq!(needs, [vec![0], vec![1], vec![0, 1], vec![]]);
    }
}
