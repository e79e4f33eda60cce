//! The methods on buckets.

use hearth_store::{Key, Query, Write};
use http::Method;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::body::{Incoming, Source};
use crate::call::{Call, Reply, Right, empty_reply, json_reply};
use crate::catalog::{BUCKETS, Bucket, OBJECTS, Stored, no_bucket};
use crate::conditions::Conditions;
use crate::fields::{self, Fields};
use crate::{Access, Error, Result, Storage, listing, names, objects};

const MAX_PROJECT_BYTES: usize = 255;
/// How much of the hash of a project's id is in the names of its Dataproc buckets.
const HASH_BYTES: usize = 6;

impl Storage {
    /// Reads a bucket that the caller may use. Every method on a bucket or its objects starts here.
    pub(crate) async fn bucket(&self, call: &Call, name: &str) -> Result<Stored<Bucket>> {
        self.bucket_for(call, call.right(), name).await
    }

    pub(crate) async fn bucket_for(&self, call: &Call, right: Right, name: &str) -> Result<Stored<Bucket>> {
        let bucket = self.find_bucket(name).await?.ok_or_else(|| no_bucket(name))?;
        call.require(right, &bucket.project, &format!("the bucket {name}"))?;
        if let (Some(mount), Right::Write) = (self.mounts.get(name), right) {
            mount.check_writable()?;
        }
        Ok(bucket)
    }

    async fn checked_bucket(&self, call: &Call, name: &str) -> Result<Stored<Bucket>> {
        let bucket = self.bucket(call, name).await?;
        if call.right() == Right::Write && self.mounts.contains_key(name) {
            return Err(Error::invalid(format!(
                "The bucket {name} is mounted by --bucket, so it cannot be changed or deleted."
            )));
        }
        Conditions::of(call)?.check(Some(&bucket.revision))?;
        Ok(bucket)
    }

    pub(crate) async fn create_bucket(&self, project: &str, name: &str, sent: &Fields) -> Result<Bucket> {
        names::check_bucket(name)?;
        let mut fields = fields::BUCKET.patch(Fields::new(), sent)?;
        let location = fields::text(&fields, "location").unwrap_or("US").to_ascii_uppercase();
        fill_in(&mut fields, location);
        let record =
            Bucket { name: name.into(), project: project.into(), revision: self.catalog.new_revision(0), fields };
        let bucket = Stored { record, version: 0 };
        if self.mounts.contains_key(name) || !self.catalog.try_commit(vec![bucket.put()?]).await? {
            return Err(Error::conflict(format!("The bucket {name} already exists.")));
        }
        Ok(bucket.record)
    }

    /// Refuses `dataproc-staging-REGION-HASH` and `dataproc-temp-REGION-HASH`, unless the hash is of this project's id.
    /// Whoever took one would be sent the other project's programs, and could change them before they run.
    pub fn check_unreserved(project: &str, bucket: &str) -> Result<(), Error> {
        let rest = ["dataproc-staging-", "dataproc-temp-"].iter().find_map(|start| bucket.strip_prefix(start));
        match rest.and_then(|rest| hex::decode(rest.rsplit_once('-')?.1).ok()) {
            Some(hash) if hash.len() == HASH_BYTES && hash != Sha256::digest(project)[..HASH_BYTES] => {
                Err(Error::forbidden(format!("The name {bucket} is reserved for another project's Dataproc bucket.")))
            }
            _ => Ok(()),
        }
    }

    pub(crate) async fn insert_bucket(&self, call: &Call, body: &mut Incoming) -> Reply {
        let project = project(call)?;
        let sent = body.json().await?;
        let name = fields::text(&sent, "name").ok_or_else(|| Error::required("name"))?;
        if !matches!(call.access, Access::All) {
            Self::check_unreserved(project, name)?;
        }
        json_reply(resource(call, &self.create_bucket(project, name, &sent).await?))
    }

    pub(crate) async fn get_bucket(&self, call: &Call, name: &str) -> Reply {
        json_reply(resource(call, &self.checked_bucket(call, name).await?.record))
    }

    pub(crate) async fn list_buckets(&self, call: &Call) -> Reply {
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
        let documents = self.catalog.store.list(query).await?;
        let mut buckets =
            documents.iter().map(|document| Ok(Stored::read(document)?.record)).collect::<Result<Vec<Bucket>>>()?;
        let is_listed =
            |bucket: &&Bucket| bucket.project == project && bucket.name >= from && bucket.name.starts_with(prefix);
        buckets.extend(self.mounts.values().map(|mount| &mount.bucket).filter(is_listed).cloned());
        buckets.sort_by(|one, other| one.name.cmp(&other.name));
        let items = buckets.iter().take(size as usize).map(|bucket| resource(call, bucket)).collect();
        let next = buckets.get(size as usize).map(|bucket| bucket.name.as_str());
        json_reply(listing::page("storage#buckets", items, Vec::new(), next))
    }

    pub(crate) async fn change_bucket(&self, call: &Call, name: &str, body: &mut Incoming) -> Reply {
        let sent = body.json().await?;
        loop {
            let mut bucket = self.checked_bucket(call, name).await?;
            let location = location(&bucket).to_owned();
            if fields::text(&sent, "location").is_some_and(|sent| !sent.eq_ignore_ascii_case(&location)) {
                return Err(Error::invalid("A bucket's location cannot change."));
            }
            let base = if call.method == Method::PATCH { bucket.fields.clone() } else { Fields::new() };
            bucket.record.fields = fields::BUCKET.patch(base, &sent)?;
            fill_in(&mut bucket.record.fields, location);
            bucket.record.revision.touch();
            if self.catalog.try_commit(vec![bucket.put()?]).await? {
                return json_reply(resource(call, &bucket));
            }
        }
    }

    pub(crate) async fn delete_bucket(&self, call: &Call, name: &str) -> Reply {
        loop {
            let bucket = self.checked_bucket(call, name).await?;
            let writes = vec![bucket.delete(), Write::ExpectNoChildren(Key::new(OBJECTS, name))];
            match self.catalog.store.commit(writes).await {
                Ok(_) => return empty_reply(),
                Err(hearth_store::Error::Conflict(key)) if key.kind == OBJECTS => {
                    return Err(Error::conflict(format!("The bucket {name} is not empty.")));
                }
                Err(hearth_store::Error::Conflict(key)) if key.kind == BUCKETS => {}
                Err(error) => return Err(error.into()),
            }
        }
    }

    pub(crate) async fn storage_layout(&self, call: &Call, name: &str) -> Reply {
        let bucket = self.bucket(call, name).await?;
        json_reply(json!({
            "kind": "storage#storageLayout",
            "bucket": name,
            "location": location(&bucket),
            "locationType": location_type(&bucket),
            "hierarchicalNamespace": {"enabled": false},
        }))
    }
}

fn project(call: &Call) -> Result<&str> {
    let project = call.parameters.text("project").ok_or_else(|| Error::required("project"))?;
    if project.len() > MAX_PROJECT_BYTES {
        return Err(Error::invalid(format!("project is longer than {MAX_PROJECT_BYTES} bytes.")));
    }
    call.require(call.right(), project, &format!("the project {project}"))?;
    Ok(project)
}

fn fill_in(fields: &mut Fields, location: String) {
    fields.insert("location".into(), location.into());
    fields.entry("storageClass").or_insert("STANDARD".into());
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
