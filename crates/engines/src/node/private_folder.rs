//! Hearth's own files in a unit's working folder.

use std::path::{Path, PathBuf};

use crate::config::Properties;

/// Hearth's files in a unit's working folder are under this one name, which leaves the rest to a job's inputs.
const PRIVATE: &str = ".hearth";

/// In a driver's private folder.
pub(crate) const LEASE: &str = "lease";

/// A unit's private folder, and the files to be written in it.
pub(crate) struct PrivateFolder {
    pub work_dir: PathBuf,
    pub path: PathBuf,
    pub files: Properties,
}

impl PrivateFolder {
    pub fn new(work_dir: &Path) -> Self {
        let mut folder = Self { work_dir: work_dir.to_owned(), path: work_dir.join(PRIVATE), files: Properties::new() };
        // Java does not create its temporary folder.
        folder.add("tmp/.keep", String::new());
        folder
    }

    /// Returns the path that the file will have.
    pub fn add(&mut self, name: &str, content: String) -> PathBuf {
        self.files.insert(format!("{PRIVATE}/{name}"), content);
        self.path.join(name)
    }

    pub fn temporary(&self) -> PathBuf {
        self.path.join("tmp")
    }

    pub fn conf(&self) -> PathBuf {
        self.path.join("conf")
    }
}

/// The file that lets a driver's YARN applications live.
pub fn lease(work_dir: &Path) -> PathBuf {
    PrivateFolder::new(work_dir).path.join(LEASE)
}

/// The folder in which the JVMs of a unit, and a driver's executors, each keep a JSON file of metrics.
pub fn metrics_folder(work_dir: &Path) -> PathBuf {
    PrivateFolder::new(work_dir).temporary().join("metrics")
}
