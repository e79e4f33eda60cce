//! Preconditions on generations, metagenerations and entity tags.

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::error::{Error, ErrorKind, Result};
use crate::model::resources::Revision;

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Conditions {
    pub generation: Option<u64>,
    pub not_generation: Option<u64>,
    pub metageneration: Option<u64>,
    pub not_metageneration: Option<u64>,
    pub etags: Option<String>,
    pub not_etags: Option<String>,
    /// The digest of the request that has them, which is not refused because of what its own earlier try did.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub request: Option<String>,
}

impl Conditions {
    /// Adds what else a repeat of the request must have alike, since a client may give several requests one id.
    pub fn tell_apart_by(&mut self, details: &impl Serialize) -> Result<()> {
        self.request = self.request.as_ref().map(|request| digest(&(request, details))).transpose()?;
        Ok(())
    }

    pub fn on_generation(generation: Option<u64>) -> Self {
        Self { generation, ..Self::default() }
    }

    pub fn wants_absence(&self) -> bool {
        self.generation == Some(0)
    }

    /// `current` is `None` for a resource that does not exist, which has generation 0.
    pub fn check(&self, current: Option<&Revision>) -> Result<()> {
        let generation = current.map_or(0, |revision| revision.generation);
        let metageneration = current.map(|revision| revision.metageneration);
        let lists_etag = |list: &str| current.is_some_and(|revision| lists(list, &revision.etag()));
        let failed = self.generation.is_some_and(|wanted| wanted != generation)
            || self.metageneration.is_some_and(|wanted| wanted != metageneration.unwrap_or(0))
            || self.etags.as_deref().is_some_and(|list| !lists_etag(list))
            || (current.is_none() && self.not_generation.is_some());
        if failed {
            return Err(unmet());
        }
        let unchanged = self.not_generation == Some(generation)
            || (self.not_metageneration.is_some() && self.not_metageneration == metageneration)
            || self.not_etags.as_deref().is_some_and(lists_etag);
        if unchanged { Err(Error::new(ErrorKind::NotModified, "Not modified.")) } else { Ok(()) }
    }
}

/// Whether the value of an `If-Match` or an `If-None-Match` covers the entity tag.
pub(crate) fn lists(list: &str, tag: &str) -> bool {
    list.split(',').map(|it| it.trim().trim_start_matches("W/").trim_matches('"')).any(|it| it == "*" || it == tag)
}

pub(crate) fn unmet() -> Error {
    Error::new(ErrorKind::PreconditionFailed, "At least one of the preconditions did not hold.")
}

pub(crate) fn digest(request: &impl Serialize) -> Result<String> {
    Ok(hex::encode(Sha256::digest(serde_json::to_vec(request)?)))
}
