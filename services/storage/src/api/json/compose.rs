//! Joins objects into a new one.

use std::collections::HashMap;
use std::io;

use futures::StreamExt;
use serde::Deserialize;
use serde_json::Value;

use crate::api::call::{Call, Reply, json_reply};
use crate::api::idempotency;
use crate::api::json::copy::{self, ObjectPath};
use crate::api::json::objects;
use crate::backend::appender::MAX_OBJECT_BYTES;
use crate::backend::stream::{Incoming, Outgoing, Source};
use crate::error::{Error, Result};
use crate::model::checksum;
use crate::model::conditions::Conditions;
use crate::model::fields::{self, Fields};
use crate::model::requests::{Destination, ObjectQuery};
use crate::model::resources::{Content, Object};
use crate::mount::Mount;
use crate::repository::Repository;

const MAX_COMPOSE_SOURCES: usize = 32;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ComposeRequest {
    destination: Option<Fields>,
    source_objects: Vec<ComposeSource>,
    delete_source_objects: Option<bool>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ComposeSource {
    name: String,
    #[serde(default)]
    generation: Value,
    #[serde(default)]
    object_preconditions: Value,
}

pub(crate) async fn compose(repository: &Repository, call: &Call, path: ObjectPath<'_>, body: &mut Incoming) -> Reply {
    let body = Value::from(body.json().await?);
    let request = ComposeRequest::deserialize(&body)
        .map_err(|error| Error::invalid(format!("The compose request is not valid: {error}.")))?;
    if !(1..=MAX_COMPOSE_SOURCES).contains(&request.source_objects.len()) {
        return Err(Error::invalid(format!("sourceObjects must have 1 to {MAX_COMPOSE_SOURCES} entries.")));
    }
    let sent = request.destination.clone().unwrap_or_default();
    let mut destination = copy::destination_of(repository, call, path, &sent).await?;
    destination.conditions.tell_apart_by(&body)?;
    let object = match repository.mounts.get(path.bucket) {
        Some(mount) => {
            idempotency::once(repository, call, &destination, compose_bytes(repository, mount, &request, &destination))
                .await?
        }
        None => {
            idempotency::once(repository, call, &destination, compose_blobs(repository, &request, &destination)).await?
        }
    };
    json_reply(objects::resource(call, &object))
}

async fn compose_blobs(repository: &Repository, request: &ComposeRequest, destination: &Destination) -> Result<Object> {
    let mut incomplete = Vec::new();
    loop {
        let (mut ids, mut spent, mut first) = (Vec::new(), HashMap::new(), None);
        let (mut size, mut crc32c, mut components) = (0, Some(0), 0_u32);
        for source in &request.source_objects {
            let object = repository.catalog.object(&source.wanted(&destination.bucket.name)?).await?;
            let content = &object.content;
            first.get_or_insert(content.crc32c);
            size += content.size;
            crc32c = crc32c
                .zip(content.crc32c)
                .map(|(start, end)| crc32c::crc32c_combine(start, end, content.size as usize));
            components = (components + content.components.unwrap_or(1)).min(i32::MAX.unsigned_abs());
            ids.push(object.blob.clone());
            if request.spends(source, destination) {
                spent.insert(&source.name, object);
            }
        }
        if size > MAX_OBJECT_BYTES {
            return Err(Error::too_large("The object", MAX_OBJECT_BYTES));
        }
        request.check_crc32c([crc32c, first.flatten()])?;
        let mut blob = match repository.catalog.blobs.concatenate(ids.clone()).await {
            // A writer has replaced a source, so its record has changed too.
            Err(error) if error.kind() == io::ErrorKind::NotFound && ids != incomplete => {
                incomplete = ids;
                continue;
            }
            joined => joined?,
        };
        let content = Content { size, crc32c, md5: None, components: Some(components) };
        let draft = repository.catalog.draft(destination, &blob.id, &content).await?;
        let removals = spent.values().map(|object| object.delete()).collect();
        if let Some(object) = repository.catalog.publish(draft, Some(&mut blob), removals).await? {
            repository.catalog.discard_blobs(spent.values().map(|source| &source.record).collect()).await;
            return Ok(object);
        }
    }
}

async fn compose_bytes(
    repository: &Repository,
    mount: &Mount,
    request: &ComposeRequest,
    destination: &Destination,
) -> Result<Object> {
    let (mut streams, mut spent, mut size, mut first) = (Vec::new(), Vec::new(), 0, None);
    for source in &request.source_objects {
        let (object, bytes) = repository.read(&source.wanted(&destination.bucket.name)?, |_| None).await?;
        first.get_or_insert(object.content.crc32c);
        size += object.content.size;
        streams.push(bytes);
        spent.extend(request.spends(source, destination).then_some(object));
    }
    let (staged, checksums) = repository.stage(destination, &mut chain(streams)).await?;
    copy::check_whole(checksums.size(), size)?;
    request.check_crc32c([Some(checksums.crc32c()), first.flatten()])?;
    let object = repository.publish(destination, staged, &Content::from(&checksums), None).await?;
    for source in &spent {
        copy::delete_spent(repository, mount, source).await?;
    }
    Ok(object)
}

fn chain(streams: Vec<Outgoing>) -> Outgoing {
    futures::stream::iter(streams).flatten().boxed()
}

impl ComposeRequest {
    /// Takes the result's checksum, and the first source's, which is the one that gcloud sends.
    fn check_crc32c(&self, accepted: [Option<u32>; 2]) -> Result<()> {
        match self.destination.as_ref().and_then(|sent| fields::text(sent, "crc32c")) {
            Some(sent) if !accepted.into_iter().flatten().any(|own| checksum::crc32c_text(own) == sent) => {
                Err(Error::invalid("The destination's crc32c does not match that of the joined sources."))
            }
            _ => Ok(()),
        }
    }

    fn spends(&self, source: &ComposeSource, destination: &Destination) -> bool {
        self.delete_source_objects == Some(true) && source.name != destination.name
    }
}

impl ComposeSource {
    fn wanted<'a>(&'a self, bucket: &'a str) -> Result<ObjectQuery<'a>> {
        let generation = json_integer(&self.generation, "generation")?;
        let expected = json_integer(&self.object_preconditions["ifGenerationMatch"], "ifGenerationMatch")?;
        Ok(ObjectQuery { bucket, name: &self.name, generation, conditions: Conditions::on_generation(expected) })
    }
}

/// Clients write a 64-bit integer as a number or as a string.
fn json_integer(value: &Value, field: &str) -> Result<Option<u64>> {
    match value.as_u64().or_else(|| value.as_str()?.parse().ok()) {
        None if !value.is_null() => Err(Error::invalid(format!("{field} in sourceObjects must be a whole number."))),
        number => Ok(number),
    }
}
