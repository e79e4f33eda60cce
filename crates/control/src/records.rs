//! Resources as documents in the store.

use std::collections::BTreeMap;
use std::io::ErrorKind;
use std::ops::{Deref, DerefMut};

use hearth_aip::{Code, Error, Result, json};
use hearth_api::Message;
use hearth_model::cluster::Cluster;
use hearth_model::job::Job;
use hearth_runtime::fault::may_pass;
use hearth_store::{Document, Key, Query, Write};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::Control;
use crate::operations::Operation;

pub(crate) type Tags = BTreeMap<String, String>;

/// The tags that several kinds share. Labels are tags too, as `labels.KEY`.
pub(crate) mod tag {
    pub const STATE: &str = "status.state";
    /// `ACTIVE` until the resource has come to rest, then `NON_ACTIVE`.
    pub const ACTIVITY: &str = "activity";
    pub const ACTIVE: &str = "ACTIVE";
    pub const NON_ACTIVE: &str = "NON_ACTIVE";
    pub const CLUSTER_NAME: &str = "clusterName";
    pub const POLICY: &str = "autoscalingPolicy";
    /// The shared metastore that the resource needs now.
    pub const METASTORE: &str = "metastore";
    pub const CLUSTER_UUID: &str = "clusterUuid";
    /// The UUID that the ids of the resource's units start with.
    pub const UUID: &str = "uuid";
    /// The hash of the resource's token, present for as long as the token is good.
    pub const CREDENTIAL: &str = "credential";

    /// The server whose processes the resource is, where several share the store.
    pub const HOST: &str = "host";
    /// The named token that made a job or an operation.
    pub const CREATOR: &str = "creator";
    /// On a cluster that was not made by a server admin.
    pub const RESTRICTED: &str = "restricted";
    /// Why a cluster can never run again.
    pub const LOST: &str = "lost";
    /// These say what no record does, and pass from each version of a document to the next.
    pub const STAMPS: [&str; 4] = [HOST, CREATOR, RESTRICTED, LOST];
}

const CONFLICT: &str = "The resource was changed by another request. Try again.";

pub(crate) trait Record: Sized + Clone + PartialEq {
    const KIND: &str;
    /// As in `Not found: Cluster …`.
    const TITLE: &str;
    type Public: Message;
    type Private: Serialize + DeserializeOwned;

    fn from_parts(public: Self::Public, private: Self::Private) -> Self;
    fn parts(&self) -> (&Self::Public, &Self::Private);
    fn name(&self) -> String;

    fn tags(&self) -> Tags {
        Tags::new()
    }

    fn key_of(name: &str) -> Key {
        Key::new(Self::KIND, name)
    }

    fn create(&self) -> Result<Write> {
        document(self, 0, &Tags::new()).map(Write::Put)
    }
}

/// The parts of a [`Record`] that has the fields `public` and `private`, or that wraps one message.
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
pub(crate) use parts;

/// A record as it was read, which a write then expects to find unchanged.
#[derive(Clone)]
pub(crate) struct Stored<R> {
    version: i64,
    original: R,
    pub record: R,
    pub stamps: Tags,
}

impl<R: Record> Stored<R> {
    pub fn decode(document: &Document) -> Result<Self> {
        let unreadable =
            |cause: &dyn std::fmt::Display| Error::internal(format!("{} is unreadable: {cause}", document.name));
        let public = json::from_str(&document.body).map_err(|error| unreadable(&error))?;
        let private = serde_json::from_str(&document.private).map_err(|error| unreadable(&error))?;
        let record = R::from_parts(public, private);
        let stamps = tag::STAMPS.iter().filter_map(|stamp| document.tags.get_key_value(*stamp));
        let stamps = stamps.map(|(stamp, value)| (stamp.clone(), value.clone())).collect();
        Ok(Self { version: document.version, original: record.clone(), record, stamps })
    }

    pub fn is_changed(&self) -> bool {
        self.record != self.original
    }

    pub fn save(&self) -> Result<Write> {
        self.document().map(Write::Put)
    }

    pub fn document(&self) -> Result<Document> {
        document(&self.record, self.version, &self.stamps)
    }

    pub fn delete(&self) -> Write {
        Write::Delete(R::key_of(&self.name()), self.version)
    }

    pub fn expect_unchanged(&self) -> Write {
        Write::Expect(R::key_of(&self.name()), self.version)
    }
}

impl<R> Deref for Stored<R> {
    type Target = R;

    fn deref(&self) -> &R {
        &self.record
    }
}

impl<R> DerefMut for Stored<R> {
    fn deref_mut(&mut self) -> &mut R {
        &mut self.record
    }
}

fn document<R: Record>(record: &R, version: i64, stamps: &Tags) -> Result<Document> {
    let (public, private) = record.parts();

    Ok(Document {
        kind: R::KIND.to_owned(),
        parent: with_regions(record.name().rsplitn(3, '/').nth(2).unwrap_or_default()),
        name: record.name(),
        version,
        created: 0,
        tags: record.tags().into_iter().chain(stamps.clone()).collect(),
        body: json::to_string(public)?,
        private: serde_json::to_string(private).map_err(Error::internal)?,
    })
}

