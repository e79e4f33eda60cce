//! Kubernetes itself, as an Azure cluster runs it.

mod control_plane;
mod kubelet;

pub use self::control_plane::{encryption_config, unit};
pub use self::kubelet::kubelet_files;
