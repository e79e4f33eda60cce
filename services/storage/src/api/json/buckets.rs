//! The methods on buckets.

use hearth_store::{Key, Query, Write};
use http::Method;
use serde_json::{Value, json};

use crate::api::access::{Access, Right};
use crate::api::call::{Call, Reply, empty_reply, json_reply};
use crate::api::json::{listing, objects};
use crate::api::preconditions;
use crate::backend::stream::{Incoming, Source};
use crate::error::{Error, Result};
use crate::model::fields::{self, Fields};
use crate::model::kinds::{BUCKETS, OBJECTS};
use crate::model::names;
use crate::model::records::Stored;
use crate::model::resources::Bucket;
use crate::repository::Repository;

const MAX_PROJECT_BYTES: usize = 255;

async fn checked_bucket(repository: &Repository, call: &Call, name: &str) -> Result<Stored<Bucket>> {
    let bucket = call.bucket(repository, name).await?;
    if call.right() == Right::Write && repository.mounts.contains_key(name) {
        return Err(Error::invalid(format!(
            "The bucket {name} is mounted by --bucket, so it cannot be changed or deleted."
        )));
    }
    preconditions::of(call)?.check(Some(&bucket.revision))?;
    Ok(bucket)
}

pub(crate) async fn insert_bucket(repository: &Repository, call: &Call, body: &mut Incoming) -> Reply {
    let project = project(call)?;
    let sent = body.json().await?;
    let name = fields::text(&sent, "name").ok_or_else(|| Error::required("name"))?;
    if !matches!(call.access, Access::All) {
        names::check_unreserved(project, name)?;
    }
    json_reply(resource(call, &repository.create_bucket(project, name, &sent).await?))
}

pub(crate) async fn get_bucket(repository: &Repository, call: &Call, name: &str) -> Reply {
    json_reply(resource(call, &checked_bucket(repository, call, name).await?.record))
}

pub(crate) async fn list_buckets(repository: &Repository, call: &Call) -> Reply {
    let prefix = call.parameters.text("prefix").unwrap_or_default();
    let size = listing::page_size(call)?;
    let (project, from) =
        (project(call)?, names::page_start(call.parameters.text("pageToken"))?.max(prefix.to_owned()));
    let query = Query {
        name_from: Some(from.clone()),
        name_before: names::after_prefix(prefix),
        limit: Some(size + 1),
        ..Query::of(BUCKETS).under(project)
    };
    let documents = repository.catalog.store.list(query).await?;
    let mut buckets =
        documents.iter().map(|document| Ok(Stored::read(document)?.record)).collect::<Result<Vec<Bucket>>>()?;
    let is_listed =
        |bucket: &&Bucket| bucket.project == project && bucket.name >= from && bucket.name.starts_with(prefix);
    buckets.extend(repository.mounts.values().map(|mount| &mount.bucket).filter(is_listed).cloned());
    buckets.sort_by(|one, other| one.name.cmp(&other.name));
    let items = buckets.iter().take(size as usize).map(|bucket| resource(call, bucket)).collect();
    let next = buckets.get(size as usize).map(|bucket| bucket.name.as_str());
    json_reply(listing::page("storage#buckets", items, Vec::new(), next))
}

pub(crate) async fn change_bucket(repository: &Repository, call: &Call, name: &str, body: &mut Incoming) -> Reply {
    let sent = body.json().await?;
    loop {
        let mut bucket = checked_bucket(repository, call, name).await?;
        let location = location(&bucket).to_owned();
        if fields::text(&sent, "location").is_some_and(|sent| !sent.eq_ignore_ascii_case(&location)) {
            return Err(Error::invalid("A bucket's location cannot change."));
        }
        let base = if call.method == Method::PATCH { bucket.fields.clone() } else { Fields::new() };
        bucket.record.fields = fields::BUCKET.patch(base, &sent)?;
        fields::complete_bucket(&mut bucket.record.fields, location);
        bucket.record.revision.touch();
        if repository.catalog.try_commit(vec![bucket.put()?]).await? {
            return json_reply(resource(call, &bucket));
        }
    }
}

pub(crate) async fn delete_bucket(repository: &Repository, call: &Call, name: &str) -> Reply {
    loop {
        let bucket = checked_bucket(repository, call, name).await?;
        let writes = vec![bucket.delete(), Write::ExpectNoChildren(Key::new(OBJECTS, name))];
        match repository.catalog.store.commit(writes).await {
            Ok(_) => return empty_reply(),
            Err(hearth_store::Error::Conflict(key)) if key.kind == OBJECTS => {
                return Err(Error::conflict(format!("The bucket {name} is not empty.")));
            }
            Err(hearth_store::Error::Conflict(key)) if key.kind == BUCKETS => {}
            Err(error) => return Err(error.into()),
        }
    }
}

pub(crate) async fn storage_layout(repository: &Repository, call: &Call, name: &str) -> Reply {
    let bucket = call.bucket(repository, name).await?;
    json_reply(json!({
        "kind": "storage#storageLayout",
        "bucket": name,
        "location": location(&bucket),
        "locationType": location_type(&bucket),
        "hierarchicalNamespace": {"enabled": false},
    }))
}

fn project(call: &Call) -> Result<&str> {
    let project = call.parameters.text("project").ok_or_else(|| Error::required("project"))?;
    if project.len() > MAX_PROJECT_BYTES {
        return Err(Error::invalid(format!("project is longer than {MAX_PROJECT_BYTES} bytes.")));
    }
    call.access.require(call.right(), project, &format!("the project {project}"))?;
    Ok(project)
}

fn location(bucket: &Bucket) -> &str {
    fields::text(&bucket.fields, "location").unwrap_or_default()
}

fn location_type(bucket: &Bucket) -> &'static str {
    match location(bucket) {
        region if region.contains('-') => "region",
        "US" | "EU" | "ASIA" if !bucket.fields.contains_key("customPlacementConfig") => "multi-region",
        _ => "dual-region",
    }
}

fn resource(call: &Call, bucket: &Bucket) -> Value {
    let mut resource = objects::common_resource("storage#bucket", &bucket.name, &bucket.revision, &bucket.fields);
    resource["id"] = bucket.name.as_str().into();
    resource["selfLink"] = format!("{}/storage/v1/b/{}", call.origin, bucket.name).into();
    resource["locationType"] = location_type(bucket).into();
    resource
}
