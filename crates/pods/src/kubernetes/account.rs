//! The service account with which a Spark driver makes its executors.

use serde_json::json;
use tokio::sync::Mutex;

use crate::Error;
use crate::kubernetes::api::{Api, Kind, timely};

/// The name of the ServiceAccount, and of its Role and RoleBinding. They are made for the first pod that names it.
pub const SERVICE_ACCOUNT: &str = "hearth-spark";

#[derive(Default)]
pub struct Account {
    is_provided: Mutex<bool>,
}

impl Account {
    pub async fn provide(&self, api: &Api) -> Result<(), Error> {
        let mut is_provided = timely(async { Ok(self.is_provided.lock().await) }).await?;
        if *is_provided {
            return Ok(());
        }
        let rules = json!([{
            "apiGroups": [""],
            "resources": ["pods", "services", "configmaps", "persistentvolumeclaims"],
            "verbs": ["get", "list", "watch", "create", "update", "patch", "delete", "deletecollection"],
        }]);
        let binding = json!({
            "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "Role", "name": SERVICE_ACCOUNT},
            "subjects": [{"kind": "ServiceAccount", "name": SERVICE_ACCOUNT, "namespace": api.namespace}],
        });
        api.create_if_missing(Kind::Role, SERVICE_ACCOUNT, json!({"rules": rules})).await?;
        api.create_if_missing(Kind::RoleBinding, SERVICE_ACCOUNT, binding).await?;
        api.create_if_missing(Kind::ServiceAccount, SERVICE_ACCOUNT, json!({})).await?;
        *is_provided = true;
        Ok(())
    }

    pub async fn note_missing(&self) {
        *self.is_provided.lock().await = false;
    }
}
