//! Objects made from other objects: copy, rewrite, move and compose.

use std::collections::HashMap;
use std::io;

use futures::StreamExt;
use hearth_store::Write;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::appender::MAX_OBJECT_BYTES;
use crate::body::{Incoming, Outgoing, Source};
use crate::call::{Call, Reply, Right, json_reply};
use crate::catalog::{Content, Object, Record, Target, Wanted};
use crate::conditions::Conditions;
use crate::fields::{self, Fields};
use crate::mount::Mount;
use crate::{Error, Result, Storage, checksum, holds, names, objects, repeats};

const MAX_COMPOSE_SOURCES: usize = 32;

#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Place<'a> {
    pub bucket: &'a str,
    pub name: &'a str,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Transfer {
    Copy,
    Rewrite,
    Move,
}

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

impl Storage {
    async fn target(&self, call: &Call, place: Place<'_>, sent: &Fields) -> Result<Target> {
        let bucket = self.bucket(call, place.bucket).await?.record;
        names::check_object(place.name)?;
        let fields = fields::OBJECT.patch(Fields::new(), sent)?;
        Ok(Target { bucket, name: place.name.into(), fields, conditions: Conditions::of(call)? })
    }

    pub(crate) async fn transfer(
        &self,
        call: &Call,
        how: Transfer,
        from: Place<'_>,
        to: Place<'_>,
        body: &mut Incoming,
    ) -> Reply {
        if how == Transfer::Move && from == to {
            return Err(Error::invalid("An object cannot be moved onto itself."));
        }
        let sent = body.json().await?;
        self.bucket_for(call, Right::Read, from.bucket).await?;
        let mut requested = self.target(call, to, &sent).await?;
        let generation = call.parameters.number("sourceGeneration")?;
        let wanted =
            Wanted { bucket: from.bucket, name: from.name, generation, conditions: Conditions::of_source(call)? };
        requested.conditions.tell_apart_by(&(generation, &wanted.conditions, &sent))?;
        let is_pinned = generation.is_some() || call.parameters.text("ifSourceGenerationMatch").is_some();
        if how == Transfer::Move && is_pinned && requested.conditions.request.is_none() {
            // A generation can be moved only once, so the request itself is as good as an id.
            let request = (&call.path, generation, &wanted.conditions, &requested.conditions, &sent);
            requested.conditions.request = Some(repeats::digest(&request)?);
        }
        let object = match (self.mounts.get(from.bucket), how) {
            (Some(mount), Transfer::Move) => self.move_file(call, mount, &wanted, &requested).await?,
            (None, _) if !self.mounts.contains_key(to.bucket) => {
                self.once(call, &requested, self.share_blob(how, &wanted, &requested)).await?
            }
            _ => self.once(call, &requested, self.copy_bytes(how, &wanted, &requested)).await?,
        };
        let (resource, size) = (objects::resource(call, &object), object.content.size.to_string());
        json_reply(match how {
            Transfer::Copy | Transfer::Move => resource,
            Transfer::Rewrite => json!({
                "kind": "storage#rewriteResponse",
                "done": true,
                "objectSize": size,
                "totalBytesRewritten": size,
                "resource": resource,
            }),
        })
    }

    async fn share_blob(&self, how: Transfer, wanted: &Wanted<'_>, requested: &Target) -> Result<Object> {
        loop {
            let mut source = self.catalog.object(wanted).await?;
            let mut draft =
                self.catalog.draft(&inherit(how, requested, &source), &source.blob, &source.content).await?;
            let on_source = match how {
                Transfer::Move => source.delete(),
                _ if source.is_shared => Write::Expect(source.key(), source.version),
                _ => {
                    // No client sees this change, so it is not the caller's.
                    source.record.is_shared = true;
                    self.own_catalog().try_commit(vec![source.put()?]).await?;
                    continue;
                }
            };
            draft.object.record.is_shared = source.is_shared;
            if let Some(object) = self.catalog.publish(draft, None, vec![on_source]).await? {
                return Ok(object);
            }
        }
    }

