//! The API server's objects that concern kubelets: bootstrap tokens, certificate requests and nodes.

use std::collections::BTreeMap;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use hearth_aip::Result;
use hearth_model::azure::{Claim, Node, NodePool, SigningRequest, Subject};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

use serde_json::{Value, json};

use crate::api_server::{ApiServer, unavailable};

const SECRETS: &str = "/api/v1/namespaces/kube-system/secrets";
const NODES: &str = "/api/v1/nodes";
const REQUESTS: &str = "/apis/certificates.k8s.io/v1/certificatesigningrequests";
/// On a token's Secret, with its pool's uid.
const TOKEN_LABEL: &str = "hearth.local/node-pool";
/// Nodes write their own status, and some of it ends up in their pool's.
const MAX_QUOTED_CHARACTERS: usize = 300;

pub(super) async fn add_token(server: &ApiServer, pool: &NodePool, id: &str, secret: &str, expiry: &str) -> Result<()> {
    // This role can ask for a certificate, and no more.
    let holders = Subject { kind: "Group".to_owned(), name: "system:bootstrappers".to_owned() };
    server.bind("hearth-bootstrappers", "system:node-bootstrapper", &[holders]).await?;
    let token = json!({
        "metadata": {"name": format!("bootstrap-token-{id}"), "labels": {TOKEN_LABEL: pool.public.uid}},
        "type": "bootstrap.kubernetes.io/token",
        "stringData": {
            "token-id": id,
            "token-secret": secret,
            "expiration": expiry,
            "usage-bootstrap-authentication": "true",
            "auth-extra-groups": pool.token_group(),
        },
    });
    server.client.create(SECRETS, &token).await.map_err(unavailable)
}

pub(super) async fn remove_tokens(server: &ApiServer, pool: &NodePool) -> Result<()> {
    let path = format!("{SECRETS}?labelSelector={TOKEN_LABEL}%3D{}", pool.public.uid);
    server.client.delete(&path).await.map_err(unavailable)
}

pub(super) async fn signing_requests(server: &ApiServer) -> Result<Vec<SigningRequest>> {
    Ok(list(&server.client.get(REQUESTS).await.map_err(unavailable)?["items"]).filter_map(signing_request).collect())
}

/// The controller manager signs what is approved.
pub(super) async fn answer(
    server: &ApiServer,
    request: &SigningRequest,
    verdict: &std::result::Result<(), String>,
) -> Result<()> {
    let (kind, message) = verdict.as_ref().map_or_else(|why| ("Denied", why.as_str()), |()| ("Approved", ""));
    let condition = json!({"type": kind, "status": "True", "reason": "HearthNodePool", "message": message});
    // With the version, another request that has taken this one's name is not approved unread.
    let patch =
        json!({"metadata": {"resourceVersion": request.resource_version}, "status": {"conditions": [condition]}});
    // A request's name is its sender's choice, and may hold `?` or `#`.
    let path = format!("{REQUESTS}/{}/approval", utf8_percent_encode(&request.name, NON_ALPHANUMERIC));
    server.client.merge_patch(&path, &patch).await.map_err(unavailable)
}

pub(super) async fn nodes(server: &ApiServer) -> Result<BTreeMap<String, Node>> {
    let nodes = server.client.get(NODES).await.map_err(unavailable)?;
    Ok(list(&nodes["items"]).map(|item| (text(&item["metadata"]["name"]), node(item))).collect())
}

/// The list of taints is replaced whole, so this fails if the node has changed since it was read.
pub(super) async fn mark_node(server: &ApiServer, name: &str, node: &Node) -> Result<()> {
    let metadata = json!({"resourceVersion": node.resource_version, "labels": node.labels});
    let patch = json!({"metadata": metadata, "spec": {"taints": node.taints}});
    server.client.merge_patch(&format!("{NODES}/{name}"), &patch).await.map_err(unavailable)
}

pub(super) async fn remove_node(server: &ApiServer, name: &str) -> Result<()> {
    server.client.delete(&format!("{NODES}/{name}")).await.map_err(unavailable)
}

fn signing_request(item: &Value) -> Option<SigningRequest> {
    let spec = &item["spec"];
    let is_for_serving = match spec["signerName"].as_str()? {
        "kubernetes.io/kubelet-serving" => true,
        "kubernetes.io/kube-apiserver-client-kubelet" => false,
        _ => return None,
    };
    list(&item["status"]["conditions"]).next().is_none().then(|| SigningRequest {
        name: text(&item["metadata"]["name"]),
        resource_version: text(&item["metadata"]["resourceVersion"]),
        user: text(&spec["username"]),
        groups: list(&spec["groups"]).map(text).collect(),
        is_for_serving,
        claim: claim(&spec["request"]),
    })
}

/// From one PEM block and nothing else, since the signer might pick another of several.
fn claim(request: &Value) -> Option<Claim> {
    let pem = String::from_utf8(BASE64_STANDARD.decode(request.as_str()?).ok()?).ok()?;
    let body = pem.strip_prefix("-----BEGIN CERTIFICATE REQUEST-----\n")?;
    let body = body.trim_end().strip_suffix("-----END CERTIFICATE REQUEST-----")?;
    Claim::read(&BASE64_STANDARD.decode(body.replace('\n', "")).ok()?)
}

fn node(item: &Value) -> Node {
    let status = &item["status"];
    let quoted = |value: &Value| text(value).chars().take(MAX_QUOTED_CHARACTERS).collect();
    let fault = match list(&status["conditions"]).find(|condition| condition["type"] == "Ready") {
        Some(ready) => (ready["status"] != "True").then(|| quoted(&ready["message"])),
        None => Some("Its kubelet has not reported".to_owned()),
    };
    Node {
        resource_version: text(&item["metadata"]["resourceVersion"]),
        labels: serde_json::from_value(item["metadata"]["labels"].clone()).unwrap_or_default(),
        taints: serde_json::from_value(item["spec"]["taints"].clone()).unwrap_or_default(),
        addresses: list(&status["addresses"]).map(|address| text(&address["address"])).collect(),
        kubelet_version: quoted(&status["nodeInfo"]["kubeletVersion"]),
        fault,
    }
}

fn list(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().to_owned()
}
