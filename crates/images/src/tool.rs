//! Programs that only some clusters need.

use std::path::{Path, PathBuf};
use std::str::FromStr;

use crate::Error;
use crate::conda::Environment;
use crate::locks::committed_lock;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Tool {
    Bubblewrap,
    Micromamba,
    /// The control plane of one release, with etcd.
    Kubernetes132,
    Kubernetes133,
    Kubernetes134,
}

impl Tool {
    pub const ALL: &[Self] =
        &[Self::Kubernetes132, Self::Kubernetes133, Self::Kubernetes134, Self::Bubblewrap, Self::Micromamba];

    pub fn name(self) -> &'static str {
        match self {
            Self::Bubblewrap => "bubblewrap",
            Self::Micromamba => "micromamba",
            Self::Kubernetes132 => "kubernetes-1.32.3",
            Self::Kubernetes133 => "kubernetes-1.33.4",
            Self::Kubernetes134 => "kubernetes-1.34.3",
        }
    }

    pub fn purpose(self) -> &'static str {
        match self {
            Self::Bubblewrap => "For clusters with initialization actions",
            Self::Micromamba => "For clusters with conda packages",
            Self::Kubernetes132 | Self::Kubernetes133 | Self::Kubernetes134 => "For Azure clusters, with etcd",
        }
    }

    /// `None` where the tool is not available.
    pub fn download_bytes(self) -> Option<u64> {
        committed_lock(self.name()).ok().map(|lock| lock.download_bytes())
    }

    pub(crate) fn environment(self, root: &Path) -> Result<Environment, Error> {
        Environment::new(root, self.name(), committed_lock(self.name())?)
    }

    pub(crate) fn program(self, prefix: &Path) -> PathBuf {
        prefix.join(match self {
            Self::Bubblewrap => "bin/bwrap",
            Self::Micromamba => "bin/micromamba",
            Self::Kubernetes132 | Self::Kubernetes133 | Self::Kubernetes134 => "bin/kube-apiserver",
        })
    }
}

impl FromStr for Tool {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        Self::ALL.iter().copied().find(|tool| tool.name() == name).ok_or_else(|| {
            let engines = crate::Engine::ALL.iter().map(|engine| engine.name());
            let names = engines
                .chain(crate::Addon::ALL.map(crate::Addon::name))
                .chain(Self::ALL.iter().map(|tool| tool.name()));
            Error::UnknownEngine { name: name.to_owned(), known: names.collect::<Vec<_>>().join(", ") }
        })
    }
}
