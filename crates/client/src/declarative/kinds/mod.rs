//! Each kind, as data: its routes, its states, and how its manifest differs from the API's message.

mod azure;
mod bucket;
mod dataproc;
pub(super) mod envelope;
pub(super) mod schema;
mod serverless;
#[cfg(test)]
mod tests;

use std::fmt;
use std::sync::OnceLock;

use prost_reflect::MessageDescriptor;
use serde_json::Value;

use self::schema::Shape;
use super::{Error, Id, Result, Scope, suggestion};

/// A type of resource. Paths in its tables are those of the API's JSON, and lists of names are split at spaces.
pub struct Kind {
    /// As commands take it. It differs from `manifest_kind` where two groups have the same one.
    pub(super) name: &'static str,
    pub(super) manifest_kind: &'static str,
    /// The group that is written, then the others that are read, each with its versions. The last version is written.
    pub(super) groups: &'static [(&'static str, &'static str)],
    /// A message's full name, or for an API with no descriptors, a name that only `rows` knows.
    pub(super) message: &'static str,
    /// At Google, with `{}` for the location.
    pub(super) host: &'static str,
    /// `regions` or `locations`, or empty for a kind whose names are global.
    pub(super) places: &'static str,
    pub(super) parent: Option<&'static Kind>,
    pub(super) collection: &'static str,
    /// The key of a page's items, if that is not `collection`.
    pub(super) listed_as: Option<&'static str>,
    pub(super) create: Create,
    pub(super) update: Update,
    pub(super) states: States,

    pub(super) rows: &'static [&'static [Row]],
    /// What a manifest that may create the resource must have.
    pub(super) required: &'static str,
    /// Messages, and those of their fields that the server fills in.
    pub(super) defaulted: &'static [(&'static str, &'static str)],
    /// The defaulted fields for which 0 is a value, and not a way to leave them out.
    pub(super) zero_counts: &'static str,
    pub(super) spellings: &'static [&'static [(&'static str, &'static str, Same)]],
    /// Maps in which the server or others have keys too. The first holds the note of which keys are the manifest's.
    pub(super) shared_maps: &'static str,
    pub(super) references: &'static [Reference],
    /// Fields that name another resource.
    pub(super) links: &'static [Link],
    /// Expands the short forms that Terraform's provider takes and the API does not.
    pub(super) expand: fn(&mut Value, &Id),
    /// Changes what is wanted, for comparison with the live resource, as the server changes it when it is sent.
    pub(super) as_stored: fn(&mut Value, &Value),
}

