//! From a method and a path to a handler.

use axum::body::Body;
use http::{Request, Response};
use percent_encoding::percent_decode_str;
use serde_json::json;

use crate::body::Incoming;
use crate::call::{Call, Reply, header, json_reply};
use crate::copy::{Place, Transfer};
use crate::{Access, Error, Result, Storage, options};

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Surface {
    Json,
    Upload,
    Download,
    Batch,
}

impl Surface {
    /// The surface that owns the path, and the rest of the path.
    pub fn of(path: &str) -> Option<(Self, &str)> {
        let roots = [
            ("/storage/v1", Self::Json),
            ("/upload/storage/v1", Self::Upload),
            ("/resumable/upload/storage/v1", Self::Upload),
            ("/download/storage/v1", Self::Download),
            ("/batch/storage/v1", Self::Batch),
        ];
        roots.into_iter().find_map(|(root, surface)| {
            let rest = path.strip_prefix(root)?;
            (rest.is_empty() || rest.starts_with('/')).then_some((surface, rest))
        })
    }
}

impl Storage {
    pub(crate) async fn answer(&self, access: Access, request: Request<Body>) -> Response<Body> {
        let (head, body) = request.into_parts();
        let is_json = Surface::of(head.uri.path()).is_some();
        let answer = async {
            let mut body = Incoming::decode(body, header(&head.headers, "content-encoding"))?;
            let reply = async {
                let mut call = Call::new(access, head)?;
                if !is_json {
                    return self.route_xml(&call).await;
                }
                call.read_query_from(&mut body).await?;
                call.render(self.route(&call, &mut body)).await
            };
            let reply = reply.await;
            body.discard().await;
            reply
        };
        answer.await.unwrap_or_else(if is_json { Error::into_response } else { Error::into_xml })
    }

    async fn route(&self, call: &Call, body: &mut Incoming) -> Reply {
        let (surface, rest) = Surface::of(&call.path).ok_or_else(|| unbuilt(call))?;
        options::refuse_unsupported(call)?;
        if surface == Surface::Upload
            && let Some(id) = call.parameters.text("upload_id")
        {
            return self.continue_upload(call, id, body).await;
        }
        if matches!(call.access, Access::UploadSession) {
            return Err(Error::forbidden("An upload's URL gives access to that upload only."));
        }
        if surface == Surface::Json {
            return self.route_json(call, rest, body).await;
        }
        let segments = segments(rest)?;
        let segments: Vec<&str> = segments.iter().map(String::as_str).collect();
        match (surface, call.method.as_str(), segments.as_slice()) {
            (Surface::Upload, "POST" | "PUT", ["b", bucket, "o"]) => self.upload(call, bucket, body).await,
            (Surface::Download, "GET" | "HEAD", ["b", bucket, "o", name]) => self.download(call, bucket, name).await,
            (Surface::Batch, "POST", []) => self.batch(call, body).await,
            _ => Err(unbuilt(call)),
        }
    }

    pub(crate) async fn route_json(&self, call: &Call, path: &str, body: &mut Incoming) -> Reply {
        let segments = segments(path)?;
        let segments: Vec<&str> = segments.iter().map(String::as_str).collect();
        let wants_media = call.parameters.text("alt") == Some("media");
        match (call.method.as_str(), segments.as_slice()) {
            ("GET", ["b"]) => self.list_buckets(call).await,
            ("POST", ["b"]) => self.insert_bucket(call, body).await,
            ("GET", ["b", bucket]) => self.get_bucket(call, bucket).await,
            ("PATCH" | "PUT", ["b", bucket]) => self.change_bucket(call, bucket, body).await,
            ("DELETE", ["b", bucket]) => self.delete_bucket(call, bucket).await,
            ("GET", ["b", bucket, "storageLayout"]) => self.storage_layout(call, bucket).await,
            // None can be made, so there are none. gcloud and Terraform ask before they delete.
            ("GET", ["b", bucket, collection @ ("anywhereCaches" | "managedFolders")]) => {
                self.bucket(call, bucket).await?;
                json_reply(json!({"kind": format!("storage#{collection}")}))
            }
            ("GET", ["b", bucket, "anywhereCaches" | "managedFolders", name]) => {
                self.bucket(call, bucket).await?;
                Err(Error::not_found(format!("{name} does not exist.")))
            }
            ("GET", ["b", bucket, "o"]) => self.list_objects(call, bucket).await,
            ("GET" | "HEAD", ["b", bucket, "o", name]) if wants_media => self.download(call, bucket, name).await,
            ("GET", ["b", bucket, "o", name]) => self.get_object(call, bucket, name).await,
            ("PATCH" | "PUT", ["b", bucket, "o", name]) => self.change_object(call, bucket, name, body).await,
            ("DELETE", ["b", bucket, "o", name]) => self.delete_object(call, bucket, name).await,
            ("POST", ["b", bucket, "o", name, "compose"]) => self.compose(call, Place { bucket, name }, body).await,
            ("POST", ["b", bucket, "o", name, verb @ ("copyTo" | "rewriteTo"), "b", to_bucket, "o", to_name]) => {
                let how = if *verb == "copyTo" { Transfer::Copy } else { Transfer::Rewrite };
                self.transfer(call, how, Place { bucket, name }, Place { bucket: to_bucket, name: to_name }, body).await
            }
            ("POST", ["b", bucket, "o", name, "moveTo", "o", to_name]) => {
                self.transfer(call, Transfer::Move, Place { bucket, name }, Place { bucket, name: to_name }, body).await
            }
            _ => Err(unbuilt(call)),
        }
    }
}

fn segments(path: &str) -> Result<Vec<String>> {
    path.split_terminator('/').skip(1).map(decode).collect()
}

pub(crate) fn decode(text: &str) -> Result<String> {
    percent_decode_str(text).decode_utf8().map(String::from).map_err(|_| Error::invalid("The path is not UTF-8."))
}

fn unbuilt(call: &Call) -> Error {
    Error::unserved(format!("Hearth does not serve {} {}.", call.method, call.path))
}
