//! Reads a request's preconditions from its parameters and headers.

use crate::api::call::Call;
use crate::api::idempotency;
use crate::error::{Error, Result};
use crate::model::conditions::{self, Conditions};
use crate::model::requests::ObjectQuery;
use crate::repository::Repository;

pub(crate) fn of(call: &Call) -> Result<Conditions> {
    let conditions = Conditions {
        etags: call.header("if-match").map(str::to_owned),
        not_etags: call.header("if-none-match").map(str::to_owned),
        ..on_generations(call)?
    };
    let request =
        idempotency::request_id(call).map(|id| conditions::digest(&(id, &call.path, &conditions))).transpose()?;
    Ok(Conditions { request, ..conditions })
}

/// From the JSON API's parameters and the XML API's headers.
pub(crate) fn on_generations(call: &Call) -> Result<Conditions> {
    let given = with_prefix(call, "if")?;
    let either = |parameter: Option<u64>, header: &str| match (parameter, call.number_in(header)?) {
        (Some(one), Some(other)) if one != other => Err(Error::invalid(format!("{header} contradicts the query."))),
        (one, other) => Ok(one.or(other)),
    };
    Ok(Conditions {
        generation: either(given.generation, "x-goog-if-generation-match")?,
        metageneration: either(given.metageneration, "x-goog-if-metageneration-match")?,
        ..given
    })
}

pub(crate) fn of_source(call: &Call) -> Result<Conditions> {
    with_prefix(call, "ifSource")
}

fn with_prefix(call: &Call, prefix: &str) -> Result<Conditions> {
    let number = |name| call.parameters.number(&format!("{prefix}{name}"));
    Ok(Conditions {
        generation: number("GenerationMatch")?,
        not_generation: number("GenerationNotMatch")?,
        metageneration: number("MetagenerationMatch")?,
        not_metageneration: number("MetagenerationNotMatch")?,
        ..Conditions::default()
    })
}

/// The object that the request names, in a bucket that the caller may use.
pub(crate) async fn wanted<'a>(
    repository: &Repository,
    call: &Call,
    bucket: &'a str,
    name: &'a str,
) -> Result<ObjectQuery<'a>> {
    call.bucket(repository, bucket).await?;
    let generation = call.parameters.number("generation")?.filter(|generation| *generation != 0);
    Ok(ObjectQuery { bucket, name, generation, conditions: of(call)? })
}
