//! Uploads that take one request, and what all uploads share.

use bytes::Bytes;
use http::HeaderMap;
use serde_json::Value;

use crate::body::{Incoming, Source};
use crate::call::{Call, Reply, header, json_reply};
use crate::catalog::{Bucket, Content, Object, Target, no_bucket};
use crate::checksum::{Checksums, Claims};
use crate::commands::{self, Command};
use crate::conditions::Conditions;
use crate::fields::{self, Fields};
use crate::multipart::{Multipart, malformed};
use crate::range::{Chunk, Span};
use crate::{Error, Result, Storage, names, objects};

#[derive(Clone, Copy, PartialEq)]
enum Protocol {
    Media,
    Multipart,
    Resumable,
}

impl Protocol {
    /// A request can say it in several ways. To take the wrong one would store the envelope as the object.
    fn of(call: &Call) -> Result<Self> {
        let command = Command::of(call)?;
        if command.is_some_and(|command| command != Command::Start) {
            return Err(Error::invalid("X-Goog-Upload-Command must be start, except at an upload's URL."));
        }
        let mut found = None;
        for (source, name) in [
            ("uploadType", call.parameters.text("uploadType")),
            ("upload_protocol", call.parameters.text("upload_protocol")),
            ("X-Goog-Upload-Protocol", call.header("x-goog-upload-protocol")),
            ("X-Goog-Upload-Command", command.map(|_| "resumable")),
        ] {
            let protocol = match name {
                None => continue,
                Some("media" | "raw") => Self::Media,
                Some("multipart") => Self::Multipart,
                Some("resumable") => Self::Resumable,
                Some(_) => return Err(Error::invalid(format!("{source} must be media, multipart or resumable."))),
            };
            match found.replace((source, protocol)) {
                Some((other, was)) if was != protocol => {
                    return Err(Error::invalid(format!("{source} contradicts {other}.")));
                }
                _ => {}
            }
        }
        match found {
            Some((_, protocol)) => Ok(protocol),
            None if call.path.starts_with("/resumable/") => Ok(Self::Resumable),
            None if call.header("content-type").is_some_and(|it| it.starts_with("multipart/")) => {
                Err(Error::required("With a multipart body, uploadType"))
            }
            None => Ok(Self::Media),
        }
    }
}

impl Storage {
    pub(crate) async fn upload(&self, call: &Call, bucket: &str, body: &mut Incoming) -> Reply {
        let bucket = self.bucket(call, bucket).await?.record;
        let declared_type =
            ["x-upload-content-type", "x-goog-upload-header-content-type", "x-goog-upload-content-type"];
        let declared_type = declared_type.into_iter().find_map(|name| call.header(name));
        let content_type = call.header("content-type");
        let (target, claims, (staged, checksums)) = match Protocol::of(call)? {
            Protocol::Media => {
                let claims = Claims::default().and_headers(&call.headers)?;
                let target = target(call, bucket, Fields::new(), declared_type.or(content_type))?;
                let staged = self.stage(&target, body).await?;
                (target, claims, staged)
            }
            Protocol::Multipart => {
                let mut parts = Multipart::open(content_type, body).await?;
                parts.next_part().await?;
                let sent = parts.json().await?;
                let media = parts.next_part().await?.ok_or_else(|| malformed("it has no part for the content"))?;
                refuse_encoded(&media)?;
                let claims = Claims::in_resource(&sent).and_headers(&call.headers)?.and_headers(&media)?;
                let target = target(call, bucket, sent, header(&media, "content-type").or(declared_type))?;
                let written = self.stage(&target, &mut parts).await?;
                if parts.next_part().await?.is_some() {
                    return Err(malformed("it has more than two parts"));
                }
                (target, claims, written)
            }
            Protocol::Resumable => {
                let sent = body.json().await?;
                let claims = Claims::in_resource(&sent).and_headers(&call.headers)?;
                return self.start_upload(call, target(call, bucket, sent, declared_type)?, claims).await;
            }
        };
        check_size(call, checksums.size())?;
        claims.verify(&checksums)?;
        let object = self.publish(&target, staged, &Content::from(&checksums), None).await?;
        finished(call, &object)
    }