    /// To or from a mounted bucket.
    async fn copy_bytes(&self, how: Transfer, wanted: &Wanted<'_>, requested: &Target) -> Result<Object> {
        let (source, mut bytes) = self.read(wanted, |_| None).await?;
        let target = inherit(how, requested, &source);
        let (staged, checksums) = self.stage(&target, &mut bytes).await?;
        check_whole(checksums.size(), source.content.size)?;
        self.publish(&target, staged, &Content::from(&checksums), None).await
    }

    async fn move_file(&self, call: &Call, mount: &Mount, wanted: &Wanted<'_>, requested: &Target) -> Result<Object> {
        let (catalog, own) = (&self.catalog, &self.own_catalog());
        if mount.can_rename(wanted.name, &requested.name) {
            let fields = |source: &Object| inherit(Transfer::Move, requested, source).fields;
            return self.once(call, requested, mount.rename(catalog, own, wanted, requested, fields)).await;
        }
        // This takes two steps. Both ends are signed with the request, so that its next try can take the second.
        let mut requested = requested.clone();
        let request = requested.conditions.request.get_or_insert_with(holds::new_id).clone();
        let copy = async {
            let source = mount.sign(own, wanted, &request).await?;
            let wanted =
                Wanted { generation: Some(source.revision.generation), ..Wanted::any(wanted.bucket, wanted.name) };
            let mut object = self.copy_bytes(Transfer::Move, &wanted, &requested).await?;
            // A placeholder is written with no note.
            if object.name.ends_with('/') && mount.find(own, &object.name).await?.is_some() {
                object = mount.sign(own, &Wanted::any(&object.bucket, &object.name), &request).await?;
            }
            self.delete_spent(mount, &source).await.map(|()| object)
        };
        let object = self.once(call, &requested, copy).await?;
        if let Some(source) = mount.find(catalog, wanted.name).await?.filter(|source| source.request == object.request)
        {
            self.delete_spent(mount, &source).await?;
        }
        Ok(object)
    }

    /// A source that has been replaced or deleted since it was read is left as it is.
    async fn delete_spent(&self, mount: &Mount, source: &Object) -> Result<()> {
        let wanted =
            Wanted { generation: Some(source.revision.generation), ..Wanted::any(&source.bucket, &source.name) };
        match mount.delete(&self.catalog, &wanted).await {
            Err(error) if error.status() != http::StatusCode::NOT_FOUND => Err(error),
            _ => Ok(()),
        }
    }

    pub(crate) async fn compose(&self, call: &Call, place: Place<'_>, body: &mut Incoming) -> Reply {
        let body = Value::from(body.json().await?);
        let request = ComposeRequest::deserialize(&body)
            .map_err(|error| Error::invalid(format!("The compose request is not valid: {error}.")))?;
        if !(1..=MAX_COMPOSE_SOURCES).contains(&request.source_objects.len()) {
            return Err(Error::invalid(format!("sourceObjects must have 1 to {MAX_COMPOSE_SOURCES} entries.")));
        }
        let sent = request.destination.clone().unwrap_or_default();
        let mut target = self.target(call, place, &sent).await?;
        target.conditions.tell_apart_by(&body)?;
        let object = match self.mounts.get(place.bucket) {
            Some(mount) => self.once(call, &target, self.compose_bytes(mount, &request, &target)).await?,
            None => self.once(call, &target, self.compose_blobs(&request, &target)).await?,
        };
        json_reply(objects::resource(call, &object))
    }

