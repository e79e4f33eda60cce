//! The head of a request, and the plain replies.

use std::collections::HashMap;
use std::str::FromStr;

use axum::body::Body;
use axum::response::IntoResponse;
use hearth_aip::partial::Selection;
use http::request::Parts;
use http::{HeaderMap, HeaderValue, Method, Response, StatusCode, Uri};
use serde_json::Value;

use crate::api::access::{Access, Right};
use crate::backend::stream::{Incoming, MAX_JSON_BYTES, Source};
use crate::error::{Error, Result};
use crate::model::records::Stored;
use crate::model::resources::{Bucket, no_bucket};
use crate::repository::Repository;

/// A request extension that says that the request came over TLS, so that links in the reply use `https`.
#[derive(Clone, Copy, Debug)]
pub struct Tls;

pub(crate) type Reply = Result<Response<Body>>;

/// A reply's JSON, until [`Call::render`] has taken from it what the client asked for.
#[derive(Clone)]
struct Unrendered(Value);

pub(crate) fn json_reply(value: Value) -> Reply {
    Ok(Response::builder().extension(Unrendered(value)).body(Body::empty())?)
}

pub(crate) fn empty_reply() -> Reply {
    Ok(StatusCode::NO_CONTENT.into_response())
}

pub(crate) struct Call {
    pub access: Access,
    pub method: Method,
    pub path: String,
    pub parameters: Parameters,
    pub headers: HeaderMap,
    /// The scheme and authority by which the client reached the server.
    pub origin: String,
}

impl Call {
    pub fn new(access: Access, head: Parts) -> Result<Self> {
        let scheme = if head.extensions.get::<Tls>().is_some() { "https" } else { "http" };
        let host = header(&head.headers, "host").or(head.uri.authority().map(|authority| authority.as_str()));
        let origin = format!("{scheme}://{}", host.ok_or_else(|| Error::required("The Host header"))?);
        Self::at(origin, access, head.method, &head.uri, head.headers)
    }

    pub fn at(origin: String, access: Access, method: Method, uri: &Uri, headers: HeaderMap) -> Result<Self> {
        let method = match header(&headers, "x-http-method-override") {
            Some(name) if method == Method::POST => {
                name.parse().map_err(|_| Error::invalid("X-HTTP-Method-Override is not a method."))?
            }
            Some(name) if name != method.as_str() => {
                return Err(Error::invalid(format!("X-HTTP-Method-Override needs POST, not {method}.")));
            }
            _ => method,
        };
        Ok(Self { access, method, path: uri.path().to_owned(), parameters: Parameters::of(uri), headers, origin })
    }

    pub fn unserved(&self) -> Error {
        Error::unserved(format!("Hearth does not serve {} {}.", self.method, self.path))
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        header(&self.headers, name)
    }

    pub fn number_in(&self, name: &str) -> Result<Option<u64>> {
        self.header(name).map(|text| whole_number(name, text)).transpose()
    }

    /// Google's Java and Python libraries send a GET whose URL is long as a POST, with the query for its body.
    pub async fn read_query_from(&mut self, body: &mut Incoming) -> Result<()> {
        let is_form = self.header("content-type").is_some_and(|it| it.starts_with("application/x-www-form-urlencoded"));
        if is_form && self.method == Method::GET {
            self.parameters.add(&body.read_all("The form", MAX_JSON_BYTES).await?);
        }
        Ok(())
    }

    /// The text that selects the fields of the reply.
    pub fn fields(&self) -> Option<&str> {
        self.parameters.text("fields").or(self.header("x-goog-fieldmask"))
    }

    /// Awaits a handler, unless the selection of fields is malformed, and writes its JSON.
    pub async fn render(&self, handler: impl Future<Output = Reply>) -> Reply {
        let selection = self.fields().map(Selection::parse).transpose().map_err(Error::invalid)?;
        let mut reply = handler.await?;
        if let Some(Unrendered(mut value)) = reply.extensions_mut().remove() {
            if let Some(selection) = selection {
                selection.apply(&mut value);
            }
            reply.headers_mut().insert("content-type", HeaderValue::from_static("application/json"));
            *reply.body_mut() = serde_json::to_vec(&value)?.into();
        }
        Ok(reply)
    }

    /// What the request needs on the bucket or project that it acts on. The method decides, so no route can forget.
    pub fn right(&self) -> Right {
        if matches!(self.method, Method::GET | Method::HEAD) { Right::Read } else { Right::Write }
    }

    /// Reads a bucket that the caller may use. Every method on a bucket or its objects starts here.
    pub async fn bucket(&self, repository: &Repository, name: &str) -> Result<Stored<Bucket>> {
        self.bucket_for(repository, self.right(), name).await
    }

    pub async fn bucket_for(&self, repository: &Repository, right: Right, name: &str) -> Result<Stored<Bucket>> {
        let bucket = repository.find_bucket(name).await?.ok_or_else(|| no_bucket(name))?;
        self.access.require(right, &bucket.project, &format!("the bucket {name}"))?;
        if let (Some(mount), Right::Write) = (repository.mounts.get(name), right) {
            mount.check_writable()?;
        }
        Ok(bucket)
    }
}

pub(crate) fn header<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name).and_then(|value| str::from_utf8(value.as_bytes()).ok())
}

fn whole_number<T: FromStr>(name: &str, text: &str) -> Result<T> {
    text.parse().map_err(|_| Error::invalid(format!("{name} must be a whole number.")))
}

/// The query string. A parameter with an empty value counts as absent.
pub(crate) struct Parameters(HashMap<String, String>);

impl Parameters {
    pub fn of(uri: &Uri) -> Self {
        let mut parameters = Self(HashMap::new());
        parameters.add(uri.query().unwrap_or_default().as_bytes());
        parameters
    }

    fn add(&mut self, query: &[u8]) {
        // The parameters that all of Google's APIs share may start with a dollar sign.
        let pairs =
            form_urlencoded::parse(query).map(|(name, value)| (name.trim_start_matches('$').into(), value.into()));
        self.0.extend(pairs);
    }

    /// Takes those of a batch's parameters that its part does not have.
    pub fn inherit(&mut self, batch: &Self) {
        for (name, value) in &batch.0 {
            self.0.entry(name.clone()).or_insert_with(|| value.clone());
        }
    }

    /// With those whose value is empty.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.0.keys().map(String::as_str)
    }

    pub fn text(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str).filter(|value| !value.is_empty())
    }

    pub fn number<T: FromStr>(&self, name: &str) -> Result<Option<T>> {
        self.text(name).map(|text| whole_number(name, text)).transpose()
    }

    /// In any case, because gcloud and Python send `True` and `False`.
    pub fn flag(&self, name: &str) -> Result<bool> {
        let text = self.text(name).unwrap_or("false").to_ascii_lowercase();
        text.parse().map_err(|_| Error::invalid(format!("{name} must be true or false.")))
    }
}
