//! The cluster under test, and a client of the tests' own for doing what others do to it.

use std::path::Path;
use std::sync::Arc;

use hearth_pods::{PodRuntime, Target};
use hearth_runtime::{Runtime, UnitSpec, pod};
use http::Request;
use kube::config::Kubeconfig;
use kube::{Client, Config};
use serde_json::{Value, json};

use crate::common::BackEnd;

pub const NAMESPACE: &str = "conformance";
pub const IMAGE: &str = "localhost/busybox:1";

#[derive(Clone)]
pub struct Cluster {
    pub target: Target,
    pub kubeconfig: Kubeconfig,
    client: Client,
}

impl Cluster {
    pub async fn connect(path: &Path) -> Self {
        let target = Target::from_kubeconfig(path).await.unwrap();
        target.ensure_namespace(NAMESPACE).await.unwrap();
        target.require_namespace(NAMESPACE).await.unwrap();
        let kubeconfig = Kubeconfig::read_from(path).unwrap();
        let mut config = Config::try_from(kubeconfig.clone()).unwrap();
        config.proxy_url = None;
        Self { target, kubeconfig, client: Client::try_from(config).unwrap() }
    }

    /// `None` if there is no such object.
    pub async fn send(&self, method: &str, path: &str, body: Value) -> Option<Value> {
        let format = if method == "PATCH" { "application/merge-patch+json" } else { "application/json" };
        let request = Request::builder().method(method).uri(format!("/api/v1/namespaces/{NAMESPACE}/{path}"));
        let body = if body.is_null() { Vec::new() } else { body.to_string().into_bytes() };
        match self.client.request(request.header("content-type", format).body(body).unwrap()).await {
            Err(kube::Error::Api(status)) if status.code == 404 => None,
            other => Some(other.unwrap()),
        }
    }

    pub async fn get(&self, path: &str) -> Option<Value> {
        self.send("GET", path, Value::Null).await
    }
}

pub fn pod_path(id: &str) -> String {
    format!("pods/{}", pod::name(id))
}

#[async_trait::async_trait]
impl BackEnd for Cluster {
    fn open(&self, folder: &Path) -> Arc<dyn Runtime> {
        Arc::new(PodRuntime::open(self.target.clone(), NAMESPACE, folder).unwrap())
    }

    fn new_id(&self) -> String {
        uuid::Uuid::new_v4().to_string()
    }

    /// A signal is an annotation, which the kubelet shows in a file.
    fn script(&self, text: &str) -> UnitSpec {
        let prelude = r#"await() { until grep -qs "^signal/$1=" /signals/all; do sleep 0.2; done; }"#;
        let signals = json!({"items": [{"path": "all", "fieldRef": {"fieldPath": "metadata.annotations"}}]});
        let pod = json!({"spec": {
            "containers": [{
                "name": "main",
                "image": IMAGE,
                "imagePullPolicy": "Never",
                "volumeMounts": [{"name": "signals", "mountPath": "/signals"}],
            }],
            "volumes": [{"name": "signals", "downwardAPI": signals}],
            // Ends what a failed case leaves.
            "activeDeadlineSeconds": 180,
        }});
        let argv = vec!["/bin/sh".into(), "-c".into(), format!("{prelude}\n{text}")];
        UnitSpec { argv, pod: Some(pod), ..UnitSpec::default() }
    }

    async fn signal(&self, id: &str, _work_dir: &Path, name: &str) {
        let patch = json!({"metadata": {"annotations": {format!("signal/{name}"): "given"}}});
        self.send("PATCH", &pod_path(id), patch).await.unwrap();
    }
}
