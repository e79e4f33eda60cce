//! A resource's stored form. Kinds, tags and the fields of both parts are a released format, and must not change.

pub mod tag;

use std::collections::BTreeMap;

use hearth_api::Message;
use serde::Serialize;
use serde::de::DeserializeOwned;
use sha2::{Digest, Sha256};

/// The indexed terms that a record is found and filtered by.
pub type Tags = BTreeMap<String, String>;

pub trait Record: Sized + Clone + PartialEq + Send + Sync + 'static {
    const KIND: &str;
    /// As in `Not found: Cluster …`.
    const TITLE: &str;

    /// What clients see.
    type Public: Message;
    type Private: Serialize + DeserializeOwned;

    fn from_parts(public: Self::Public, private: Self::Private) -> Self;

    fn parts(&self) -> (&Self::Public, &Self::Private);

    fn name(&self) -> String;

    fn tags(&self) -> Tags {
        Tags::new()
    }
}

/// The parts of a [`Record`] that has the fields `public` and `private`, or that wraps one message.
#[macro_export]
macro_rules! parts {
    ($public:ty, $private:ty) => {
        type Public = $public;
        type Private = $private;

        fn from_parts(public: $public, private: $private) -> Self {
            Self { public, private }
        }

        fn parts(&self) -> (&$public, &$private) {
            (&self.public, &self.private)
        }
    };
    ($public:ty) => {
        type Public = $public;
        type Private = ();

        fn from_parts(public: $public, (): ()) -> Self {
            Self(public)
        }

        fn parts(&self) -> (&$public, &()) {
            (&self.0, &())
        }
    };
}

/// A record's labels and activity, with the tags of its own kind.
pub fn tags(labels: &BTreeMap<String, String>, active: bool, others: &[(&str, &str)]) -> Tags {
    let activity = [(tag::ACTIVITY, if active { tag::ACTIVE } else { tag::NON_ACTIVE })];
    let others = others.iter().chain(&activity).map(|(tag, value)| ((*tag).to_owned(), (*value).to_owned()));
    labels.iter().map(|(key, value)| (format!("labels.{key}"), value.clone())).chain(others).collect()
}

/// `regions/` and `locations/` are two spellings of one place. Listings and operations are found by the first.
pub fn with_regions(name: &str) -> String {
    match name.splitn(4, '/').collect::<Vec<_>>()[..] {
        ["projects", project, "locations", rest] => format!("projects/{project}/regions/{rest}"),
        _ => name.to_owned(),
    }
}

/// What is stored or compared in place of a token.
pub fn digest(token: &str) -> String {
    hex::encode(Sha256::digest(token))
}
