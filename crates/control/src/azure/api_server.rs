//! What Hearth asks of a control plane's API server, with a certificate of its own.

use std::path::Path;
use std::time::Duration;

use hearth_aip::{Error, Result};
use hearth_model::azure::{Health, Subject};
use reqwest::{Certificate, Identity, StatusCode};
use serde_json::{Value, json};
use tokio::fs;

const BINDING: &str = "/apis/rbac.authorization.k8s.io/v1/clusterrolebindings/hearth-admins";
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
            serde_json::from_value(self.get(BINDING).await?["subjects"].clone()).unwrap_or_default();
        admins.sort();
        Some(Health {
            release: version["gitVersion"].as_str()?.trim_start_matches('v').split(['-', '+']).next()?.to_owned(),
            admins,
            has_service_account: !self.get("/api/v1/namespaces/default/serviceaccounts/default").await?.is_null(),
        })
    }

    /// Makes these, and no others, the subjects of Hearth's cluster-admin binding.
    pub async fn bind_admins(&self, admins: &[Subject]) -> Result<()> {
        let group = "rbac.authorization.k8s.io";
        let subjects: Vec<Value> =
            admins.iter().map(|admin| json!({"apiGroup": group, "kind": admin.kind, "name": admin.name})).collect();
        let binding = json!({
            "apiVersion": format!("{group}/v1"),
            "kind": "ClusterRoleBinding",
            "metadata": {"name": BINDING.rsplit('/').next()},
            "roleRef": {"apiGroup": group, "kind": "ClusterRole", "name": "cluster-admin"},
            "subjects": subjects,
        });
        let apply = self.http.patch(format!("{}{BINDING}?fieldManager=hearth&force=true", self.url));
        let answer =
            apply.header("content-type", "application/apply-patch+yaml").body(binding.to_string()).send().await;
        let answer = answer.map_err(Error::internal)?;
        if answer.status().is_success() {
            return Ok(());
        }
        Err(Error::internal(format!("could not bind the admins: {}", answer.text().await.unwrap_or_default())))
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
