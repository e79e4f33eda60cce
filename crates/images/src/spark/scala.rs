//! Spark built for another version of Scala than its conda package is: a home of links, whose Scala jars are Maven's.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;

use crate::error::AtPath;
use crate::layer::Layer;
use crate::locks::committed_jars;
use crate::maven::Jars;
use crate::{Engine, Error, Progress};

pub(crate) struct ScalaBuild {
    jars: Jars,
    pub home: Layer,
}

impl ScalaBuild {
    /// `base` is the conda prefix that has the original.
    pub fn new(root: &Path, engine: Engine, base: &Layer) -> Result<Self, Error> {
        let jars = Jars::new(root, &format!("{}-jars", engine.name()), &committed_jars(engine.name())?)?;
        Ok(Self { home: Layer::new(root, engine.name(), [&base.id, &jars.layer.id])?, jars })
    }

    pub fn ensure(
        &self,
        original: &Path,
        java_home: &Path,
        channel: Option<&str>,
        progress: &dyn Progress,
    ) -> Result<(), Error> {
        self.jars.ensure(java_home, channel, progress)?;
        self.home.ensure(progress, |build| {
            let jars = build.folder.join("jars");
            fs::create_dir(&jars).at(&jars)?;
            link_entries(original, build.folder, |name| name != "jars")?;
            link_entries(&original.join("jars"), &jars, |name| !is_scala_jar(name))?;
            link_entries(&self.jars.layer.folder, &jars, |name| name.ends_with(".jar"))
        })
    }
}

fn is_scala_jar(name: &str) -> bool {
    name.starts_with("scala-") || name.contains("_2.12-")
}

fn link_entries(from: &Path, into: &Path, keep: impl Fn(&str) -> bool) -> Result<(), Error> {
    for entry in fs::read_dir(from).at(from)? {
        let entry = entry.at(from)?;
        if keep(&entry.file_name().to_string_lossy()) {
            symlink(entry.path(), into.join(entry.file_name())).at(into)?;
        }
    }
    Ok(())
}
