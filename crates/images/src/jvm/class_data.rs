//! A layer that holds a class-data archive: classes that Java has parsed and checked once, and then only maps.

use std::fmt::Write;
use std::fs::{self, File};
use std::io::BufReader;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;
use std::{env, io};

use zip::ZipArchive;

use crate::error::AtPath;
use crate::layer::{Build, Layer, empty_folder};
use crate::{Error, Progress};

const ARCHIVE: &str = "classes.jsa";
const STAMP: &str = "stamp";
/// Its time is that of the last attempt that failed.
const FAILED: &str = "failed";
const RETRY_AFTER: Duration = Duration::from_secs(3600);

pub(crate) struct ClassDataArchive {
    pub layer: Layer,
    java_home: PathBuf,
    /// A JVM maps the archive only if its class path starts with this.
    class_path: Vec<PathBuf>,
}

impl ClassDataArchive {
    pub fn new(layer: Layer, java_home: &Path, class_path: Vec<PathBuf>) -> Self {
        Self { layer, java_home: java_home.to_owned(), class_path }
    }

    pub fn path(&self) -> PathBuf {
        self.layer.folder.join(ARCHIVE)
    }

    /// Whether it is made and Java will take it, which a cache that was restored from a copy may have undone.
    pub fn is_current(&self) -> bool {
        let made = fs::read_to_string(self.layer.folder.join(STAMP));
        self.layer.is_complete() && made.is_ok_and(|made| self.stamp().is_ok_and(|now| now == made))
    }

    /// Whether to make it unasked. A machine that cannot must not pay for an attempt with every run.
    pub fn is_due(&self) -> bool {
        let failed = fs::metadata(self.layer.folder.join(FAILED)).and_then(|file| file.modified());
        !failed.is_ok_and(|time| time.elapsed().is_ok_and(|age| age < RETRY_AFTER))
            && !self.is_current()
            && !self.layer.is_being_built()
    }

    /// `list` gives the classes to archive, as the lines of Java's class lists.
    pub fn ensure(
        &self,
        progress: &dyn Progress,
        list: impl FnOnce(&Build) -> Result<String, Error>,
    ) -> Result<(), Error> {
        if self.layer.is_complete() && !self.is_current() {
            // Another process may have done so.
            let _ = fs::remove_file(self.layer.marker());
        }
        self.layer.ensure(progress, |build| {
            progress.stage(&format!("Making {}, for faster starts", self.layer.name), None);
            let made = empty_folder(&build.scratch).and_then(|()| self.dump(build, &list(build)?));
            made.inspect_err(|error| drop(fs::write(build.folder.join(FAILED), error.to_string())))
        })
    }

    /// A list of Java's own usual classes, and of the class path's that are in these packages.
    pub fn classes_in(&self, packages: &[&str]) -> Result<String, Error> {
        let usual = self.java_home.join("lib/classlist");
        let mut list = fs::read_to_string(&usual).at(&usual)?;
        for jar in self.jars().at(&self.layer.folder)? {
            let entries = File::open(&jar).and_then(|file| Ok(ZipArchive::new(BufReader::new(file))?)).at(&jar)?;
            for name in entries.file_names().flatten() {
                let class = name.strip_suffix(".class").filter(|name| packages.iter().any(|it| name.starts_with(it)));
                list.extend(class.into_iter().flat_map(|class| [class, "\n"]));
            }
        }
        Ok(list)
    }

    /// Java with this class path and none of the user's settings, which could keep other JVMs from the archive.
    pub fn java(&self, build: &Build) -> Result<Command, Error> {
        let class_path = env::join_paths(&self.class_path).map_err(|error| Error::tool("start Java", error))?;
        let mut java = Command::new(self.java_home.join("bin/java"));
        java.env_clear().env("LANG", "C.UTF-8").current_dir(&build.scratch);
        java.args(["-Xmx1g", "-XX:-UsePerfData", "-cp"]).arg(class_path);
        Ok(java)
    }

    fn dump(&self, build: &Build, lists: &str) -> Result<(), Error> {
        let (list, draft) = (build.scratch.join("all"), build.scratch.join(ARCHIVE));
        fs::write(&list, merged(lists)).at(&list)?;
        let mut java = self.java(build)?;
        java.args(["-Xshare:dump", "-Xlog:disable", "-XX:+UseG1GC", "-XX:SharedClassListFile=all"]);
        build.run("archive Java's classes", java.arg(format!("-XX:SharedArchiveFile={ARCHIVE}")))?;
        // Jobs use the file as soon as it has its name, and Java checks little more than its header.
        File::open(&draft).and_then(|file| file.sync_all()).at(&draft)?;
        fs::rename(&draft, self.path()).at(&draft)?;
        self.stamp().and_then(|stamp| fs::write(build.folder.join(STAMP), stamp)).at(build.folder)
    }

    /// What Java compares: each jar's size and time, in the order in which its folder lists it.
    fn stamp(&self) -> io::Result<String> {
        let mut stamp = format!("{}\n", fs::metadata(self.path())?.len());
        for jar in self.jars()? {
            let file = fs::metadata(&jar)?;
            let _ = writeln!(stamp, "{} {} {}", file.len(), file.mtime(), jar.display());
        }
        Ok(stamp)
    }

    fn jars(&self) -> io::Result<Vec<PathBuf>> {
        let mut jars = Vec::new();
        for entry in &self.class_path {
            match entry.parent().filter(|_| entry.ends_with("*")) {
                Some(folder) => fs::read_dir(folder)?.try_for_each(|jar| jar.map(|jar| jars.push(jar.path())))?,
                None => jars.push(entry.clone()),
            }
        }
        jars.retain(|jar| jar.extension().is_some_and(|extension| extension == "jar"));
        Ok(jars)
    }
}

/// One list from several. Java 21 numbers the classes of each, for the sake of other loaders' classes, which go.
fn merged(lists: &str) -> String {
    let mut seen = std::collections::HashSet::new();
    let lines = lists.lines().filter(|line| !line.starts_with('#') && !line.contains(" source: "));
    let lines = lines.map(|line| line.split_once(" id: ").map_or(line, |(name, _)| name));
    lines.filter(|line| !line.is_empty() && seen.insert(*line)).flat_map(|line| [line, "\n"]).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lists_merge_without_numbers_or_repeats() {
        let lists = "# note\na/A id: 0\nb/B id: 1 super: 0 source: b.jar\n@lambda-proxy a/A run\na/A id: 7\nc/C\n";
        assert_eq!(merged(lists), "a/A\n@lambda-proxy a/A run\nc/C\n");
    }

    #[test]
    fn an_archive_is_due_when_a_jar_changes_but_not_straight_after_a_failure() {
        let root = tempfile::tempdir().unwrap();
        let jars = root.path().join("jars");
        let layer = Layer::new(root.path(), "class-data", [""]).unwrap();
        let archive = ClassDataArchive::new(layer, root.path(), vec![jars.join("*")]);
        for file in [jars.join("a.jar"), archive.path(), archive.layer.marker()] {
            fs::create_dir_all(file.parent().unwrap()).unwrap();
            fs::write(file, "").unwrap();
        }
        fs::write(archive.layer.folder.join(STAMP), archive.stamp().unwrap()).unwrap();
        assert!(archive.is_current() && !archive.is_due());
        fs::write(jars.join("a.jar"), "changed").unwrap();
        assert!(archive.is_due());
        // This root has no Java.
        assert!(archive.ensure(&crate::Bars::default(), |_| Ok(String::new())).is_err());
        assert!(!archive.is_current() && !archive.is_due());
    }
}
