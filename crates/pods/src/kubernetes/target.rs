//! A Kubernetes cluster, and the credentials for it.

use std::fmt::Display;
use std::path::Path;

use kube::config::Kubeconfig;
use kube::{Client, Config};
use serde_json::json;

use crate::Error;
use crate::kubernetes::api::{Api, Kind, timely};

const MAX_KUBECONFIG_BYTES: u64 = 4 << 20;

#[derive(Clone)]
pub struct Target(pub(super) Client);

impl Target {
    /// Uses the file's current context, and nothing from the environment. Sends no request.
    pub async fn from_kubeconfig(path: &Path) -> Result<Self, Error> {
        let path = path.to_owned();
        Self::load(format!("the kubeconfig {}", path.display()), move || {
            let file = std::fs::metadata(&path).map_err(first_line)?;
            if !file.is_file() || file.len() > MAX_KUBECONFIG_BYTES {
                return Err(format!("it is not a file of up to {MAX_KUBECONFIG_BYTES} bytes"));
            }
            Kubeconfig::read_from(&path).map_err(first_line)
        })
        .await
    }

    /// Uses a client certificate. The three files are PEM. Sends no request.
    pub async fn with_certificate(url: &str, authority: &Path, certificate: &Path, key: &Path) -> Result<Self, Error> {
        let (authority, certificate, key) =
            (authority.to_string_lossy(), certificate.to_string_lossy(), key.to_string_lossy());
        let kubeconfig = json!({
            "clusters": [{"name": "only", "cluster": {"server": url, "certificate-authority": authority}}],
            "users": [{"name": "only", "user": {"client-certificate": certificate, "client-key": key}}],
            "contexts": [{"name": "only", "context": {"cluster": "only", "user": "only"}}],
            "current-context": "only",
        });
        let source = format!("the certificate {certificate} for {url}");
        Self::load(source, move || serde_json::from_value(kubeconfig).map_err(first_line)).await
    }

    async fn load(
        source: String,
        read: impl FnOnce() -> Result<Kubeconfig, String> + Send + 'static,
    ) -> Result<Self, Error> {
        // Making a client reads files, and may run the kubeconfig's credential plugin.
        let made = tokio::task::spawn_blocking(move || client(read()?));
        match timely(async { Ok(made.await.map_err(first_line).flatten()) }).await {
            Ok(Ok(client)) => Ok(Self(client)),
            Ok(Err(cause)) => Err(Error::refusal(format!("could not use {source}: {cause}"))),
            Err(_) => Err(Error::passing(format!("could not use {source}: loading the credentials took too long"))),
        }
    }

    /// Returns its uid.
    pub async fn require_namespace(&self, namespace: &str) -> Result<String, Error> {
        match self.api(namespace)?.get(Kind::Namespace, namespace).await {
            Ok(Some(found)) if found.is_deleted() => {
                Err(Error::refusal(format!("the Kubernetes namespace {namespace} is being deleted")))
            }
            Ok(Some(found)) => Ok(found.metadata.uid),
            Ok(None) => Err(Error::refusal(format!("the Kubernetes namespace {namespace} does not exist"))),
            Err(error) if error.has_status(403) => {
                Err(Error::refusal(format!("the credentials may not read the namespace {namespace}. {error}")))
            }
            Err(error) => Err(error),
        }
    }

    pub async fn ensure_namespace(&self, namespace: &str) -> Result<(), Error> {
        self.api(namespace)?.create_if_missing(Kind::Namespace, namespace, json!({})).await
    }

    /// As [`Self::ensure_namespace`]. In one that this makes, Kubernetes refuses pods that could reach their node.
    pub async fn ensure_restricted_namespace(&self, namespace: &str) -> Result<(), Error> {
        let body = json!({"metadata": {"labels": {"pod-security.kubernetes.io/enforce": "restricted"}}});
        self.api(namespace)?.create_if_missing(Kind::Namespace, namespace, body).await
    }

