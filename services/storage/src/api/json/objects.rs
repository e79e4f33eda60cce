//! Reading, changing and deleting an object's metadata.

use http::Method;
use serde_json::Value;

use crate::api::call::{Call, Reply, empty_reply, json_reply};
use crate::api::preconditions;
use crate::backend::stream::{Incoming, Source};
use crate::model::fields::{self, Fields};
use crate::model::resources::{Object, Revision};
use crate::model::{checksum, names};
use crate::repository::Repository;

pub(crate) async fn get_object(repository: &Repository, call: &Call, bucket: &str, name: &str) -> Reply {
    let wanted = preconditions::wanted(repository, call, bucket, name).await?;
    json_reply(resource(call, &wanted.pick(repository.find_object(bucket, name).await?, |object| &object.revision)?))
}

pub(crate) async fn change_object(
    repository: &Repository,
    call: &Call,
    bucket: &str,
    name: &str,
    body: &mut Incoming,
) -> Reply {
    let sent = body.json().await?;
    let wanted = preconditions::wanted(repository, call, bucket, name).await?;
    let change = |object: &mut Object| {
        let mut base = object.fields.clone();
        base.retain(|field, _| call.method == Method::PATCH || field == "storageClass");
        object.fields = fields::OBJECT.patch(base, &sent)?;
        object.revision.touch();
        Ok(())
    };
    if let Some(mount) = repository.mounts.get(bucket) {
        return json_reply(resource(call, &mount.change(&repository.catalog, &wanted, change).await?));
    }
    loop {
        let mut object = repository.catalog.object(&wanted).await?;
        change(&mut object.record)?;
        if repository.catalog.try_commit(vec![object.put()?]).await? {
            return json_reply(resource(call, &object));
        }
    }
}

pub(crate) async fn delete_object(repository: &Repository, call: &Call, bucket: &str, name: &str) -> Reply {
    let wanted = preconditions::wanted(repository, call, bucket, name).await?;
    if let Some(mount) = repository.mounts.get(bucket) {
        return mount.delete(&repository.catalog, &wanted).await.and(empty_reply());
    }
    loop {
        let object = repository.catalog.object(&wanted).await?;
        if repository.catalog.try_commit(vec![object.delete()]).await? {
            repository.catalog.discard_blobs(vec![&object]).await;
            return empty_reply();
        }
    }
}

/// The fields that buckets and objects share.
pub(crate) fn common_resource(kind: &str, name: &str, revision: &Revision, fields: &Fields) -> Value {
    let mut resource = Value::Object(fields.clone());
    resource["kind"] = kind.into();
    resource["name"] = name.into();
    resource["generation"] = revision.generation.to_string().into();
    resource["metageneration"] = revision.metageneration.to_string().into();
    resource["etag"] = revision.etag().into();
    resource["timeCreated"] = format!("{:.3}", revision.created).into();
    resource["updated"] = format!("{:.3}", revision.updated).into();
    resource
}

pub(crate) fn resource(call: &Call, object: &Object) -> Value {
    let Object { bucket, name, revision, fields, content, .. } = object;
    let (origin, generation) = (&call.origin, revision.generation);
    let path = format!("storage/v1/b/{bucket}/o/{}", names::path_segment(name));
    let mut resource = common_resource("storage#object", name, revision, fields);
    resource["id"] = format!("{bucket}/{name}/{generation}").into();
    resource["bucket"] = bucket.as_str().into();
    resource["selfLink"] = format!("{origin}/{path}").into();
    resource["mediaLink"] = format!("{origin}/download/{path}?generation={generation}&alt=media").into();
    resource["size"] = content.size.to_string().into();
    if let Some(crc32c) = content.crc32c {
        resource["crc32c"] = checksum::crc32c_text(crc32c).into();
    }
    if let Some(md5) = &content.md5 {
        resource["md5Hash"] = md5.as_str().into();
    }
    if let Some(components) = content.components {
        resource["componentCount"] = components.into();
    }
    resource
}
