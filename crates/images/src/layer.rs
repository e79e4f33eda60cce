//! One folder of the cache, built at most once however many processes want it and however they end.
//!
//! Conda prefixes hold their own path, so a layer cannot be built aside and renamed. It is built in place, under a
//! file lock, and counts only once it holds the completion marker.

use std::fs::{self, File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use sha2::{Digest, Sha256};

use crate::conda::is_plain_name;
use crate::error::AtPath;
use crate::{Error, Progress};

/// Raise this when the same inputs should give a different folder.
const FORMAT: &str = "1";
const MARKER: &str = ".complete";
const MAX_NAME_BYTES: usize = 64;
const REPORTED_LINES: usize = 30;

pub(crate) struct Layer {
    root: PathBuf,
    pub name: String,
    /// The name and the digest of the inputs. A layer that is built from this one has it as an input.
    pub id: String,
    pub folder: PathBuf,
}

/// The exclusive right to fill a layer's folder.
pub(crate) struct Build<'a> {
    pub folder: &'a Path,
    /// Outlives a failed build, so that the next can reuse downloads. Nothing in it is to be trusted unchecked.
    pub scratch: PathBuf,
    lock: File,
}

impl Layer {
    pub fn new(root: &Path, name: &str, inputs: impl IntoIterator<Item = impl AsRef<[u8]>>) -> Result<Self, Error> {
        if !is_plain_name(name) || name.len() > MAX_NAME_BYTES {
            return Err(Error::InvalidName(name.to_owned()));
        }
        // The root is an input so that a cache that was moved is rebuilt, and not used with stale paths in it.
        let mut digest = Sha256::new_with_prefix(FORMAT).chain_update(root.as_os_str().as_encoded_bytes());
        for input in inputs {
            digest.update(Sha256::digest(input));
        }
        let id = format!("{name}-{}", hex::encode(&digest.finalize()[..6]));
        Ok(Self { root: root.to_owned(), name: name.to_owned(), folder: root.join(&id), id })
    }

    /// The file that exists once the layer is complete.
    pub fn marker(&self) -> PathBuf {
        self.folder.join(MARKER)
    }

    pub fn is_complete(&self) -> bool {
        self.marker().exists()
    }

    pub fn is_being_built(&self) -> bool {
        let lock = File::open(self.root.join("locks").join(&self.id));
        lock.is_ok_and(|lock| matches!(lock.try_lock_shared(), Err(TryLockError::WouldBlock)))
    }

    pub fn ensure(&self, progress: &dyn Progress, fill: impl FnOnce(&Build) -> Result<(), Error>) -> Result<(), Error> {
        if self.is_complete() {
            return Ok(());
        }
        let lock = self.lock(progress)?;
        if self.is_complete() {
            return Ok(());
        }
        let build = Build { folder: &self.folder, scratch: self.root.join("scratch").join(&self.id), lock };
        empty_folder(build.folder)?;
        fs::create_dir_all(&build.scratch).at(&build.scratch)?;
        fill(&build)?;
        fs::remove_dir_all(&build.scratch).at(&build.scratch)?;
        fs::write(self.marker(), "").at(&self.folder)
    }

    fn lock(&self, progress: &dyn Progress) -> Result<File, Error> {
        let locks = self.root.join("locks");
        fs::create_dir_all(&locks).at(&locks)?;
        let path = locks.join(&self.id);
        let file = File::options().read(true).append(true).create(true).open(&path).at(&path)?;
        match file.try_lock() {
            Ok(()) => {}
            Err(TryLockError::WouldBlock) => {
                progress.stage(&format!("Waiting for another install of {}", self.name), None);
                file.lock().at(&path)?;
            }
            Err(TryLockError::Error(cause)) => return Err(Error::Io { path, cause }),
        }
        Ok(file)
    }
}

impl Build<'_> {
    /// Runs a tool to its end. Its standard input is the empty lock file, so a tool that outlives a killed installer
    /// keeps the next one waiting and cannot write into its work.
    pub fn output(&self, action: &str, command: &mut Command) -> Result<Output, Error> {
        command
            .stdin(self.lock.try_clone().at(self.folder)?)
            .output()
            .map_err(|error| Error::tool(action, format!("{} did not start: {error}", command.get_program().display())))
    }

    pub fn run(&self, action: &str, command: &mut Command) -> Result<(), Error> {
        let output = self.output(action, command)?;
        if output.status.success() { Ok(()) } else { Err(failure(action, &output)) }
    }
}

pub(crate) fn failure(action: &str, output: &Output) -> Error {
    let text = [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes)).concat();
    let lines: Vec<_> = text.lines().collect();
    let last_lines = lines[lines.len().saturating_sub(REPORTED_LINES)..].join("\n");
    Error::tool(action, format!("{}\n{last_lines}", output.status))
}

pub(crate) fn empty_folder(folder: &Path) -> Result<(), Error> {
    match fs::remove_dir_all(folder) {
        Err(error) if error.kind() != io::ErrorKind::NotFound => Err(error),
        _ => fs::create_dir_all(folder),
    }
    .at(folder)
}
