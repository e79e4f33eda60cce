//! What Hearth asks of a control plane's API server, with a certificate of its own.

use std::path::Path;
use std::time::Duration;

use hearth_aip::{Code, Error, Result};
use hearth_model::azure::{Health, Subject};
use reqwest::{Certificate, Identity, Method, StatusCode};
use serde_json::{Value, json};
use tokio::fs;

const BINDINGS: &str = "/apis/rbac.authorization.k8s.io/v1/clusterrolebindings";
const ADMINS: &str = "hearth-admins";
const TIMEOUT: Duration = Duration::from_secs(10);

pub(super) struct ApiServer {
    http: reqwest::Client,
    url: String,
}

impl ApiServer {
    pub async fn open(folder: &Path, port: u16) -> Result<Self> {
        let read = async |name: &str| fs::read(folder.join("pki").join(name)).await.map_err(Error::internal);
        let authority = Certificate::from_pem(&read("ca.crt").await?).map_err(Error::internal)?;
        let identity = Identity::from_pem(&[read("hearth.crt").await?, read("hearth.key").await?].concat())
            .map_err(Error::internal)?;
        let http = reqwest::Client::builder()
            .no_proxy()
            .tls_certs_only([authority])
            .identity(identity)
            .timeout(TIMEOUT)
            .build();
        Ok(Self { http: http.map_err(Error::internal)?, url: format!("https://127.0.0.1:{port}") })
    }

    /// `None` unless the server is ready and answers every question.
    pub async fn health(&self) -> Option<Health> {
        self.http.get(format!("{}/readyz", self.url)).send().await.ok()?.error_for_status().ok()?;
        let version = self.get("/version").await?;
        let mut admins: Vec<Subject> =
            serde_json::from_value(self.get(&format!("{BINDINGS}/{ADMINS}")).await?["subjects"].clone())
                .unwrap_or_default();
        admins.sort();
        Some(Health {
            release: version["gitVersion"].as_str()?.trim_start_matches('v').split(['-', '+']).next()?.to_owned(),
            admins,
            has_service_account: !self.get("/api/v1/namespaces/default/serviceaccounts/default").await?.is_null(),
        })
    }

    /// Makes these, and no others, the subjects of Hearth's cluster-admin binding.
    pub async fn bind_admins(&self, admins: &[Subject]) -> Result<()> {
        self.bind(ADMINS, "cluster-admin", admins).await
    }

    pub async fn bind(&self, name: &str, role: &str, subjects: &[Subject]) -> Result<()> {
        let group = "rbac.authorization.k8s.io";
        let subjects: Vec<Value> =
            subjects.iter().map(|it| json!({"apiGroup": group, "kind": it.kind, "name": it.name})).collect();
        let binding = json!({
            "apiVersion": format!("{group}/v1"),
            "kind": "ClusterRoleBinding",
            "metadata": {"name": name},
            "roleRef": {"apiGroup": group, "kind": "ClusterRole", "name": role},
            "subjects": subjects,
        });
        let path = format!("{BINDINGS}/{name}?fieldManager=hearth&force=true");
        self.send(Method::PATCH, &path, Some(("application/apply-patch+yaml", binding))).await.map(drop)
    }

    /// One call that must succeed. A body comes with its media type.
    pub async fn send(&self, method: Method, path: &str, body: Option<(&str, Value)>) -> Result<Value> {
        let mut call = self.http.request(method, format!("{}{path}", self.url));
        if let Some((media_type, body)) = body {
            call = call.header("content-type", media_type).body(body.to_string());
        }
        let silent = |_| Error::new(Code::Unavailable, "The cluster's API server does not answer");
        let answer = call.send().await.map_err(silent)?;
        let status = answer.status();
        let body: Value = answer.json().await.map_err(silent)?;
        if status.is_success() {
            return Ok(body);
        }
        let message = body["message"].as_str().unwrap_or_default();
        Err(Error::new(Code::Unavailable, format!("The cluster's API server answered {status}: {message}")))
    }

    /// The object, or null if there is none.
    async fn get(&self, path: &str) -> Option<Value> {
        let answer = self.http.get(format!("{}{path}", self.url)).send().await.ok()?;
        if answer.status() == StatusCode::NOT_FOUND {
            return Some(Value::Null);
        }
        answer.error_for_status().ok()?.json().await.ok()
    }
}
