//! The service account with which a Spark driver makes its executors.

use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::json;

use crate::Error;
use crate::api::{Api, Kind};

/// The name of the ServiceAccount, and of its Role and RoleBinding. They are made for the first pod that names it.
pub const SERVICE_ACCOUNT: &str = "hearth-spark";

#[derive(Default)]
pub struct Account {
    is_provided: AtomicBool,
}

impl Account {
    pub async fn provide(&self, api: &Api) -> Result<(), Error> {
        if self.is_provided.load(Ordering::Relaxed) {
            return Ok(());
        }
        // The first callers all do this, since behind a lock they would wait out one another's timeouts.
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
        self.is_provided.store(true, Ordering::Relaxed);
        Ok(())
    }

    pub fn note_missing(&self) {
        self.is_provided.store(false, Ordering::Relaxed);
    }
}
