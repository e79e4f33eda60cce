//! The layers of a Spark engine.

mod python_startup;
mod scala;
mod training;

use std::path::{Path, PathBuf};

use self::scala::ScalaBuild;
pub(crate) use self::training::METASTORE_TEMPLATE;
use crate::addon::AddonLayers;
use crate::conda::Environment;
use crate::jvm::{ClassDataArchive, CompiledJar, sources};
use crate::layer::Layer;
use crate::locks::committed_lock;
use crate::maven::{Artifact, Jars};
use crate::{Addon, Engine, Error, Installed, Progress};

/// Each line of the connector links to the vectored reads of one line of Hadoop.
pub(crate) fn gcs_connector(engine: Engine) -> Artifact {
    let (version, size, sha256) = match engine {
        Engine::Spark35 | Engine::Spark35Scala213 => {
            ("3.1.19", 38_422_172, "9abea4f738e5f7ad8421e6da0a79ecc6322b1e6af98e2ddb7e9b8dd352c7137e")
        }
        Engine::Spark41 => ("4.0.9", 42_376_759, "137ee0e0d1384af67deb0c0d750276d3ffee1b17dfd55876923205e14ae4e00c"),
    };
    let (group, name) = ("com.google.cloud.bigdataoss", "gcs-connector");
    Artifact { group, name, version, classifier: Some("shaded"), size, sha256 }
}

pub(crate) struct Spark {
    environment: Environment,
    /// Where the conda package has Spark.
    package: PathBuf,
    site_packages: PathBuf,
    scala: Option<ScalaBuild>,
    connector: Jars,
    hearth: CompiledJar,
    examples: CompiledJar,
    pub archive: ClassDataArchive,
    pub paths: Installed,
}

impl Spark {
    pub fn new(root: &Path, engine: Engine) -> Result<Self, Error> {
        let base = engine.base().name();
        let environment = Environment::new(root, base, committed_lock(base)?)?;
        let scala = (engine != engine.base()).then(|| ScalaBuild::new(root, engine, &environment.layer)).transpose()?;
        let connector = Jars::new(root, "gcs-connector", &[gcs_connector(engine)])?;
        let against = [scala.as_ref().map_or(&environment.layer, |scala| &scala.home), &connector.layer];
        let mut hearth = CompiledJar::new(root, "hearth", &sources::CORE, &against)?;
        hearth.jakarta_servlets = engine == Engine::Spark41;
        let examples = CompiledJar::new(root, "spark-examples", &sources::SPARK_EXAMPLES, &against)?;
        let class_data =
            Layer::new(root, "class-data", against.iter().map(|layer| &*layer.id).chain([training::SCRIPT]))?;
        let prefix = environment.prefix();
        let site_packages =
            environment.site_packages().ok_or_else(|| Error::tool("find Spark", "no Python is locked"))?;
        let package = site_packages.join("pyspark");
        let mut paths = Installed {
            engine,
            addons: Default::default(),
            prefix: prefix.to_owned(),
            java_home: prefix.join("lib/jvm"),
            python: prefix.join("bin/python"),
            spark_home: scala.as_ref().map_or(&package, |scala| &scala.home.folder).clone(),
            gcs_connector: connector.path(&gcs_connector(engine)),
            hearth_jar: hearth.path(),
            examples_jar: examples.path(),
            class_data: PathBuf::new(),
        };
        let class_path = vec![paths.spark_home.join("jars/*"), paths.gcs_connector.clone()];
        let archive = ClassDataArchive::new(class_data, &paths.java_home, class_path);
        paths.class_data = archive.path();
        for addon in Addon::ALL {
            paths.addons[addon as usize] = AddonLayers::new(root, addon, &hearth.layer, &paths.java_home)?.paths();
        }
        Ok(Self { environment, package, site_packages, scala, connector, hearth, examples, archive, paths })
    }

    pub fn addon(&self, root: &Path, addon: Addon) -> Result<AddonLayers, Error> {
        AddonLayers::new(root, addon, &self.hearth.layer, &self.paths.java_home)
    }

    pub fn is_complete(&self) -> bool {
        let layers = [&self.environment.layer, &self.connector.layer, &self.hearth.layer, &self.examples.layer];
        layers.into_iter().chain(self.scala.iter().map(|scala| &scala.home)).all(|layer| layer.is_complete())
            && python_startup::is_installed(&self.site_packages)
    }

    pub fn ensure(&self, channel: Option<&str>, progress: &dyn Progress) -> Result<(), Error> {
        let Installed { java_home, spark_home, gcs_connector, .. } = &self.paths;
        self.environment.ensure(channel, progress)?;
        python_startup::install(&self.site_packages)?;
        self.scala.iter().try_for_each(|scala| scala.ensure(&self.package, java_home, channel, progress))?;
        self.connector.ensure(java_home, channel, progress)?;
        let class_path = [spark_home.join("jars/*"), gcs_connector.clone()];
        self.hearth.ensure(java_home, &class_path, progress)?;
        self.examples.ensure(java_home, &class_path, progress)
    }

    /// The engine must be complete.
    pub fn ensure_archive(&self, progress: &dyn Progress) -> Result<(), Error> {
        self.archive.ensure(progress, |build| training::run(&self.archive, &self.paths, build))
    }
}
