//! The container image of an engine, written from the cache as an OCI archive.

mod archive;
mod contents;
mod extras;
mod reference;
mod relocate;
#[cfg(test)]
mod tests;

use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};

pub use self::contents::in_image;
pub use self::reference::Reference;
use crate::addon::AddonLayers;
use crate::conda::Environment;
use crate::jvm::sources;
use crate::locks::{committed_jars, committed_lock};
use crate::spark::{Spark, gcs_connector};
use crate::{Addon, Engine, Error, Installed, Progress};

/// The lock of what the engine takes from a host: the C library, a shell and the usual commands.
const SYSTEM: &str = "image-system";
/// The code that decides an image's content is as much an input as the locks are.
const RECIPE: [&str; 5] = [
    include_str!("archive.rs"),
    include_str!("contents.rs"),
    include_str!("entrypoint.sh"),
    include_str!("extras.rs"),
    include_str!("relocate.rs"),
];

/// The name under which `hearth engines image` writes the engine's image. It needs no install.
pub fn image_name(engine: Engine, with_r: bool) -> String {
    let base = engine.base().name();
    // A platform without locks has no image, and writing one says so.
    let locks = [base, SYSTEM].into_iter().chain(with_r.then(|| Addon::R.name()));
    let locks: Vec<_> = locks.map(|name| committed_lock(name).map(|it| it.to_string()).unwrap_or_default()).collect();
    let jars = other_builds(engine).flat_map(|other| committed_jars(other.name()).unwrap_or_default());
    let jars = jars.chain([gcs_connector(engine)]).map(|jar| jar.sha256);
    let texts = locks.iter().map(String::as_str).chain(RECIPE).chain(jars.map(|hash| hash as &str));
    let java = [&sources::SPARK_EXAMPLES, &sources::CORE].into_iter().flat_map(sources::files);
    let mut digest = Sha256::new();
    for input in texts.map(str::as_bytes).chain(java.map(|file| file.contents())) {
        digest.update(Sha256::digest(input));
    }
    let r = if with_r { "-r" } else { "" };
    format!("localhost/hearth/{}{r}-{}", base.replacen('-', ":", 1), hex::encode(&digest.finalize()[..6]))
}

/// An image has its Spark for every version of Scala.
fn other_builds(engine: Engine) -> impl Iterator<Item = Engine> {
    Engine::ALL.iter().copied().filter(move |other| other.base() == engine.base() && *other != other.base())
}

pub(crate) struct Image {
    spark: Spark,
    other_builds: Vec<Spark>,
    r: Option<AddonLayers>,
    system: Environment,
    name: Reference,
    output: PathBuf,
}

impl Image {
    pub fn new(root: &Path, engine: Engine, with_r: bool, name: Reference, output: PathBuf) -> Result<Self, Error> {
        let system = Environment::new(root, SYSTEM, committed_lock(SYSTEM)?)?;
        let spark = Spark::new(root, engine.base())?;
        let other_builds = other_builds(engine).map(|other| Spark::new(root, other)).collect::<Result<_, _>>()?;
        let r = with_r.then(|| spark.addon(root, Addon::R)).transpose()?;
        Ok(Self { spark, other_builds, r, system, name, output })
    }

    pub fn write(&self, channel: Option<&str>, progress: &dyn Progress) -> Result<(), Error> {
        let failed = |cause| Error::tool(&format!("write {}", self.output.display()), cause);
        // Before any download, so that a path that cannot be used is refused at once.
        archive::stand_in(&self.output).map_err(failed)?;
        self.spark.ensure(channel, progress)?;
        self.other_builds.iter().try_for_each(|other| other.ensure(channel, progress))?;
        self.r.iter().try_for_each(|r| r.ensure(&self.spark.paths, channel, progress))?;
        self.system.ensure(channel, progress)?;
        progress.stage(&format!("Writing {}", self.output.display()), None);
        let others: Vec<&Installed> = self.other_builds.iter().map(|other| &other.paths).collect();
        let layers = contents::layers(&self.spark.paths, &others, self.r.is_some(), self.system.prefix());
        archive::write(&self.output, &self.name, &contents::settings(), &layers.map_err(failed)?).map_err(failed)
    }
}
