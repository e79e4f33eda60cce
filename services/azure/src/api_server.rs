//! What Hearth asks of a control plane's API server, with a certificate of its own.

use hearth_aip::{Code, Error, Result};
use hearth_execution::Execution;
use hearth_model::azure::{ControlPlane, Health, Subject};
use hearth_pods::{RequestError, Target};
use serde_json::{Value, json};

const BINDINGS: &str = "/apis/rbac.authorization.k8s.io/v1/clusterrolebindings";
const ADMINS: &str = "hearth-admins";

pub(crate) struct ApiServer {
    pub client: Target,
}

impl ApiServer {
    pub async fn open(execution: &Execution, cluster: &ControlPlane) -> Result<Self> {
        cluster.private.ports.ok_or_else(|| Error::precondition("The cluster has not started"))?;
        Ok(Self { client: execution.targets.client_of_azure(cluster).await.map_err(Error::internal)? })
    }

    /// `None` unless the server is ready and answers every question.
    pub async fn health(&self) -> Option<Health> {
        self.client.is_ready().await.then_some(())?;
        let version = self.find("/version").await?;
        let mut admins: Vec<Subject> =
            serde_json::from_value(self.find(&format!("{BINDINGS}/{ADMINS}")).await?["subjects"].clone())
                .unwrap_or_default();
        admins.sort();
        Some(Health {
            release: version["gitVersion"].as_str()?.trim_start_matches('v').split(['-', '+']).next()?.to_owned(),
            admins,
            has_service_account: !self.find("/api/v1/namespaces/default/serviceaccounts/default").await?.is_null(),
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
        self.client.apply(&format!("{BINDINGS}/{name}"), &binding).await.map_err(unavailable)
    }

    /// The object, or null if there is none.
    async fn find(&self, path: &str) -> Option<Value> {
        self.client.find(path).await.ok().map(Option::unwrap_or_default)
    }
}

pub(crate) fn unavailable(error: RequestError) -> Error {
    Error::new(Code::Unavailable, format!("The cluster's API server {error}"))
}
