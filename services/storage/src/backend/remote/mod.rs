//! A prefix of a bucket in an object store.

mod connect;
mod writer;

use std::io;
use std::ops::Range;
use std::sync::Arc;

use futures::{StreamExt, TryStreamExt};
use object_store::path::Path;
use object_store::{GetOptions, ObjectMeta, ObjectStore, ObjectStoreExt};

pub(crate) use self::connect::{Client, Variables, connect};
pub(crate) use self::writer::Writer;
use crate::backend::stream::Outgoing;
use crate::error::Error;

/// Its errors have the kind `NotFound` or `AlreadyExists`, as a folder's would, and carry an [`Error`].
#[derive(Clone)]
pub(crate) struct Remote {
    objects: Arc<dyn ObjectStore>,
    /// Empty, or ends in a slash.
    pub prefix: Arc<str>,
    label: Arc<str>,
    secrets: Arc<[String]>,
}

impl Remote {
    pub fn new(objects: Arc<dyn ObjectStore>, prefix: &str, label: &str, secrets: Vec<String>) -> Self {
        Self { objects, prefix: prefix.into(), label: label.into(), secrets: secrets.into() }
    }

    fn path(&self, name: &str) -> io::Result<Path> {
        let path = Path::parse(format!("{}{name}", self.prefix)).map_err(|error| self.failure(error.into()))?;
        // Parsing drops a last slash, which is all that marks a folder's placeholder.
        Ok(if name.ends_with('/') { path.join("") } else { path })
    }

    pub async fn head(&self, name: &str) -> io::Result<Option<ObjectMeta>> {
        match self.objects.head(&self.path(name)?).await {
            Err(object_store::Error::NotFound { .. }) => Ok(None),
            found => found.map(Some).map_err(|error| self.failure(error)),
        }
    }

    /// An object that no longer has the entity tag counts as not found.
    pub async fn read(&self, name: &str, range: Option<Range<u64>>, tag: Option<String>) -> io::Result<Outgoing> {
        if range.as_ref().is_some_and(Range::is_empty) {
            return Ok(futures::stream::empty().boxed());
        }
        let options = GetOptions::new().with_range(range).with_if_match(tag);
        let found = self.objects.get_opts(&self.path(name)?, options).await.map_err(|error| self.failure(error))?;
        let remote = self.clone();
        Ok(found.into_stream().map_err(move |error| remote.failure(error)).boxed())
    }

    pub fn writer(&self, name: &str, content_type: Option<&str>) -> io::Result<Writer> {
        Ok(Writer::new(self.clone(), self.path(name)?, content_type))
    }

    pub async fn delete(&self, name: &str) -> io::Result<()> {
        self.objects.delete(&self.path(name)?).await.map_err(|error| self.failure(error))
    }

    /// The last parts of the names of the objects under a folder.
    pub async fn names(&self, folder: &str) -> io::Result<Vec<String>> {
        let objects = self.objects.list(Some(&self.path(folder)?));
        let names = objects.map_ok(|object| object.location.filename().unwrap_or_default().to_owned());
        names.try_collect().await.map_err(|error| self.failure(error))
    }

    pub fn failure(&self, error: object_store::Error) -> io::Error {
        let kind = match error {
            object_store::Error::NotFound { .. } | object_store::Error::Precondition { .. } => io::ErrorKind::NotFound,
            object_store::Error::AlreadyExists { .. } => io::ErrorKind::AlreadyExists,
            _ => io::ErrorKind::Other,
        };
        let cause = self.secrets.iter().fold(describe(&error), |text, secret| text.replace(secret, "(hidden)"));
        io::Error::new(kind, Error::unavailable(format!("The object store {} failed: {cause}", self.label)))
    }
}

/// The error with its first cause. Of a server's XML only the code is kept, since S3 echoes credentials in the rest.
fn describe(error: &(dyn std::error::Error + 'static)) -> String {
    let text = error.to_string();
    if let Some((start, xml)) = text.split_once('<') {
        let code = xml.split_once("Code>").and_then(|(_, rest)| rest.split('<').next());
        return format!("{start}{}", code.unwrap_or_default());
    }
    match std::iter::successors(error.source(), |error| error.source()).last().map(ToString::to_string) {
        Some(cause) if !text.contains(&cause) => format!("{text}: {cause}"),
        _ => text,
    }
}
