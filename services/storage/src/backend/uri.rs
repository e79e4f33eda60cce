//! Where bytes can be, as the command line spells it.

use std::fmt;
use std::path::PathBuf;
use std::str::FromStr;

use percent_encoding::percent_decode_str;

use crate::error::{Error, Result};
use crate::model::names;

const DEFAULT_PROJECT: &str = "local";

#[derive(Clone, Debug, PartialEq)]
pub enum StorageUri {
    Folder(PathBuf),
    /// `prefix` is empty, or ends in a slash.
    Remote {
        provider: Provider,
        bucket: String,
        prefix: String,
    },
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Provider {
    S3,
    CloudStorage,
}

impl StorageUri {
    /// Whether one is inside the other. Folders must have been resolved.
    pub(crate) fn overlaps(&self, other: &Self) -> bool {
        let [one, other] = [self, other].map(|place| format!("{}/", place.to_string().trim_end_matches('/')));
        one.starts_with(&other) || other.starts_with(&one)
    }
}

impl FromStr for StorageUri {
    type Err = Error;

    /// No error repeats the text, which could hold a password by mistake.
    fn from_str(text: &str) -> Result<Self> {
        let unknown = || Error::invalid("a place must be s3://BUCKET/PREFIX, gs://BUCKET/PREFIX or file:///FOLDER");
        let (provider, rest) = match text.split_once("://") {
            Some(("s3", rest)) => (Provider::S3, rest),
            Some(("gs", rest)) => (Provider::CloudStorage, rest),
            Some(("file", path)) if path.starts_with('/') => {
                return Ok(Self::Folder(
                    percent_decode_str(path).decode_utf8().map_err(|_| unknown())?.as_ref().into(),
                ));
            }
            None if !text.is_empty() && !text.split('/').take(1).any(|start| start.contains(':')) => {
                return Ok(Self::Folder(text.into()));
            }
            _ => return Err(unknown()),
        };
        let (bucket, prefix) = rest.split_once('/').unwrap_or((rest, ""));
        if names::check_bucket(bucket).is_err() || prefix.contains(['?', '#']) {
            return Err(Error::invalid(
                "a place has only a bucket's name and a prefix; credentials and the endpoint come from variables",
            ));
        }
        let prefix = if prefix.is_empty() || prefix.ends_with('/') { prefix.to_owned() } else { format!("{prefix}/") };
        if !prefix.is_empty() && !names::is_path(&prefix) {
            return Err(Error::invalid("a place's prefix cannot have an empty part, . or .., or a control character"));
        }
        Ok(Self::Remote { provider, bucket: bucket.into(), prefix })
    }
}

impl fmt::Display for StorageUri {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Folder(path) => write!(f, "file://{}", path.display()),
            Self::Remote { provider: Provider::S3, bucket, prefix } => write!(f, "s3://{bucket}/{prefix}"),
            Self::Remote { provider: Provider::CloudStorage, bucket, prefix } => write!(f, "gs://{bucket}/{prefix}"),
        }
    }
}

/// A bucket whose objects are the files of a place: `NAME=PLACE[,read-only][,project=ID]`.
#[derive(Clone, Debug, PartialEq)]
pub struct MountedBucket {
    pub name: String,
    pub uri: StorageUri,
    pub read_only: bool,
    pub project: String,
}

impl FromStr for MountedBucket {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let malformed = || Error::invalid("it must be NAME=PLACE[,read-only][,project=ID]");
        let (name, rest) = text.split_once('=').ok_or_else(malformed)?;
        names::check_bucket(name)?;
        let mut words = rest.split(',');
        let place = words.next().unwrap_or_default().parse()?;
        let mut bucket = Self { name: name.into(), uri: place, read_only: false, project: DEFAULT_PROJECT.into() };
        for option in words {
            match option.split_once('=') {
                None if option == "read-only" => bucket.read_only = true,
                Some(("project", project)) if !project.is_empty() => bucket.project = project.into(),
                _ => return Err(malformed()),
            }
        }
        Ok(bucket)
    }
}
