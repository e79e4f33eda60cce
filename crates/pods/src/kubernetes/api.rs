//! Requests about one namespace. Bodies are plain JSON, so that no field of a caller's manifest is dropped.

use std::pin::Pin;
use std::time::Duration;

use futures::stream::BoxStream;
use futures::{AsyncBufRead, StreamExt};
use http::header::CONTENT_TYPE;
use http::{Method, Request};
use kube::Client;
use kube::api::WatchEvent;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tokio::sync::Semaphore;

use crate::Error;
use crate::kubernetes::object::{FINALIZER, List, Object, SCHEDULING_GATE};

const TIMEOUT: Duration = Duration::from_secs(20);
/// Each request in flight takes a connection, and a burst is quicker on a few that are used again.
const MAX_IN_FLIGHT: usize = 16;
/// The API server ends a watch after this long, so a longer silence is a dead connection.
const WATCH_SECONDS: u64 = 120;
pub const WATCH_SILENCE: Duration = Duration::from_secs(WATCH_SECONDS + 10);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    ConfigMap,
    Namespace,
    Pod,
    Role,
    RoleBinding,
    Secret,
    Service,
    ServiceAccount,
}

pub type Events = BoxStream<'static, Result<WatchEvent<Object>, Error>>;

pub struct Api {
    client: Client,
    pub namespace: String,
    in_flight: Semaphore,
}

impl Api {
    pub fn new(client: Client, namespace: &str) -> Self {
        Self { client, namespace: namespace.to_owned(), in_flight: Semaphore::new(MAX_IN_FLIGHT) }
    }

    pub async fn get(&self, kind: Kind, name: &str) -> Result<Option<Object>, Error> {
        if_found(self.send(Method::GET, format!("{}/{name}", self.path(kind)), None).await)
    }

    pub async fn list(&self, kind: Kind, selector: &str) -> Result<List, Error> {
        self.send(Method::GET, with_query(self.path(kind), &[("labelSelector", selector)]), None).await
    }

    /// `None` if the name is taken.
    pub async fn create(&self, kind: Kind, body: &Value) -> Result<Option<Object>, Error> {
        match self.send(Method::POST, self.path(kind), Some(body)).await {
            // The same status also stands for a lost race to update a quota.
            Err(error) if error.is_already_exists() => Ok(None),
            other => other.map(Some),
        }
    }

    /// Looks first, so that an object that an administrator provides takes no right to create it.
    pub async fn create_if_missing(&self, kind: Kind, name: &str, mut body: Value) -> Result<(), Error> {
        if self.get(kind, name).await?.is_none() {
            body["metadata"]["name"] = name.into();
            body["metadata"]["labels"]["app.kubernetes.io/managed-by"] = "hearth".into();
            self.create(kind, &body).await?;
        }
        Ok(())
    }

    /// Deletes this very object, and no later one of its name. A grace of 0 does not wait for a pod's node.
    pub async fn delete(&self, kind: Kind, object: &Object, grace_seconds: u64) -> Result<(), Error> {
        let options = json!({"gracePeriodSeconds": grace_seconds, "preconditions": {"uid": object.metadata.uid}});
        let path = format!("{}/{}", self.path(kind), object.metadata.name);
        match self.send::<serde::de::IgnoredAny>(Method::DELETE, path, Some(&options)).await {
            // Kubernetes gives a failed precondition the reason of any conflict, so only the message tells.
            Err(error) if error.has_status(409) && error.to_string().contains("UID") => Ok(()),
            other => if_found(other).map(drop),
        }
    }

    pub async fn lift_gate(&self, pod: &Object) -> Result<(), Error> {
        let gates = json!([{"$patch": "delete", "name": SCHEDULING_GATE}]);
        self.patch(pod, json!({"spec": {"schedulingGates": gates}})).await
    }

    pub async fn drop_finalizer(&self, pod: &Object) -> Result<(), Error> {
        self.patch(pod, json!({"metadata": {"$deleteFromPrimitiveList/finalizers": [FINALIZER]}})).await
    }