pub(crate) fn tags(labels: &BTreeMap<String, String>, active: bool, others: &[(&str, &str)]) -> Tags {
    let activity = [(tag::ACTIVITY, if active { tag::ACTIVE } else { tag::NON_ACTIVE })];
    let others = others.iter().chain(&activity).map(|(tag, value)| ((*tag).to_owned(), (*value).to_owned()));
    labels.iter().map(|(key, value)| (format!("labels.{key}"), value.clone())).chain(others).collect()
}

/// `regions/` and `locations/` are two spellings of one place. Listings and operations are found by the first.
pub(crate) fn with_regions(name: &str) -> String {
    match name.splitn(4, '/').collect::<Vec<_>>()[..] {
        ["projects", project, "locations", rest] => format!("projects/{project}/regions/{rest}"),
        _ => name.to_owned(),
    }
}

pub(crate) fn is_conflict(error: &Error) -> bool {
    error.message == CONFLICT
}

/// Runs `attempt` again after each conflict, at most `attempts` times in all.
pub(crate) async fn past_conflicts<T, F>(attempts: usize, attempt: impl Fn() -> F) -> Result<T>
where
    F: Future<Output = Result<T>>,
{
    for _ in 1..attempts {
        match attempt().await {
            Err(error) if is_conflict(&error) => {}
            other => return other,
        }
    }
    attempt().await
}

pub(crate) fn store_error(error: hearth_store::Error) -> Error {
    match error {
        hearth_store::Error::Conflict(_) => Error::new(Code::Aborted, CONFLICT),
        hearth_store::Error::TooLong => Error::invalid(error.to_string()),
        other => Error::new(Code::Unavailable, other.to_string()),
    }
}

/// Storage that is out of reach or of room will be back.
pub(crate) fn storage_error(error: hearth_storage::Error) -> Error {
    Error::new(if error.status().is_server_error() { Code::Unavailable } else { Code::Internal }, error.to_string())
}

/// A full disk is waited out, like any other fault of the host that may pass.
pub(crate) fn disk_error(kind: ErrorKind, error: impl std::fmt::Display) -> Error {
    Error::new(if may_pass(kind) { Code::Unavailable } else { Code::Internal }, error.to_string())
}

impl Control {
    pub(crate) async fn find<R: Record>(&self, name: &str) -> Result<Option<Stored<R>>> {
        self.document(R::KIND, name).await?.filter(|it| !self.has_lost(it)).as_ref().map(Stored::decode).transpose()
    }

    pub(crate) async fn document(&self, kind: &str, name: &str) -> Result<Option<Document>> {
        self.config.store.get(kind, name).await.map_err(store_error)
    }

    pub(crate) async fn get<R: Record>(&self, name: &str) -> Result<Stored<R>> {
        self.find(name).await?.ok_or_else(|| Error::not_found(R::TITLE, name))
    }

    /// What clients see of the record, without the cost of decoding it.
    pub(crate) async fn public_json<R: Record>(&self, name: &str) -> Result<String> {
        self.config
            .store
            .body(R::KIND, name)
            .await
            .map_err(store_error)?
            .ok_or_else(|| Error::not_found(R::TITLE, name))
    }

    pub(crate) async fn require_absent<R: Record>(&self, name: &str) -> Result<()> {
        self.find::<R>(name).await?.map_or(Ok(()), |_| Err(Error::already_exists(R::TITLE, name)))
    }

    pub(crate) async fn documents(&self, query: Query) -> Result<Vec<Document>> {
        self.config.store.list(query).await.map_err(store_error)
    }

    pub(crate) async fn all<R: Record>(&self, query: Query) -> Result<Vec<Stored<R>>> {
        self.documents(query).await?.iter().map(Stored::decode).collect()
    }

    pub(crate) async fn commit(&self, writes: Vec<Write>) -> Result<()> {
        self.stamp_and_commit(writes).await.map(drop)
    }

    async fn stamp_and_commit(&self, mut writes: Vec<Write>) -> Result<i64> {
        for write in &mut writes {
            let Write::Put(document @ Document { version: 0, .. }) = write else { continue };
            let creator = self.user().filter(|_| [Job::KIND, Operation::KIND].contains(&document.kind.as_str()));
            document.tags.extend(creator.map(|user| (tag::CREATOR.to_owned(), user.name.clone())));
            if document.kind == Cluster::KIND && self.limited_user().is_some() {
                document.tags.insert(tag::RESTRICTED.to_owned(), String::new());
            }
            if let Some(team) = &self.team {
                let host = Box::pin(self.host_for(team, document)).await?;
                document.tags.extend(host.map(|host| (tag::HOST.to_owned(), host)));
            }
        }
        self.store().commit(writes).await.map_err(store_error)
    }

    /// Commits the record with `others`, unless there is nothing to write.
    pub(crate) async fn save<R: Record>(&self, stored: &mut Stored<R>, mut others: Vec<Write>) -> Result<()> {
        if stored.is_changed() || !others.is_empty() {
            others.push(stored.save()?);
            stored.version = self.stamp_and_commit(others).await?;
            stored.original = stored.record.clone();
        }
        Ok(())
    }
}
