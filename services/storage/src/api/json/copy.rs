//! Objects made from other objects: copy, rewrite and move.

use hearth_store::Write;
use serde_json::json;

use crate::api::access::Right;
use crate::api::call::{Call, Reply, json_reply};
use crate::api::json::objects;
use crate::api::{idempotency, preconditions};
use crate::backend::stream::{Incoming, Source};
use crate::error::{Error, Result};
use crate::model::fields::{self, Fields};
use crate::model::records::Record;
use crate::model::requests::{Destination, ObjectQuery};
use crate::model::resources::{Content, Object};
use crate::model::{conditions, names};
use crate::mount::Mount;
use crate::repository::Repository;

#[derive(Clone, Copy, PartialEq)]
pub(crate) struct ObjectPath<'a> {
    pub bucket: &'a str,
    pub name: &'a str,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Transfer {
    Copy,
    Rewrite,
    Move,
}

pub(crate) async fn destination_of(
    repository: &Repository,
    call: &Call,
    path: ObjectPath<'_>,
    sent: &Fields,
) -> Result<Destination> {
    let bucket = call.bucket(repository, path.bucket).await?.record;
    names::check_object(path.name)?;
    let fields = fields::OBJECT.patch(Fields::new(), sent)?;
    Ok(Destination { bucket, name: path.name.into(), fields, conditions: preconditions::of(call)? })
}

pub(crate) async fn transfer(
    repository: &Repository,
    call: &Call,
    how: Transfer,
    from: ObjectPath<'_>,
    to: ObjectPath<'_>,
    body: &mut Incoming,
) -> Reply {
    if how == Transfer::Move && from == to {
        return Err(Error::invalid("An object cannot be moved onto itself."));
    }
    let sent = body.json().await?;
    call.bucket_for(repository, Right::Read, from.bucket).await?;
    let mut requested = destination_of(repository, call, to, &sent).await?;
    let generation = call.parameters.number("sourceGeneration")?;
    let wanted =
        ObjectQuery { bucket: from.bucket, name: from.name, generation, conditions: preconditions::of_source(call)? };
    requested.conditions.tell_apart_by(&(generation, &wanted.conditions, &sent))?;
    let names_generation = generation.is_some() || call.parameters.text("ifSourceGenerationMatch").is_some();
    if how == Transfer::Move && names_generation && requested.conditions.request.is_none() {
        // A generation can be moved only once, so the request itself is as good as an id.
        let request = (&call.path, generation, &wanted.conditions, &requested.conditions, &sent);
        requested.conditions.request = Some(conditions::digest(&request)?);
    }
    let object = match (repository.mounts.get(from.bucket), how) {
        (Some(mount), Transfer::Move) => move_file(repository, call, mount, &wanted, &requested).await?,
        (None, _) if !repository.mounts.contains_key(to.bucket) => {
            idempotency::once(repository, call, &requested, share_blob(repository, how, &wanted, &requested)).await?
        }
        _ => idempotency::once(repository, call, &requested, copy_bytes(repository, how, &wanted, &requested)).await?,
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

async fn share_blob(
    repository: &Repository,
    how: Transfer,
    wanted: &ObjectQuery<'_>,
    requested: &Destination,
) -> Result<Object> {
    loop {
        let mut source = repository.catalog.object(wanted).await?;
        let mut draft =
            repository.catalog.draft(&inherit(how, requested, &source), &source.blob, &source.content).await?;
        let on_source = match how {
            Transfer::Move => source.delete(),
            _ if source.is_shared => Write::Expect(source.key(), source.version),
            _ => {
                // No client sees this change, so it is not the caller's.
                source.record.is_shared = true;
                repository.own_catalog().try_commit(vec![source.put()?]).await?;
                continue;
            }
        };
        draft.object.record.is_shared = source.is_shared;
        if let Some(object) = repository.catalog.publish(draft, None, vec![on_source]).await? {
            return Ok(object);
        }
    }
}

/// To or from a mounted bucket.
async fn copy_bytes(
    repository: &Repository,
    how: Transfer,
    wanted: &ObjectQuery<'_>,
    requested: &Destination,
) -> Result<Object> {
    let (source, mut bytes) = repository.read(wanted, |_| None).await?;
    let destination = inherit(how, requested, &source);
    let (staged, checksums) = repository.stage(&destination, &mut bytes).await?;
    check_whole(checksums.size(), source.content.size)?;
    repository.publish(&destination, staged, &Content::from(&checksums), None).await
}

async fn move_file(
    repository: &Repository,
    call: &Call,
    mount: &Mount,
    wanted: &ObjectQuery<'_>,
    requested: &Destination,
) -> Result<Object> {
    let (catalog, own) = (&repository.catalog, &repository.own_catalog());
    if mount.can_rename(wanted.name, &requested.name) {
        let fields = |source: &Object| inherit(Transfer::Move, requested, source).fields;
        return idempotency::once(repository, call, requested, mount.rename(catalog, own, wanted, requested, fields))
            .await;
    }
    // This takes two steps. Both ends are signed with the request, so that its next try can take the second.
    let mut requested = requested.clone();
    let request = requested.conditions.request.get_or_insert_with(names::new_id).clone();
    let copy = async {
        let source = mount.sign(own, wanted, &request).await?;
        let wanted = ObjectQuery {
            generation: Some(source.revision.generation),
            ..ObjectQuery::any(wanted.bucket, wanted.name)
        };
        let mut object = copy_bytes(repository, Transfer::Move, &wanted, &requested).await?;
        // A placeholder is written with no note.
        if object.name.ends_with('/') && mount.find(own, &object.name).await?.is_some() {
            object = mount.sign(own, &ObjectQuery::any(&object.bucket, &object.name), &request).await?;
        }
        delete_spent(repository, mount, &source).await.map(|()| object)
    };
    let object = idempotency::once(repository, call, &requested, copy).await?;
    if let Some(source) = mount.find(catalog, wanted.name).await?.filter(|source| source.request == object.request) {
        delete_spent(repository, mount, &source).await?;
    }
    Ok(object)
}

/// A source that has been replaced or deleted since it was read is left as it is.
pub(crate) async fn delete_spent(repository: &Repository, mount: &Mount, source: &Object) -> Result<()> {
    let wanted =
        ObjectQuery { generation: Some(source.revision.generation), ..ObjectQuery::any(&source.bucket, &source.name) };
    match mount.delete(&repository.catalog, &wanted).await {
        Err(error) if error.status() != http::StatusCode::NOT_FOUND => Err(error),
        _ => Ok(()),
    }
}

/// Metadata that is sent takes the place of the source's, but a new storage class alone does not.
fn inherit(how: Transfer, requested: &Destination, source: &Object) -> Destination {
    let mut destination = requested.clone();
    if destination.fields.keys().all(|field| field == "storageClass") {
        destination.fields = source.fields.clone();
        destination.fields.retain(|field, _| how == Transfer::Move || field != "storageClass");
        destination.fields.extend(requested.fields.clone());
    }
    destination
}

/// Another program can cut a mounted file short while it is read.
pub(crate) fn check_whole(read: u64, size: u64) -> Result<()> {
    if read == size { Ok(()) } else { Err(Error::unavailable("The source changed while it was read. Try again.")) }
}
