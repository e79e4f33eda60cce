//! The daemons of a Kubernetes control plane. They need no root, and only the API server may listen beyond loopback.

use std::net::Ipv4Addr;
use std::path::Path;

use hearth_model::azure::{Component, ControlPlane, Ports};
use hearth_runtime::UnitSpec;
use serde_json::{Value, json};

use crate::config::text;

/// `bin` has the programs, and `folder` the cluster's data and the keys named in `pki/`. `review_url` is where the API
/// server asks who a token stands for.
pub fn unit(
    cluster: &ControlPlane,
    component: Component,
    ports: Ports,
    bin: &Path,
    folder: &Path,
    review_url: &str,
) -> UnitSpec {
    let pki = |name: &str| text(folder.join("pki").join(name));
    let local = |port: u16| format!("https://127.0.0.1:{port}");
    let networking = cluster.public.networking.clone().unwrap_or_default();
    let services = networking.service_address_cidr_blocks.join(",");
    let mut spec = UnitSpec { argv: vec![text(bin.join(component.program()))], ..UnitSpec::default() };
    let mut file = |name: &str, content: Value| {
        spec.files.insert(name.to_owned(), content.to_string());
        name.to_owned()
    };
    let as_client = |name: &str| {
        let server = json!({"server": local(ports.api), "certificate-authority": pki("ca.crt")});
        kubeconfig(
            &server,
            &json!({"client-certificate": pki(&format!("{name}.crt")), "client-key": pki(&format!("{name}.key"))}),
        )
    };
    let flags: Vec<(&str, String)> = match component {
        Component::Etcd => vec![
            ("data-dir", text(folder.join("etcd"))),
            ("listen-client-urls", local(ports.etcd)),
            ("advertise-client-urls", local(ports.etcd)),
            ("listen-peer-urls", local(ports.etcd_peer)),
            ("initial-advertise-peer-urls", local(ports.etcd_peer)),
            ("initial-cluster", format!("default={}", local(ports.etcd_peer))),
            // With the cluster's own authority here, any user's certificate could read etcd directly.
            ("trusted-ca-file", pki("etcd-ca.crt")),
            ("cert-file", pki("etcd.crt")),
            ("key-file", pki("etcd.key")),
            ("client-cert-auth", "true".into()),
            ("peer-trusted-ca-file", pki("etcd-ca.crt")),
            ("peer-cert-file", pki("etcd.crt")),
            ("peer-key-file", pki("etcd.key")),
            ("peer-client-cert-auth", "true".into()),
        ],
        Component::ApiServer => {
            let issuer = cluster.public.workload_identity_config.clone().unwrap_or_default().issuer_uri;
            let reviewer = kubeconfig(&json!({ "server": review_url }), &json!({}));
            let exposure = cluster.private.exposure.as_ref();
            let address = exposure.and_then(|exposure| exposure.address);
            let mut flags = vec![
                // It binds one address or all, and its controllers and Hearth come over loopback.
                ("bind-address", exposure.map_or(Ipv4Addr::LOCALHOST, |_| Ipv4Addr::UNSPECIFIED).to_string()),
                ("advertise-address", address.unwrap_or(Ipv4Addr::LOCALHOST).to_string()),
                // A loopback address may not be an endpoint of the `kubernetes` service.
                ("endpoint-reconciler-type", address.map_or("none", |_| "lease").into()),
                ("secure-port", ports.api.to_string()),
                ("tls-cert-file", pki("apiserver.crt")),
                ("tls-private-key-file", pki("apiserver.key")),
                ("etcd-servers", local(ports.etcd)),
                ("etcd-cafile", pki("etcd-ca.crt")),
                ("etcd-certfile", pki("etcd.crt")),
                ("etcd-keyfile", pki("etcd.key")),
                // It needs a newer etcd than conda-forge has, and breaks watches without one.
                ("feature-gates", "WatchList=false".into()),
                ("anonymous-auth", "false".into()),
                ("client-ca-file", pki("ca.crt")),
                ("authentication-token-webhook-config-file", file("reviewer.json", reviewer)),
                ("authentication-token-webhook-version", "v1".into()),
                ("enable-bootstrap-token-auth", "true".into()),
                ("kubelet-preferred-address-types", "InternalIP,ExternalIP,Hostname".into()),
                ("kubelet-certificate-authority", pki("kubelet-ca.crt")),
                ("kubelet-client-certificate", pki("kubelet-client.crt")),
                ("kubelet-client-key", pki("kubelet-client.key")),
                ("authorization-mode", "Node,RBAC".into()),
                ("enable-admission-plugins", "NodeRestriction".into()),
                ("service-cluster-ip-range", services),
                ("service-account-issuer", issuer),
                ("service-account-key-file", pki("service-account.key")),
                ("service-account-signing-key-file", pki("service-account.key")),
            ];
            let encrypts =
                cluster.public.control_plane.as_ref().is_some_and(|plane| plane.database_encryption.is_some());
            flags.extend(encrypts.then(|| ("encryption-provider-config", pki("encryption.json"))));
            flags
        }
        Component::ControllerManager => vec![
            ("kubeconfig", file("kubeconfig.json", as_client("controller-manager"))),
            ("secure-port", "0".into()),
            ("leader-elect", "false".into()),
            ("use-service-account-credentials", "true".into()),
            ("service-account-private-key-file", pki("service-account.key")),
            ("root-ca-file", pki("ca.crt")),
            ("cluster-signing-kube-apiserver-client-cert-file", pki("ca.crt")),
            ("cluster-signing-kube-apiserver-client-key-file", pki("ca.key")),
            ("cluster-signing-kubelet-client-cert-file", pki("ca.crt")),
            ("cluster-signing-kubelet-client-key-file", pki("ca.key")),
            // A node reports its own addresses. With the cluster's authority here, it could pose as the API server.
            ("cluster-signing-kubelet-serving-cert-file", pki("kubelet-ca.crt")),
            ("cluster-signing-kubelet-serving-key-file", pki("kubelet-ca.key")),
            ("controllers", "*,tokencleaner".into()),
            ("allocate-node-cidrs", "true".into()),
            ("cluster-cidr", networking.pod_address_cidr_blocks.join(",")),
            ("service-cluster-ip-range", services),
            // The default is under /usr.
            ("flex-volume-plugin-dir", "volume-plugins".into()),
        ],
        Component::Scheduler => vec![
            ("kubeconfig", file("kubeconfig.json", as_client("scheduler"))),
            ("secure-port", "0".into()),
            ("leader-elect", "false".into()),
        ],
    };
    spec.argv.extend(flags.into_iter().map(|(name, value)| format!("--{name}={value}")));
    spec
}

/// The API server's setting for encrypting Secrets at rest with `key`, which is 32 bytes in base64.
pub fn encryption_config(key: &str) -> String {
    let providers = json!([{"secretbox": {"keys": [{"name": "local", "secret": key}]}}]);
    let resources = json!([{"resources": ["secrets"], "providers": providers}]);
    json!({"apiVersion": "apiserver.config.k8s.io/v1", "kind": "EncryptionConfiguration", "resources": resources})
        .to_string()
}

pub(super) fn kubeconfig(cluster: &Value, user: &Value) -> Value {
    json!({
        "apiVersion": "v1",
        "kind": "Config",
        "clusters": [{"name": "only", "cluster": cluster}],
        "users": [{"name": "only", "user": user}],
        "contexts": [{"name": "only", "context": {"cluster": "only", "user": "only"}}],
        "current-context": "only",
    })
}