    pub(crate) fn api(&self, namespace: &str) -> Result<Api, Error> {
        let allowed = |byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-');
        let has_dash_at_an_end = namespace.starts_with('-') || namespace.ends_with('-');
        if !(1..=63).contains(&namespace.len()) || !namespace.bytes().all(allowed) || has_dash_at_an_end {
            return Err(Error::refusal(format!(
                "{namespace:?} is not a namespace's name, which is 1 to 63 of a-z, 0-9 and '-', with no '-' at an end"
            )));
        }
        Ok(Api::new(self.0.clone(), namespace))
    }
}

fn client(mut kubeconfig: Kubeconfig) -> Result<Client, String> {
    // `kube` reads HTTPS_PROXY for a cluster that names no proxy, so each is given one that is then taken away.
    const NO_PROXY: &str = "http://none.invalid/";
    for cluster in kubeconfig.clusters.iter_mut().filter_map(|named| named.cluster.as_mut()) {
        cluster.proxy_url = cluster.proxy_url.take().filter(|url| !url.is_empty()).or(Some(NO_PROXY.into()));
    }
    let mut config = Config::try_from(kubeconfig).map_err(first_line)?;
    if config.proxy_url.take().is_some_and(|url| url != NO_PROXY) {
        return Err("proxy-url is not supported".into());
    }
    if !matches!(config.cluster_url.scheme_str(), Some("https" | "http")) {
        return Err(format!("the server {} is not an https:// address", config.cluster_url));
    }
    Client::try_from(config).map_err(first_line)
}

/// The later lines of a YAML error quote the file, which holds secrets.
fn first_line(error: impl Display) -> String {
    error.to_string().lines().next().unwrap_or_default().to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn kubeconfig(cluster: &str) -> String {
        format!(
            "clusters: [{{name: c, cluster: {{{cluster}}}}}]\nusers: [{{name: u, user: {{token: secret}}}}]\n\
             contexts: [{{name: c, context: {{cluster: c, user: u}}}}]\ncurrent-context: c\n"
        )
    }

    #[tokio::test]
    async fn a_bad_kubeconfig_is_refused_by_name_and_not_quoted() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("config");
        for (text, cause) in [
            (None, "No such file"),
            (Some("users: [{token: secret".to_owned()), "YAML"),
            (Some("clusters: []".to_owned()), "current context"),
            (Some(kubeconfig("server: 'localhost:1'")), "not an https:// address"),
            (Some(kubeconfig("server: 'https://127.0.0.1:1', proxy-url: 'http://127.0.0.1:1'")), "proxy-url"),
            (Some(kubeconfig("server: 'https://127.0.0.1:1', certificate-authority: absent.pem")), "absent.pem"),
        ] {
            text.inspect(|text| std::fs::write(&path, text).unwrap());
            let error = Target::from_kubeconfig(&path).await.err().unwrap();
            let message = error.to_string();
            assert!(error.is_refusal() && message.contains(path.to_str().unwrap()), "{message}");
            assert!(message.contains(cause) && !message.contains("secret"), "{message}");
        }
    }

    #[tokio::test]
    async fn a_server_that_is_down_is_no_refusal_and_a_bad_name_is() {
        // Bound and not listening, so connections are turned away.
        let socket = tokio::net::TcpSocket::new_v4().unwrap();
        socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, kubeconfig(&format!("server: 'http://{}'", socket.local_addr().unwrap()))).unwrap();
        let target = Target::from_kubeconfig(file.path()).await.unwrap();
        let error = target.require_namespace("spark").await.unwrap_err();
        assert!(!error.is_refusal() && error.to_string().contains("Connection refused"), "{error}");
        for name in ["", "a/b", "A", "-a", &"a".repeat(64)] {
            assert!(target.ensure_namespace(name).await.unwrap_err().is_refusal());
        }
    }
}
