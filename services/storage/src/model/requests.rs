//! What a read or a write names, whichever API it came through.

use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};
use crate::model::conditions::Conditions;
use crate::model::fields::Fields;
use crate::model::resources::{Bucket, Revision};

/// Where a new object goes, and what it is called.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Destination {
    /// As it was when the caller's access was checked.
    pub bucket: Bucket,
    pub name: String,
    pub fields: Fields,
    pub conditions: Conditions,
}

/// An object that a request asks for.
pub(crate) struct ObjectQuery<'a> {
    pub bucket: &'a str,
    pub name: &'a str,
    pub generation: Option<u64>,
    pub conditions: Conditions,
}

impl<'a> ObjectQuery<'a> {
    pub fn any(bucket: &'a str, name: &'a str) -> Self {
        Self { bucket, name, generation: None, conditions: Conditions::default() }
    }

    /// What was found under the name, if it has the generation and meets the conditions.
    pub fn pick<T>(&self, found: Option<T>, revision: impl Fn(&T) -> &Revision) -> Result<T> {
        let Self { bucket, name, generation, conditions } = self;
        let found = found
            .filter(|found| generation.is_none_or(|generation| generation == revision(found).generation))
            .ok_or_else(|| Error::not_found(format!("No such object: {bucket}/{name}")))?;
        conditions.check(Some(revision(&found)))?;
        Ok(found)
    }
}
