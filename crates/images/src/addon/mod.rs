//! Engines that install beside a Spark engine, and run on its Java.
//!
//! An add-on has any of: a conda lock and a jar lock that bear its name, and a module of `jvm/`.

mod hadoop;
mod hive;
mod layers;
mod pig;
mod r;
mod trino;

use std::path::PathBuf;

use include_dir::Dir;

pub(crate) use self::layers::AddonLayers;
use crate::locks::{committed_jars, committed_lock, locked_platforms};
use crate::{Error, Lock};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Addon {
    Hadoop,
    Hive,
    Pig,
    Trino,
    R,
}

/// A part that the add-on lacks has an empty path.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct AddonPaths {
    pub prefix: PathBuf,
    /// A folder.
    pub jars: PathBuf,
    pub hearth_jar: PathBuf,
    /// Exists once every part does, and every part of the add-on that this one needs.
    pub marker: PathBuf,
    /// The class-data archive for a class path that starts with `hearth_jar` and then `jars`. It may not be made yet.
    pub class_data: PathBuf,
    /// The same for one that starts with the jars in `prefix`.
    pub prefix_class_data: PathBuf,
}

struct Recipe {
    name: &'static str,
    /// What `summary` shows: each label with the conda package or Maven artifact whose version follows it.
    components: &'static [(&'static str, &'static str)],
    /// Its module of `jvm/`.
    sources: Option<&'static Dir<'static>>,
    /// Its jars are on this one's class path.
    needs: Option<Addon>,
    /// More of the class path that its sources are compiled against, relative to its conda prefix.
    class_path: &'static [&'static str],
    /// The packages that its class-data archives hold. With none, it has no archive of its own.
    archived: &'static [&'static str],
}

impl Addon {
    pub const ALL: [Self; 5] = [Self::Hadoop, Self::Hive, Self::Pig, Self::Trino, Self::R];

    fn recipe(self) -> Recipe {
        match self {
            Self::Hadoop => hadoop::RECIPE,
            Self::Hive => hive::RECIPE,
            Self::Pig => pig::RECIPE,
            Self::Trino => trino::RECIPE,
            Self::R => r::RECIPE,
        }
    }

    pub fn name(self) -> &'static str {
        self.recipe().name
    }

    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|addon| addon.name() == name)
    }

    /// The versions of the main components.
    pub fn summary(self) -> String {
        let (lock, jars) = (self.conda_lock().ok().flatten(), committed_jars(self.name()).unwrap_or_default());
        let version = |package: &str| {
            let of_jar = jars.iter().find(|jar| jar.name == package).map(|jar| jar.version);
            lock.as_ref().and_then(|lock| lock.version_of(package)).or(of_jar)
        };
        let components = self.recipe().components.iter();
        components
            .filter_map(|(label, package)| Some(format!("{label} {}", version(package)?)))
            .collect::<Vec<_>>()
            .join(", ")
    }

    /// Without what it needs. `None` where the add-on is not available.
    pub fn download_bytes(self) -> Option<u64> {
        let jars: u64 = committed_jars(self.name()).ok()?.iter().map(|jar| jar.size).sum();
        Some(jars + self.conda_lock().ok()?.map_or(0, |lock| lock.download_bytes()))
    }

    fn conda_lock(self) -> Result<Option<Lock>, Error> {
        (!locked_platforms(self.name()).is_empty()).then(|| committed_lock(self.name())).transpose()
    }
}

impl AddonPaths {
    pub fn is_installed(&self) -> bool {
        self.marker.exists()
    }
}