    async fn compose_blobs(&self, request: &ComposeRequest, target: &Target) -> Result<Object> {
        let mut incomplete = Vec::new();
        loop {
            let (mut ids, mut spent, mut first) = (Vec::new(), HashMap::new(), None);
            let (mut size, mut crc32c, mut components) = (0, Some(0), 0_u32);
            for source in &request.source_objects {
                let object = self.catalog.object(&source.wanted(&target.bucket.name)?).await?;
                let content = &object.content;
                first.get_or_insert(content.crc32c);
                size += content.size;
                crc32c = crc32c
                    .zip(content.crc32c)
                    .map(|(start, end)| crc32c::crc32c_combine(start, end, content.size as usize));
                components = (components + content.components.unwrap_or(1)).min(i32::MAX.unsigned_abs());
                ids.push(object.blob.clone());
                if request.spends(source, target) {
                    spent.insert(&source.name, object);
                }
            }
            if size > MAX_OBJECT_BYTES {
                return Err(Error::too_large("The object", MAX_OBJECT_BYTES));
            }
            request.check_crc32c([crc32c, first.flatten()])?;
            let mut blob = match self.catalog.blobs.concatenate(ids.clone()).await {
                // A writer has replaced a source, so its record has changed too.
                Err(error) if error.kind() == io::ErrorKind::NotFound && ids != incomplete => {
                    incomplete = ids;
                    continue;
                }
                joined => joined?,
            };
            let content = Content { size, crc32c, md5: None, components: Some(components) };
            let draft = self.catalog.draft(target, &blob.id, &content).await?;
            let removals = spent.values().map(|object| object.delete()).collect();
            if let Some(object) = self.catalog.publish(draft, Some(&mut blob), removals).await? {
                self.catalog.discard_blobs(spent.values().map(|source| &source.record).collect()).await;
                return Ok(object);
            }
        }
    }

    async fn compose_bytes(&self, mount: &Mount, request: &ComposeRequest, target: &Target) -> Result<Object> {
        let (mut streams, mut spent, mut size, mut first) = (Vec::new(), Vec::new(), 0, None);
        for source in &request.source_objects {
            let (object, bytes) = self.read(&source.wanted(&target.bucket.name)?, |_| None).await?;
            first.get_or_insert(object.content.crc32c);
            size += object.content.size;
            streams.push(bytes);
            spent.extend(request.spends(source, target).then_some(object));
        }
        let (staged, checksums) = self.stage(target, &mut in_turn(streams)).await?;
        check_whole(checksums.size(), size)?;
        request.check_crc32c([Some(checksums.crc32c()), first.flatten()])?;
        let object = self.publish(target, staged, &Content::from(&checksums), None).await?;
        for source in &spent {
            self.delete_spent(mount, source).await?;
        }
        Ok(object)
    }
}

/// Metadata that is sent takes the place of the source's, but a new storage class alone does not.
fn inherit(how: Transfer, requested: &Target, source: &Object) -> Target {
    let mut target = requested.clone();
    if target.fields.keys().all(|field| field == "storageClass") {
        target.fields = source.fields.clone();
        target.fields.retain(|field, _| how == Transfer::Move || field != "storageClass");
        target.fields.extend(requested.fields.clone());
    }
    target
}

fn in_turn(streams: Vec<Outgoing>) -> Outgoing {
    futures::stream::iter(streams).flatten().boxed()
}

/// Another program can cut a mounted file short while it is read.
fn check_whole(read: u64, size: u64) -> Result<()> {
    if read == size { Ok(()) } else { Err(Error::unavailable("The source changed while it was read. Try again.")) }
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

    fn spends(&self, source: &ComposeSource, target: &Target) -> bool {
        self.delete_source_objects == Some(true) && source.name != target.name
    }
}

impl ComposeSource {
    fn wanted<'a>(&'a self, bucket: &'a str) -> Result<Wanted<'a>> {
        let generation = json_integer(&self.generation, "generation")?;
        let expected = json_integer(&self.object_preconditions["ifGenerationMatch"], "ifGenerationMatch")?;
        Ok(Wanted { bucket, name: &self.name, generation, conditions: Conditions::on_generation(expected) })
    }
}

/// Clients write a 64-bit integer as a number or as a string.
fn json_integer(value: &Value, field: &str) -> Result<Option<u64>> {
    match value.as_u64().or_else(|| value.as_str()?.parse().ok()) {
        None if !value.is_null() => Err(Error::invalid(format!("{field} in sourceObjects must be a whole number."))),
        number => Ok(number),
    }
}
