//! The settings of the kubelets that join a control plane.

use std::path::Path;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use hearth_api::multicloud::{AzureCluster, AzureNodePool};
use hearth_model::azure::NodePool;
use serde_json::json;

use super::control_plane::kubeconfig;
use crate::config::text;

/// The name and content of each file that a kubelet joins with, when they are kept in `folder`.
pub fn kubelet_files(
    cluster: &AzureCluster,
    pool: AzureNodePool,
    token: &str,
    folder: &Path,
) -> [(&'static str, String); 3] {
    let (authority, pool) = (&cluster.cluster_ca_certificate, NodePool { public: pool, ..NodePool::default() });
    let kubeconfig = bootstrap_kubeconfig(&cluster.endpoint, &BASE64_STANDARD.encode(authority), token);
    [
        ("bootstrap-kubeconfig", kubeconfig),
        ("ca.crt", authority.clone()),
        ("kubelet-config.json", kubelet_config(&pool, &folder.join("ca.crt"))),
    ]
}

/// `authority` is PEM in base64.
fn bootstrap_kubeconfig(endpoint: &str, authority: &str, token: &str) -> String {
    let server = json!({"server": format!("https://{endpoint}"), "certificate-authority-data": authority});
    format!("{:#}\n", kubeconfig(&server, &json!({ "token": token })))
}

/// `authority` is the file that the kubelet checks its callers' certificates with.
fn kubelet_config(pool: &NodePool, authority: &Path) -> String {
    let config = json!({
        "apiVersion": "kubelet.config.k8s.io/v1beta1",
        "kind": "KubeletConfiguration",
        "authentication": {
            "anonymous": {"enabled": false},
            "webhook": {"enabled": true},
            "x509": {"clientCAFile": text(authority)},
        },
        "authorization": {"mode": "Webhook"},
        "clusterDomain": "cluster.local",
        "maxPods": pool.public.max_pods_constraint.unwrap_or_default().max_pods_per_node,
        // So that no pod is placed on the node before Hearth has seen it.
        "registerWithTaints": pool.taints(),
        "rotateCertificates": true,
        "serverTLSBootstrap": true,
    });
    format!("{config:#}\n")
}
