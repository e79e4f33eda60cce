//! The engines that Hearth can install.

use std::path::PathBuf;
use std::str::FromStr;

use crate::locks::{committed_jars, committed_lock};
use crate::spark::gcs_connector;
use crate::{Addon, AddonPaths, Error};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Engine {
    #[default]
    Spark35,
    Spark35Scala213,
    Spark41,
}

/// Where the parts of an installed engine are. Every path is absolute.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Installed {
    pub engine: Engine,
    pub prefix: PathBuf,
    pub java_home: PathBuf,
    pub python: PathBuf,
    pub spark_home: PathBuf,
    pub gcs_connector: PathBuf,
    pub hearth_jar: PathBuf,
    pub examples_jar: PathBuf,
    /// The class-data archive of Spark's jars and the connector, which may not be made yet. Empty in an image.
    pub class_data: PathBuf,
    /// In the order of [`Addon::ALL`].
    pub addons: [AddonPaths; Addon::ALL.len()],
}

impl Installed {
    /// Where the add-on is, or will be.
    pub fn addon(&self, addon: Addon) -> &AddonPaths {
        &self.addons[addon as usize]
    }

    /// A Derby database with the metastore's tables and no rows, which is made with [`Self::class_data`].
    pub fn metastore_template(&self) -> PathBuf {
        self.class_data.with_file_name(crate::spark::METASTORE_TEMPLATE)
    }
}

impl Engine {
    pub const ALL: &[Engine] = &[Engine::Spark35, Engine::Spark35Scala213, Engine::Spark41];

    pub fn name(self) -> &'static str {
        match self {
            Self::Spark35 => "spark-3.5",
            Self::Spark35Scala213 => "spark-3.5-scala-2.13",
            Self::Spark41 => "spark-4.1",
        }
    }

    /// The engine whose conda packages and container image this one shares, which may be itself.
    pub fn base(self) -> Self {
        if self == Self::Spark35Scala213 { Self::Spark35 } else { self }
    }

    pub fn scala(self) -> &'static str {
        if self == Self::Spark35 { "2.12" } else { "2.13" }
    }

    /// The versions of the main components, or why the engine cannot be installed here.
    pub fn summary(self) -> String {
        let lock = match committed_lock(self.base().name()) {
            Ok(lock) => lock,
            Err(error) => return error.to_string(),
        };
        let jars = committed_jars(self.name()).unwrap_or_default();
        let own_spark = jars.iter().find(|jar| jar.name.starts_with("spark-core_")).map(|jar| jar.version);
        let versions = [
            ("Spark", own_spark.or(lock.version_of("pyspark"))),
            ("Scala", Some(self.scala())),
            ("Java", lock.version_of("openjdk")),
            ("Python", lock.version_of("python")),
            ("Cloud Storage connector", Some(gcs_connector(self).version)),
        ];
        let known = versions.into_iter().filter_map(|(label, version)| Some(format!("{label} {}", version?)));
        known.collect::<Vec<_>>().join(", ")
    }

    /// What a first install downloads, apart from Maven's plugin and the [`Self::base`]. `None` where the engine is
    /// not available.
    pub fn download_bytes(self) -> Option<u64> {
        let bytes = |name| committed_lock(name).ok().map(|lock| lock.download_bytes());
        let base = bytes(self.base().name())? + bytes("maven")? + gcs_connector(self).size;
        let jars = committed_jars(self.name()).ok()?.iter().map(|jar| jar.size).sum();
        Some(if self == self.base() { base } else { jars })
    }
}

impl FromStr for Engine {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        Self::ALL.iter().copied().find(|engine| engine.name() == name).ok_or_else(|| Error::UnknownEngine {
            name: name.to_owned(),
            known: Self::ALL.iter().map(|engine| engine.name()).collect::<Vec<_>>().join(", "),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::locks::{lock_for, locked_platforms};

    #[test]
    fn every_locked_platform_has_a_whole_engine() {
        let names = Engine::ALL.iter().map(|engine| engine.base().name());
        assert!(names.clone().all(|name| locked_platforms(name).contains(&"linux-64")));
        for (name, platform) in names.flat_map(|name| locked_platforms(name).into_iter().map(move |it| (name, it))) {
            let lock = lock_for(name, platform).unwrap();
            for package in ["pyspark", "openjdk", "python", "pip", "pandas", "pyarrow", "google-cloud-storage"] {
                assert!(lock.version_of(package).is_some(), "{package} for {platform}");
            }
            assert!(lock.packages().iter().all(|package| [platform, "noarch"].contains(&package.subdir.as_str())));
            assert!(lock_for("maven", platform).unwrap().version_of("maven").is_some());
        }
    }

    #[test]
    fn refusals_list_the_choices() {
        let message = lock_for("spark-3.5", "win-64").unwrap_err().to_string();
        assert!(message.contains("not available for win-64") && message.contains("linux-64"), "{message}");
        assert!(
            "spark".parse::<Engine>().unwrap_err().to_string().ends_with("spark-3.5, spark-3.5-scala-2.13, spark-4.1")
        );
        assert_eq!("spark-3.5".parse::<Engine>().unwrap(), Engine::Spark35);
    }
}