    async fn patch(&self, pod: &Object, mut patch: Value) -> Result<(), Error> {
        // A uid cannot change, so this keeps the patch off a later pod of the same name.
        patch["metadata"]["uid"] = pod.metadata.uid.as_str().into();
        let path = format!("{}/{}", self.path(Kind::Pod), pod.metadata.name);
        if_found(self.send::<Object>(Method::PATCH, path, Some(&patch)).await).map(drop)
    }

    pub async fn watch(&self, kind: Kind, selector: &str, version: &str) -> Result<Events, Error> {
        let query = [
            ("watch", "true"),
            ("allowWatchBookmarks", "true"),
            ("labelSelector", selector),
            ("resourceVersion", version),
            ("timeoutSeconds", &WATCH_SECONDS.to_string()),
        ];
        let request = request(Method::GET, with_query(self.path(kind), &query), None)?;
        let events = timely(async { Ok(self.client.request_events::<Object>(request).await?) }).await?;
        Ok(events.map(|event| Ok(event?)).boxed())
    }

    pub async fn log(&self, pod: &str, query: &[(&str, &str)]) -> Result<Pin<Box<dyn AsyncBufRead + Send>>, Error> {
        let path = with_query(format!("{}/{pod}/log", self.path(Kind::Pod)), query);
        let request = request(Method::GET, path, None)?;
        Ok(Box::pin(timely(async { Ok(self.client.request_stream(request).await?) }).await?))
    }

    async fn send<T: DeserializeOwned>(&self, method: Method, path: String, body: Option<&Value>) -> Result<T, Error> {
        let request = request(method, path, body)?;
        let _permit = timely(async { Ok(self.in_flight.acquire().await) }).await?;
        let text = timely(async { Ok(self.client.request_text(request).await?) }).await?;
        // Parsed here, because `kube` logs the whole of an answer that it cannot parse, and that may be a Secret.
        serde_json::from_str(&text).map_err(|error| Error::passing(format!("the answer is not Kubernetes': {error}")))
    }

    fn path(&self, kind: Kind) -> String {
        const CORE: &str = "api/v1";
        const RBAC: &str = "apis/rbac.authorization.k8s.io/v1";
        let (group, plural) = match kind {
            Kind::Namespace => return format!("/{CORE}/namespaces"),
            Kind::ConfigMap => (CORE, "configmaps"),
            Kind::Pod => (CORE, "pods"),
            Kind::Role => (RBAC, "roles"),
            Kind::RoleBinding => (RBAC, "rolebindings"),
            Kind::Secret => (CORE, "secrets"),
            Kind::Service => (CORE, "services"),
            Kind::ServiceAccount => (CORE, "serviceaccounts"),
        };
        format!("/{group}/namespaces/{}/{plural}", self.namespace)
    }
}

pub async fn timely<T>(work: impl Future<Output = Result<T, Error>>) -> Result<T, Error> {
    let late = |_| Error::passing(format!("the Kubernetes API server did not answer in {} s", TIMEOUT.as_secs()));
    tokio::time::timeout(TIMEOUT, work).await.map_err(late)?
}

/// The pauses between attempts at something that failed.
#[derive(Default)]
pub struct Backoff(u32);

impl Backoff {
    pub async fn pause(&mut self) {
        tokio::time::sleep(Duration::from_millis(100 << self.0)).await;
        self.0 = (self.0 + 1).min(6);
    }
}

fn request(method: Method, path: String, body: Option<&Value>) -> Result<Request<Vec<u8>>, Error> {
    let format = if method == Method::PATCH { "application/strategic-merge-patch+json" } else { "application/json" };
    let body = body.map(Value::to_string).unwrap_or_default().into_bytes();
    let built = Request::builder().method(method).uri(path).header(CONTENT_TYPE, format).body(body);
    built.map_err(|error| Error::refusal(error.to_string()))
}

fn with_query(path: String, pairs: &[(&str, &str)]) -> String {
    format!("{path}?{}", form_urlencoded::Serializer::new(String::new()).extend_pairs(pairs).finish())
}

fn if_found<T>(result: Result<T, Error>) -> Result<Option<T>, Error> {
    match result {
        Err(error) if error.has_status(404) => Ok(None),
        other => other.map(Some),
    }
}
