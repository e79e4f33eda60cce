//! Preconditions on generations, metagenerations and entity tags.

use http::StatusCode;
use serde::{Deserialize, Serialize};

use crate::call::Call;
use crate::catalog::Revision;
use crate::{Error, Result, repeats};

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Conditions {
    generation: Option<u64>,
    not_generation: Option<u64>,
    metageneration: Option<u64>,
    not_metageneration: Option<u64>,
    etags: Option<String>,
    not_etags: Option<String>,
    /// The digest of the request that has them, which is not refused because of what its own earlier try did.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub request: Option<String>,
}

impl Conditions {
    pub fn of(call: &Call) -> Result<Self> {
        let conditions = Self {
            etags: call.header("if-match").map(str::to_owned),
            not_etags: call.header("if-none-match").map(str::to_owned),
            ..Self::on_generations(call)?
        };
        let request = repeats::id(call).map(|id| repeats::digest(&(id, &call.path, &conditions))).transpose()?;
        Ok(Self { request, ..conditions })
    }

    /// From the JSON API's parameters and the XML API's headers.
    pub fn on_generations(call: &Call) -> Result<Self> {
        let given = Self::with_prefix(call, "if")?;
        let either = |parameter: Option<u64>, header: &str| match (parameter, call.number_in(header)?) {
            (Some(one), Some(other)) if one != other => Err(Error::invalid(format!("{header} contradicts the query."))),
            (one, other) => Ok(one.or(other)),
        };
        Ok(Self {
            generation: either(given.generation, "x-goog-if-generation-match")?,
            metageneration: either(given.metageneration, "x-goog-if-metageneration-match")?,
            ..given
        })
    }

    /// Adds what else a repeat of the request must have alike, since a client may give several requests one id.
    pub fn tell_apart_by(&mut self, details: &impl Serialize) -> Result<()> {
        self.request = self.request.as_ref().map(|request| repeats::digest(&(request, details))).transpose()?;
        Ok(())
    }

    pub fn of_source(call: &Call) -> Result<Self> {
        Self::with_prefix(call, "ifSource")
    }

    pub fn on_generation(generation: Option<u64>) -> Self {
        Self { generation, ..Self::default() }
    }

    pub fn wants_absence(&self) -> bool {
        self.generation == Some(0)
    }

    fn with_prefix(call: &Call, prefix: &str) -> Result<Self> {
        let number = |name| call.parameters.number(&format!("{prefix}{name}"));
        Ok(Self {
            generation: number("GenerationMatch")?,
            not_generation: number("GenerationNotMatch")?,
            metageneration: number("MetagenerationMatch")?,
            not_metageneration: number("MetagenerationNotMatch")?,
            ..Self::default()
        })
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
        if unchanged { Err(Error::new(StatusCode::NOT_MODIFIED, "notModified", "Not modified.")) } else { Ok(()) }
    }
}

/// Whether the value of an `If-Match` or an `If-None-Match` covers the entity tag.
pub(crate) fn lists(list: &str, tag: &str) -> bool {
    list.split(',').map(|it| it.trim().trim_start_matches("W/").trim_matches('"')).any(|it| it == "*" || it == tag)
}

pub(crate) fn unmet() -> Error {
    Error::new(StatusCode::PRECONDITION_FAILED, "conditionNotMet", "At least one of the preconditions did not hold.")
}
