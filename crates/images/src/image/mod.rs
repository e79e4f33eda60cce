//! The container image of an engine, written from the cache as an OCI archive.

mod archive;
mod contents;
mod reference;
mod relocate;
#[cfg(test)]
mod tests;

use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};

pub use self::reference::Reference;
use crate::conda::Environment;
use crate::engine::committed_lock;
use crate::spark::{GCS_CONNECTOR, Spark};
use crate::{Engine, Error, Progress, java};

/// The lock of what the engine takes from a host: the C library, a shell and the usual commands.
const SYSTEM: &str = "image-system";
/// The code that decides an image's content is as much an input as the locks are.
const RECIPE: [&str; 4] = [
    include_str!("archive.rs"),
    include_str!("contents.rs"),
    include_str!("entrypoint.sh"),
    include_str!("relocate.rs"),
];

/// The name under which `hearth engines image` writes the engine's image. It needs no install.
pub fn image_name(engine: Engine) -> String {
    // A platform without locks has no image, and writing one says so.
    let locks = [engine.name(), SYSTEM].map(|name| committed_lock(name).map(|it| it.to_string()).unwrap_or_default());
    let texts = locks.iter().map(String::as_str).chain(RECIPE).chain([GCS_CONNECTOR.sha256]);
    let mut digest = Sha256::new();
    for input in texts.map(str::as_bytes).chain(java::all_sources()) {
        digest.update(Sha256::digest(input));
    }
    format!("localhost/hearth/{}-{}", engine.name().replacen('-', ":", 1), hex::encode(&digest.finalize()[..6]))
}

pub(crate) struct Image {
    spark: Spark,
    system: Environment,
    name: Reference,
    output: PathBuf,
}

impl Image {
    pub fn new(root: &Path, engine: Engine, name: Reference, output: PathBuf) -> Result<Self, Error> {
        let system = Environment::new(root, SYSTEM, committed_lock(SYSTEM)?)?;
        Ok(Self { spark: Spark::new(root, engine)?, system, name, output })
    }

    pub fn write(&self, channel: Option<&str>, progress: &dyn Progress) -> Result<(), Error> {
        let failed = |cause| Error::tool(&format!("write {}", self.output.display()), cause);
        // Before any download, so that a path that cannot be used is refused at once.
        archive::stand_in(&self.output).map_err(failed)?;
        self.spark.ensure(channel, progress)?;
        self.system.ensure(channel, progress)?;
        progress.stage(&format!("Writing {}", self.output.display()), None);
        let layers = contents::layers(&self.spark.paths, self.system.prefix()).map_err(failed)?;
        archive::write(&self.output, &self.name, &contents::settings(), &layers).map_err(failed)
    }
}