    pub(crate) async fn put_growing(&self, bucket: &str, name: &str, bytes: Bytes) -> Result<()> {
        names::check_object(name)?;
        let start = match self.find_object(bucket, name).await? {
            Some(old) if begins_with(bytes.clone(), &old).await? => Some(old),
            _ => None,
        };
        let bucket = self.find_bucket(bucket).await?.ok_or_else(|| no_bucket(bucket))?.record;
        let target = Target { bucket, name: name.into(), fields: Fields::new(), conditions: Conditions::default() };
        let (staged, checksums) = self.stage(&target, &mut Incoming::plain(bytes)).await?;
        self.publish(&target, staged, &Content::from(&checksums), start.as_ref()).await.map(drop)
    }
}

pub(crate) fn finished(call: &Call, object: &Object) -> Reply {
    Ok(commands::with_status(json_reply(objects::resource(call, object))?, "final", Some(object.content.size)))
}

/// The size of the whole object, if a header announces it.
pub(crate) fn declared_size(call: &Call) -> Result<Option<u64>> {
    let names = ["x-upload-content-length", "x-goog-upload-header-content-length", "x-goog-upload-content-length"];
    names.into_iter().find_map(|name| call.number_in(name).transpose()).transpose()
}

/// A request that stands alone must hold the whole object.
fn check_size(call: &Call, size: u64) -> Result<()> {
    let Chunk { span, total } = Chunk::parse(call.header("content-range"))?;
    if span != Span::Rest(0) && (span != Span::Exactly(0..size) || total != Some(size)) {
        return Err(Error::invalid("Content-Range names a part of the object, which needs uploadType=resumable."));
    }
    match declared_size(call)?.or(total).filter(|declared| *declared != size) {
        Some(declared) => Err(Error::invalid(format!("The content has {size} bytes, not the {declared} announced."))),
        None => Ok(()),
    }
}

fn refuse_encoded(part: &HeaderMap) -> Result<()> {
    for name in ["Content-Transfer-Encoding", "Content-Encoding"] {
        let is_plain = |value: &str| ["binary", "8bit", "7bit", "identity"].contains(&&*value.to_ascii_lowercase());
        if let Some(value) = header(part, name).filter(|value| !is_plain(value)) {
            return Err(Error::refused(&format!("a part's {name}: {value}")));
        }
    }
    Ok(())
}

/// Adds the metadata of the request's `x-goog-meta-` headers.
pub(crate) fn with_header_metadata(call: &Call, fields: Fields) -> Result<Fields> {
    let entry = |(name, value): (&http::HeaderName, &http::HeaderValue)| {
        let key = name.as_str().strip_prefix("x-goog-meta-")?;
        Some((key.to_owned(), Value::from(String::from_utf8_lossy(value.as_bytes()))))
    };
    let metadata = Value::Object(call.headers.iter().filter_map(entry).collect());
    fields::OBJECT.patch(fields, &Fields::from_iter([("metadata".to_owned(), metadata)]))
}

async fn begins_with(bytes: Bytes, object: &Object) -> Result<bool> {
    let Content { size, md5, .. } = object.content.clone();
    let compare = move || {
        usize::try_from(size).ok().and_then(|size| bytes.get(..size)).is_some_and(|start| {
            let mut checksums = Checksums::default();
            checksums.update(start);
            Some(checksums.md5()) == md5
        })
    };
    Ok(tokio::task::spawn_blocking(compare).await?)
}

fn target(call: &Call, bucket: Bucket, mut sent: Fields, content_type: Option<&str>) -> Result<Target> {
    let name = call.parameters.text("name").or(fields::text(&sent, "name"));
    let name = name.ok_or_else(|| Error::required("name"))?.to_owned();
    names::check_object(&name)?;
    for (field, fallback) in
        [("contentType", content_type), ("contentEncoding", call.parameters.text("contentEncoding"))]
    {
        if let (None, Some(fallback)) = (fields::text(&sent, field), fallback) {
            sent.insert(field.into(), fallback.into());
        }
    }
    let fields = with_header_metadata(call, fields::OBJECT.patch(Fields::new(), &sent)?)?;
    Ok(Target { bucket, name, fields, conditions: Conditions::of(call)? })
}
