//! The Kubernetes back end, on a cluster with a node that has the image `localhost/busybox:1`:
//! `HEARTH_TEST_KUBECONFIG=FILE cargo test --workspace --test conformance`
#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod cases;
mod cluster;
#[path = "../../../runtime/tests/common/mod.rs"]
mod common;
mod relay;

use std::process::ExitCode;
use std::sync::Arc;

const AT_ONCE: usize = 16;

#[tokio::main]
async fn main() -> ExitCode {
    let path = std::env::var_os("HEARTH_TEST_KUBECONFIG").expect("HEARTH_TEST_KUBECONFIG names a kubeconfig");
    let cluster = Arc::new(cluster::Cluster::connect(path.as_ref()).await);
    let mut all = cases::all(&cluster);
    all.extend(common::cases::all(&(cluster as _)));
    common::run(all, AT_ONCE).await
}
