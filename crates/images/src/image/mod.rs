//! The container image of an engine.

use sha2::{Digest, Sha256};

use crate::Engine;
use crate::engine::committed_lock;
use crate::java::all_sources;
use crate::spark::GCS_CONNECTOR;

/// The name under which `hearth engines image` writes the engine's image. It needs no install.
pub fn image_name(engine: Engine) -> String {
    let lock = committed_lock(engine.name()).map(|lock| lock.to_string()).unwrap_or_default();
    let mut digest = Sha256::new();
    for input in [lock.as_bytes(), GCS_CONNECTOR.sha256.as_bytes()].into_iter().chain(all_sources()) {
        digest.update(Sha256::digest(input));
    }
    format!("localhost/hearth/{}-{}", engine.name().replacen('-', ":", 1), hex::encode(&digest.finalize()[..6]))
}
