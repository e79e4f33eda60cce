//! A kernel with the example service, and the means to call it.

use std::convert::Infallible;
use std::io::{self, Write};
use std::net::Ipv4Addr;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use axum::body::{Body, to_bytes};
use futures::{Stream, StreamExt};
use hearth_api::dataproc::{AutoscalingPolicy, GetAutoscalingPolicyRequest};
use hearth_api::methods::Method;
use hearth_gateway::{Gateway, Keys, Proxy, Role};
use hearth_store::Store;
use http::{Request, Response};
use http_body_util::BodyExt;
use prost::Message;
use serde_json::{Value, json};
use tempfile::TempDir;
use tracing::subscriber::DefaultGuard;

use super::example::{Example, GetEach};
use crate::upkeep::retention;
use crate::{Config, Kernel, Options, lock};

pub const OWNER_TOKEN: &str = "owner";
pub const RETENTION: Duration = Duration::from_secs(3600);

pub struct Server {
    kernel: Kernel,
    gateway: Gateway,
    _folder: TempDir,
}

pub fn name(project: &str, id: &str) -> String {
    format!("projects/{project}/regions/r/autoscalingPolicies/{id}")
}

/// In gRPC's framing.
pub fn request(project: &str, id: &str) -> Vec<u8> {
    let message = GetAutoscalingPolicyRequest { name: name(project, id) }.encode_to_vec();
    [&[0][..], &(message.len() as u32).to_be_bytes(), &message].concat()
}

/// The id in the next response, or the status that the stream ends with.
pub async fn next_message(responses: &mut Body) -> Result<String, String> {
    match responses.frame().await.unwrap().unwrap().into_data() {
        Ok(framed) => Ok(AutoscalingPolicy::decode(&framed[5..]).unwrap().id),
        Err(end) => Err(end.trailers_ref().unwrap()["grpc-status"].to_str().unwrap().to_owned()),
    }
}

impl Server {
    pub fn new(workload_role: Option<Role>) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let config = Config {
            store: Store::open(&folder.path().join("hearth.db")).unwrap(),
            admin_token: OWNER_TOKEN.into(),
            data_root: folder.path().into(),
            options: Options { movable_clock: true, retention: Some(RETENTION), ..Options::default() },
        };
        let kernel = Kernel::new(config, &[&Example(workload_role)], &());
        let proxy = Proxy { keys: Keys(folder.path().join("proxy")), credential: String::new(), tunnel: false };
        Self { gateway: kernel.gateway(proxy), kernel, _folder: folder }
    }

    async fn send(&self, head: http::request::Builder, token: &str, body: Body) -> Response<Body> {
        let request = head.header("authorization", format!("Bearer {token}")).body(body).unwrap();
        self.gateway.handle(Ipv4Addr::LOCALHOST.into(), request).await
    }

    pub async fn call(&self, verb: &str, path: &str, token: &str, body: Value) -> (u16, Value) {
        let response = self.send(Request::builder().method(verb).uri(path), token, body.to_string().into()).await;
        let status = response.status().as_u16();
        (status, serde_json::from_slice(&to_bytes(response.into_body(), 1 << 20).await.unwrap()).unwrap_or_default())
    }

    /// A call of the owner's that must succeed.
    pub async fn ask(&self, verb: &str, path: &str, body: Value) -> Value {
        let (status, answer) = self.call(verb, path, OWNER_TOKEN, body).await;
        assert_eq!(status, 200, "{verb} {path}: {answer}");
        answer
    }

    /// Returns the task's path.
    pub async fn create(&self, project: &str, id: &str) -> String {
        self.ask("POST", &format!("/v1/projects/{project}/regions/r/autoscalingPolicies"), json!({"id": id})).await;
        self.kernel.scheduler().recover().await.unwrap();
        format!("/v1/{}", name(project, id))
    }

    pub async fn stream(&self, token: &str, requests: impl Stream<Item = Vec<u8>> + Send + 'static) -> Response<Body> {
        let head = Request::post(GetEach::PATH).header("content-type", "application/grpc");
        self.send(head, token, Body::from_stream(requests.map(Ok::<_, Infallible>))).await
    }

    /// Those that are due. Says how many there were.
    pub async fn make_passes(&self) -> usize {
        let due = Vec::from_iter(std::iter::from_fn(|| self.kernel.scheduler().take_due().ok()));
        for key in &due {
            self.kernel.scheduler().pass(key.clone()).await;
        }
        due.len()
    }

    pub async fn sweep(&self) {
        self.kernel.scheduler().pass(retention::key()).await;
    }

    pub async fn advance(&self, span: Duration) {
        self.ask("POST", &format!("/hearth/clock:advance?seconds={}", span.as_secs()), json!(null)).await;
    }
}

#[derive(Clone, Default)]
pub struct Log(Arc<Mutex<Vec<u8>>>);

impl Log {
    /// On this thread, at the default level.
    pub fn listen(&self) -> DefaultGuard {
        let log = self.clone();
        let format = tracing_subscriber::fmt().with_writer(move || log.clone()).without_time().with_target(false);
        tracing::subscriber::set_default(format.with_max_level(tracing::Level::WARN).finish())
    }

    pub fn lines(&self) -> Vec<String> {
        String::from_utf8_lossy(&lock(&self.0)).lines().map(|line| line.trim().to_owned()).collect()
    }
}

impl Write for Log {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        lock(&self.0).write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