/// Messages, a field's name in manifests, its path in the API, and its type.
pub(super) struct Row(pub &'static str, pub &'static str, pub &'static str, pub Type);

#[derive(Clone, Copy)]
pub(super) enum Type {
    /// The API field's own.
    Api,
    /// The same, written as a list of one.
    Listed,
    /// The same, and set by the server alone.
    Observed,
    /// A second name, in `status.atProvider`, for a field that can be set.
    AlsoObserved,
    /// It has no API field, for this reason.
    Noted(&'static str),
    Text,
    Bool,
    Integer,
    Duration,
    Seconds,
    Liveness,
    Any,
    Texts,
    Map,
    Choice(&'static str),
    Choices(&'static str),
    Object(&'static str),
    Objects(&'static str),
    /// The kind's own message.
    Resource,
}

/// When two values are spellings of one.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Same {
    Exactly,
    WithoutCase,
    /// A bare name, a partial link or a full one.
    Link,
    /// `2.2` is whatever release of it the server chose.
    Version,
    InAnyOrder,
    /// The server may add items.
    Among,
}

pub(super) enum Create {
    /// With the name at this path of the body.
    NameInBody(&'static str),
    /// With the name as this parameter.
    NameInQuery(&'static str),
    /// As a job is, with the name at this path.
    Submit(&'static str),
}

pub(super) enum Update {
    Never,
    /// PUT replaces all of it.
    Whole,
    /// PATCH, with a mask of these paths.
    Mask(&'static str),
    /// PATCH with a JSON merge patch, of anything but these.
    MergeExcept(&'static str),
}

pub(super) struct States {
    pub path: &'static str,
    /// Where the reason for the state is.
    pub detail: &'static str,
    /// It will leave these by itself.
    pub changing: &'static str,
    pub deleting: &'static str,
    /// Of a resource that only a replacement mends.
    pub broken: &'static str,
    /// Of work that is under way, and of work that has ended badly.
    pub working: &'static str,
    pub failed: &'static str,
}

/// A field that `FIELDRef` and `FIELDSelector` can fill from another document.
pub(super) struct Reference {
    pub message: &'static str,
    pub field: &'static str,
    /// The path of the message in the body, with its final dot, and of the field in the message.
    pub at: (&'static str, &'static str),
    pub referent: Referent,
}

#[derive(Clone, Copy)]
pub(super) enum Referent {
    NameOf(&'static Kind),
    LocationOf(&'static Kind),
    /// The address of a service account, whose document is otherwise skipped.
    ServiceAccount,
}

pub(super) struct Link {
    pub path: &'static str,
    pub kind: &'static Kind,
    /// Whether the server refuses to delete the other while this one exists.
    pub holds: bool,
}

const STATELESS: States =
    States { path: "state", detail: "stateMessage", changing: "", deleting: "", broken: "", working: "", failed: "" };

/// What most kinds leave as it is.
const PLAIN: Kind = Kind {
    name: "",
    manifest_kind: "",
    groups: &[],
    message: "",
    host: "{}-dataproc.googleapis.com",
    places: "locations",
    parent: None,
    collection: "",
    listed_as: None,
    create: Create::NameInBody("id"),
    update: Update::Never,
    states: STATELESS,
    rows: &[],
    required: "",
    defaulted: &[],
    zero_counts: "",
    spellings: &[],
    shared_maps: "labels",
    references: &[],
    links: &[],
    expand: |_, _| {},
    as_stored: |_, _| {},
};

impl Kind {
    pub const ALL: [&'static Self; 12] = [
        &bucket::BUCKET,
        &dataproc::POLICY,
        &dataproc::CLUSTER,
        &dataproc::TEMPLATE,
        &dataproc::JOB,
        &serverless::BATCH,
        &azure::CLIENT,
        &azure::CLUSTER,
        &azure::NODE_POOL,
        &serverless::INSTANCE,
        &serverless::ENVIRONMENT,
        &serverless::APPLICATION,
    ];

    /// By its name in any case, singular or plural, with or without hyphens. Azure's may lack `Azure`, but for its cluster.
    pub fn named(name: &str) -> Result<&'static Self> {
        let given = name.replace(['-', '_'], "").to_lowercase();
        let is_given = |name: &str| {
            let name = name.to_lowercase();
            [format!("{name}s"), format!("{name}es"), format!("{}ies", name.trim_end_matches('y')), name]
                .contains(&given)
        };
        Self::ALL.into_iter().find(|kind| is_given(kind.name) || is_given(kind.manifest_kind)).ok_or_else(|| {
            let names = Self::ALL.map(|kind| kind.name);
            Error::Failed(format!(
                "'{name}' is not a kind.{} The kinds are {}.",
                suggestion(name, names.into_iter()),
                names.join(", ")
            ))
        })
    }

    pub fn name(&self) -> &'static str {
        self.name
    }

    /// Each `apiVersion` that is read.
    pub fn api_versions(&self) -> impl Iterator<Item = String> {
        self.groups
            .iter()
            .flat_map(|(group, versions)| versions.split(' ').map(move |version| format!("{group}/{version}")))
    }

    /// The one that is written.
    pub fn api_version(&self) -> String {
        let (group, versions) = self.groups.first().copied().unwrap_or_default();
        format!("{group}/{}", versions.rsplit(' ').next().unwrap_or_default())
    }

    pub(super) fn is_global(&self) -> bool {
        self.places.is_empty()
    }

    pub(super) fn collection_in(&self, scope: &Scope, parent: Option<&str>) -> String {
        let parent =
            self.parent.zip(parent).map(|(kind, name)| format!("{}/{name}/", kind.collection)).unwrap_or_default();
        format!("projects/{}/{}/{}/{parent}{}", scope.project, self.places, scope.location, self.collection)
    }

    pub(super) fn message_name(&self) -> &'static str {
        self.message.rsplit('.').next().unwrap_or_default()
    }

    pub(super) fn descriptor(&self) -> Option<MessageDescriptor> {
        self.message.contains('.').then(|| hearth_api::descriptor(self.message))
    }

    /// Where a resource's body has its bare name, or else its long one.
    pub(super) fn name_path(&self) -> &'static str {
        match self.create {
            Create::NameInBody(path) | Create::Submit(path) => path,
            Create::NameInQuery(_) => "name",
        }
    }

    pub(super) fn document_shape(&self) -> &'static Shape {
        static SHAPES: [OnceLock<Shape>; Kind::ALL.len()] = [const { OnceLock::new() }; Kind::ALL.len()];
        SHAPES[Self::ALL.iter().position(|kind| *kind == self).unwrap_or_default()].get_or_init(|| self.build_shape())
    }

    /// Of `forProvider`.
    pub(super) fn shape(&self) -> &'static Shape {
        let inside = |shape: &'static Shape, name| shape.field(name).map_or(shape, |field| &field.shape);
        inside(inside(self.document_shape(), "spec"), "forProvider")
    }
}

pub(super) fn is_among(word: &str, words: &str) -> bool {
    words.split_whitespace().any(|listed| listed == word)
}

impl PartialEq for Kind {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

impl Eq for Kind {}

impl fmt::Display for Kind {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(self.name)
    }
}

impl fmt::Debug for Kind {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(self.name)
    }
}
