//! What a kind's manifest may hold: the API's own message, as its tables amend it.

use prost_reflect::{FieldDescriptor, Kind as ProtoKind, MessageDescriptor};

use super::{Kind, Row, Same, Type, envelope, is_among};

/// What starts the path of a value that is no part of the resource's body, such as its region.
pub(crate) const SETTING: char = '$';

#[derive(Clone, Debug)]
pub(crate) struct Field {
    pub name: String,
    /// Where the API has it, from the enclosing object. Its first step is accepted as a name too.
    pub path: String,
    pub shape: Shape,
    pub role: Role,
    /// Whether the server fills it in when it is left out.
    pub defaulted: bool,
    pub same: Same,
    /// Fields with the same one exclude each other.
    pub oneof: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Role {
    Spec,
    /// Only the server sets it.
    Observed,
    /// It is read and has no effect, for this reason.
    Noted(&'static str),
}

#[derive(Clone, Debug)]
pub(crate) enum Shape {
    Text,
    Bool,
    Integer,
    Number,
    Choice(Vec<String>),
    Duration,
    /// A duration that the manifest gives as a number.
    Seconds,
    Time,
    /// `LIVE`, `ARCHIVED` or `ANY`, which the API has as true, false or absent.
    Liveness,
    /// Not looked into.
    Any,
    Map(Box<Shape>),
    List(Box<Shape>),
    /// `listed` writes it as a list of one, as the newest CRD still does.
    Object {
        fields: Vec<Field>,
        listed: bool,
    },
}

/// What becomes of a manifest's field.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Mapping {
    /// It is sent at this path of the API's resource.
    Api(String),
    /// It is read from this path, for `status.atProvider`.
    Observed(String),
    /// It names the resource or another one, or says how to change or delete it.
    Setting,
    /// It has no effect, for this reason, and gives a notice.
    Noted(&'static str),
}

/// Names are compared without case and underscores, so that snake_case reads like camelCase.
pub(crate) fn is_spelling(given: &str, name: &str) -> bool {
    let letters = |text| str::bytes(text).filter(|byte| *byte != b'_').map(|byte| byte.to_ascii_lowercase());
    letters(given).eq(letters(name))
}

impl Shape {
    pub fn fields(&self) -> &[Field] {
        if let Self::Object { fields, .. } = self { fields } else { &[] }
    }

    /// A field that can be set wins over one of the same name that is only observed.
    pub fn field(&self, name: &str) -> Option<&Field> {
        let is_api_name = |field: &Field| !field.path.contains('.') && is_spelling(name, &field.path);
        let named = self.fields().iter().filter(|field| is_spelling(name, &field.name) || is_api_name(field));
        named.min_by_key(|field| (field.role == Role::Observed, !is_spelling(name, &field.name)))
    }
}

impl Field {
    pub fn is_setting(&self) -> bool {
        self.path.starts_with(SETTING)
    }
}

impl Kind {
    /// What becomes of the field at this path under `forProvider`, such as `clusterConfig.workerConfig.machineType`.
    /// A list adds nothing to a path.
    pub fn mapping(&self, path: &str) -> Option<Mapping> {
        let (mut shape, mut steps, mut role) = (self.shape(), Vec::new(), Role::Spec);
        for name in path.split('.') {
            let field = shape.field(name)?;
            steps.push(field.path.as_str());
            role = if role == Role::Spec { field.role } else { role };
            shape = if let Shape::List(item) = &field.shape { item } else { &field.shape };
        }
        Some(match role {
            Role::Noted(reason) => Mapping::Noted(reason),
            Role::Observed => Mapping::Observed(steps.join(".")),
            Role::Spec if steps.iter().any(|step| step.starts_with(SETTING)) => Mapping::Setting,
            Role::Spec => Mapping::Api(steps.join(".")),
        })
    }

    /// Of a whole document.
    pub(crate) fn build_shape(&self) -> Shape {
        self.object(envelope::DOCUMENT, None, false)
    }

    fn rows<'a>(&'a self, message: &'a str) -> impl Iterator<Item = &'static Row> + 'a {
        let root = if message == self.message_name() { envelope::ROOT } else { message };
        let all = self.rows.iter().copied().flatten().chain(envelope::ROWS);
        all.filter(move |row| is_among(message, row.0) || is_among(root, row.0))
    }

    fn object(&self, message: &str, descriptor: Option<&MessageDescriptor>, listed: bool) -> Shape {
        let mut fields: Vec<Field> = self.rows(message).map(|row| self.amended(row, descriptor)).collect();
        let is_replaced = |name: &str| {
            let replaces = |row: &&Row| !matches!(row.3, Type::AlsoObserved);
            self.rows(message).filter(replaces).any(|row| row.2.split('.').next() == Some(name))
        };
        let own = descriptor.iter().flat_map(|descriptor| descriptor.fields());
        fields.extend(own.filter(|field| !is_replaced(field.json_name())).map(|field| self.of_descriptor(&field)));
        for reference in self.references.iter().filter(|reference| reference.message == message) {
            for (suffix, object) in [("Ref", envelope::REFERENCE), ("Selector", envelope::SELECTOR)] {
                let name = format!("{}{suffix}", reference.field);
                fields.push(plain(&name, &format!("{SETTING}{name}"), self.object(object, None, false)));
            }
        }
        for field in &mut fields {
            let is_in = |messages: &str, names: &str| is_among(message, messages) && is_among(&field.path, names);
            field.defaulted = self.defaulted.iter().any(|(messages, names)| is_in(messages, names));
            let same = self.spellings.iter().copied().flatten().find(|(messages, names, _)| is_in(messages, names));
            field.same = same.map_or(Same::Exactly, |(.., same)| *same);
        }
        Shape::Object { fields, listed }
    }

    fn amended(&self, Row(_, name, path, kind): &Row, descriptor: Option<&MessageDescriptor>) -> Field {
        let mut steps = path.split('.');
        let first = descriptor.and_then(|descriptor| descriptor.get_field_by_json_name(steps.next()?));
        let last = steps.fold(first.clone(), |field, step| field?.kind().as_message()?.get_field_by_json_name(step));
        let api = last.map_or_else(|| plain(name, path, Shape::Any), |field| self.of_descriptor(&field));
        let oneof = first.and_then(|field| oneof(&field));
        let mut field = Field { name: (*name).into(), path: (*path).into(), oneof, ..api };
        match *kind {
            Type::Api => {}
            Type::Listed => field.shape = Shape::Object { fields: field.shape.fields().to_vec(), listed: true },
            Type::Observed | Type::AlsoObserved => field.role = Role::Observed,
            Type::Noted(reason) => field.role = Role::Noted(reason),
            Type::Text => field.shape = Shape::Text,
            Type::Bool => field.shape = Shape::Bool,
            Type::Integer => field.shape = Shape::Integer,
            Type::Duration => field.shape = Shape::Duration,
            Type::Seconds => field.shape = Shape::Seconds,
            Type::Liveness => field.shape = Shape::Liveness,
            Type::Any => field.shape = Shape::Any,
            Type::Texts => field.shape = Shape::List(Shape::Text.into()),
            Type::Map => field.shape = Shape::Map(Shape::Text.into()),
            Type::Choice(words) => field.shape = choice(words),
            Type::Choices(words) => field.shape = Shape::List(choice(words).into()),
            Type::Object(message) => field.shape = self.object(message, None, false),
            Type::Objects(message) => field.shape = Shape::List(self.object(message, None, false).into()),
            Type::Resource => field.shape = self.object(self.message_name(), self.descriptor().as_ref(), false),
        }
        field
    }

    fn of_descriptor(&self, field: &FieldDescriptor) -> Field {
        let shape = match field.kind() {
            ProtoKind::Message(entry) if field.is_map() => {
                Shape::Map(self.of_kind(entry.map_entry_value_field().kind()).into())
            }
            kind if field.is_list() => Shape::List(self.of_kind(kind).into()),
            kind => self.of_kind(kind),
        };
        let role = if hearth_api::is_output_only(field) { Role::Observed } else { Role::Spec };
        Field { role, oneof: oneof(field), ..plain(field.json_name(), field.json_name(), shape) }
    }

    fn of_kind(&self, kind: ProtoKind) -> Shape {
        match kind {
            ProtoKind::String | ProtoKind::Bytes => Shape::Text,
            ProtoKind::Bool => Shape::Bool,
            ProtoKind::Float | ProtoKind::Double => Shape::Number,
            ProtoKind::Enum(values) => Shape::Choice(values.values().map(|value| value.name().to_owned()).collect()),
            ProtoKind::Message(message) => match message.full_name() {
                "google.protobuf.Duration" => Shape::Duration,
                "google.protobuf.Timestamp" => Shape::Time,
                _ => self.object(message.name(), Some(&message), false),
            },
            _ => Shape::Integer,
        }
    }
}

fn plain(name: &str, path: &str, shape: Shape) -> Field {
    Field {
        name: name.into(),
        path: path.into(),
        shape,
        role: Role::Spec,
        defaulted: false,
        same: Same::Exactly,
        oneof: None,
    }
}

fn choice(words: &str) -> Shape {
    Shape::Choice(words.split(' ').map(str::to_owned).collect())
}

fn oneof(field: &FieldDescriptor) -> Option<String> {
    Some(field.containing_oneof()?.name().to_owned())
}
