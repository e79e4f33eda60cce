//! The JSON API's methods on buckets and objects.

mod buckets;
mod compose;
mod copy;
pub(crate) mod glob;
mod listing;
pub(crate) mod objects;

use serde_json::json;

use crate::api::call::{Call, Reply, json_reply};
use crate::api::json::copy::{ObjectPath, Transfer};
use crate::api::{download, path};
use crate::backend::stream::Incoming;
use crate::error::Error;
use crate::repository::Repository;

pub(crate) async fn route(repository: &Repository, call: &Call, rest: &str, body: &mut Incoming) -> Reply {
    let segments = path::segments(rest)?;
    let segments: Vec<&str> = segments.iter().map(String::as_str).collect();
    let wants_media = call.parameters.text("alt") == Some("media");
    match (call.method.as_str(), segments.as_slice()) {
        ("GET", ["b"]) => buckets::list_buckets(repository, call).await,
        ("POST", ["b"]) => buckets::insert_bucket(repository, call, body).await,
        ("GET", ["b", bucket]) => buckets::get_bucket(repository, call, bucket).await,
        ("PATCH" | "PUT", ["b", bucket]) => buckets::change_bucket(repository, call, bucket, body).await,
        ("DELETE", ["b", bucket]) => buckets::delete_bucket(repository, call, bucket).await,
        ("GET", ["b", bucket, "storageLayout"]) => buckets::storage_layout(repository, call, bucket).await,
        // None can be made, so there are none. gcloud and Terraform ask before they delete.
        ("GET", ["b", bucket, collection @ ("anywhereCaches" | "managedFolders")]) => {
            call.bucket(repository, bucket).await?;
            json_reply(json!({"kind": format!("storage#{collection}")}))
        }
        ("GET", ["b", bucket, "anywhereCaches" | "managedFolders", name]) => {
            call.bucket(repository, bucket).await?;
            Err(Error::not_found(format!("{name} does not exist.")))
        }
        ("GET", ["b", bucket, "o"]) => listing::list_objects(repository, call, bucket).await,
        ("GET" | "HEAD", ["b", bucket, "o", name]) if wants_media => {
            download::download(repository, call, bucket, name).await
        }
        ("GET", ["b", bucket, "o", name]) => objects::get_object(repository, call, bucket, name).await,
        ("PATCH" | "PUT", ["b", bucket, "o", name]) => {
            objects::change_object(repository, call, bucket, name, body).await
        }
        ("DELETE", ["b", bucket, "o", name]) => objects::delete_object(repository, call, bucket, name).await,
        ("POST", ["b", bucket, "o", name, "compose"]) => {
            compose::compose(repository, call, ObjectPath { bucket, name }, body).await
        }
        ("POST", ["b", bucket, "o", name, verb @ ("copyTo" | "rewriteTo"), "b", to_bucket, "o", to_name]) => {
            let how = if *verb == "copyTo" { Transfer::Copy } else { Transfer::Rewrite };
            let (from, to) = (ObjectPath { bucket, name }, ObjectPath { bucket: to_bucket, name: to_name });
            copy::transfer(repository, call, how, from, to, body).await
        }
        ("POST", ["b", bucket, "o", name, "moveTo", "o", to_name]) => {
            let (from, to) = (ObjectPath { bucket, name }, ObjectPath { bucket, name: to_name });
            copy::transfer(repository, call, Transfer::Move, from, to, body).await
        }
        _ => Err(call.unserved()),
    }
}
