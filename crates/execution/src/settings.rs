//! What a server is told about its host, its address and its Kubernetes targets.

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::path::PathBuf;

use hearth_engines::{Host, StorageAccess};

pub struct Settings {
    pub host: Host,
    /// Where each cluster gets a folder of its own. It is the kernel's `data_root`.
    pub clusters_folder: PathBuf,
    /// By which `hearth down` knows the processes that are no units.
    pub state_folder: Option<PathBuf>,
    /// How processes on this host reach the server, such as `http://127.0.0.1:7470`.
    pub endpoint: String,
    /// Whether new clusters run their initialization actions straight on the host.
    pub unconfined_init_actions: bool,
    /// Whether no JVM uses Java's optimising compiler.
    pub quick_compiler: bool,
    /// Whether an engine that lacks its class-data archives gets them in the background.
    pub makes_archives: bool,
    /// The server's variables that jobs get too.
    pub inherited_env: BTreeMap<String, String>,
    /// How other hosts reach the server, if they do.
    pub advertised: Option<Advertised>,
    pub kubernetes: Kubernetes,
}

impl Settings {
    /// The address for links that users follow.
    pub fn public_url(&self) -> &str {
        self.advertised.as_ref().map_or(&self.endpoint, |advertised| &advertised.url)
    }

    /// For a process on this host.
    pub fn storage_access(&self, credential: &str) -> StorageAccess {
        StorageAccess { endpoint: self.endpoint.clone(), token: credential.to_owned(), authority: None }
    }
}

/// The address at which pods and kubelets reach the server and its control planes.
#[derive(Clone)]
pub struct Advertised {
    /// Such as `https://hearth.example:7470`, with no final slash.
    pub url: String,
    /// The name or address in `url`, without brackets.
    pub host: String,
    /// The address that the server listens on, which may be the unspecified one.
    pub bind: IpAddr,
    /// In PEM, the authority to trust for `url`, unless that is a public one.
    pub authority: Option<String>,
}

/// Where work runs as pods.
#[derive(Clone, Default)]
pub struct Kubernetes {
    /// The kubeconfig of each target, besides the server's own Azure clusters.
    pub targets: BTreeMap<String, PathBuf>,
    /// The target that batches run in, and their namespace if it is not the one that has their project's name.
    pub batches: Option<(String, Option<String>)>,
    /// The image of pods that name none, in place of the one that `hearth engines image` writes.
    pub image: Option<String>,
    /// Where the output and the outcome of pods are kept.
    pub folder: PathBuf,
}

pub struct WarmStarts {
    /// The `hearth` program.
    pub program: PathBuf,
    /// The folder of the local runtime.
    pub units: PathBuf,
    /// For JVMs that have no job. With 0, every job is cold.
    pub budget_mb: u64,
    /// Whether an idle cluster gets JVMs before a job asks for them.
    pub spares: bool,
}
