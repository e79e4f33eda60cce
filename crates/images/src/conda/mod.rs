//! A layer that is a conda prefix.

mod channel;
mod download;
mod lock;

use std::cmp::Reverse;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;

use futures::{StreamExt, TryStreamExt, stream};
use rattler::install::{InstallOptions, PythonInfo, link_package_sync};
use rattler_conda_types::prefix::Prefix;
use rattler_conda_types::{Subdir, Version};

use self::download::Downloader;
pub(crate) use self::download::sha256_of;
pub(crate) use self::lock::is_plain_name;
pub use self::lock::{Lock, Package, platform};
use crate::error::{AtPath, with_causes};
use crate::layer::{Build, Layer, empty_folder, failure};
use crate::{Error, Progress};

const PARALLEL_DOWNLOADS: usize = 6;

pub(crate) struct Environment {
    pub layer: Layer,
    lock: Lock,
    python: Option<PythonInfo>,
}

impl Environment {
    pub fn new(root: &Path, name: &str, lock: Lock) -> Result<Self, Error> {
        let python = lock.version_of("python").map(python_layout).transpose()?;
        Ok(Self { layer: Layer::new(root, name, [lock.to_string()])?, lock, python })
    }

    pub fn prefix(&self) -> &Path {
        &self.layer.folder
    }

    pub fn site_packages(&self) -> Option<PathBuf> {
        self.python.as_ref().map(|python| self.prefix().join(&python.site_packages_path))
    }

    pub fn ensure(&self, channel: Option<&str>, progress: &dyn Progress) -> Result<(), Error> {
        self.layer.ensure(progress, |build| {
            let channel = channel.map_or_else(channel::from_user_settings, |url| channel::parse(url, "the channel"))?;
            progress.stage(&format!("Downloading {}", self.layer.name), Some(self.lock.download_bytes()));
            self.fetch_and_unpack(build, &Downloader::new(channel, progress)?)?;
            progress.stage(&format!("Installing {}", self.layer.name), None);
            self.link(build)?;
            if let Some(python) = &self.python {
                progress.stage("Compiling Python modules", None);
                compile_bytecode(build, python)?;
            }
            Ok(())
        })
    }

    fn fetch_and_unpack(&self, build: &Build, downloader: &Downloader) -> Result<(), Error> {
        // The largest go first, so that the small ones fill the time that those take.
        let mut packages: Vec<_> = self.lock.packages().iter().collect();
        packages.sort_by_key(|package| Reverse(package.size));
        let all = stream::iter(packages).map(Ok).try_for_each_concurrent(PARALLEL_DOWNLOADS, |package| async move {
            let (archive, folder) = (build.scratch.join(&package.file), unpacked(build, package));
            downloader.fetch(package, &archive).await?;
            empty_folder(&folder)?;
            let task = tokio::task::spawn_blocking(move || rattler_package_streaming::fs::extract(&archive, &folder));
            task.await
                .map_err(|error| unpack_error(package, &error))?
                .map_err(|error| unpack_error(package, &error))?;
            Ok(())
        });
        // Dropping this runtime waits for its extractions, so none goes on after the layer's lock is released.
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
        runtime.map_err(|error| Error::tool("start the downloads", error))?.block_on(all)
    }

    fn link(&self, build: &Build) -> Result<(), Error> {
        let prefix = Prefix::create(build.folder).at(build.folder)?;
        let claimed_paths = Arc::default();
        for package in self.lock.packages() {
            let options = InstallOptions { python_info: self.python.clone(), ..InstallOptions::default() };
            link_package_sync(&unpacked(build, package), &prefix, Arc::clone(&claimed_paths), options)
                .map_err(|error| unpack_error(package, &error))?;
        }
        Ok(())
    }
}

fn unpacked(build: &Build, package: &Package) -> PathBuf {
    build.scratch.join("unpacked").join(&package.file)
}

fn unpack_error(package: &Package, error: &dyn std::error::Error) -> Error {
    Error::Unpack { file: package.file.clone(), problem: with_causes(error) }
}

fn python_layout(version: &str) -> Result<PythonInfo, Error> {
    let action = "read the lock's Python version";
    let version: Version = version.parse().map_err(|error| Error::tool(action, error))?;
    let platform = Subdir::current().ok_or_else(|| Error::tool(action, "conda does not know this platform"))?;
    PythonInfo::from_version(&version, None, platform).map_err(|error| Error::tool(action, error))
}

fn compile_bytecode(build: &Build, python: &PythonInfo) -> Result<(), Error> {
    let action = "compile Python's modules";
    let (major, minor) = python.short_version;
    let mut command = Command::new(build.folder.join(python.path()));
    command.args(["-I", "-m", "compileall", "-q", "-j0", "-x", r"/lib/python3\.\d+/(.*/)?tests?/"]);
    let output = build.output(action, command.arg(build.folder.join(format!("lib/python{major}.{minor}"))))?;
    // Packages ship templates that are not valid Python. compileall lists those on stdout and exits with 1, whereas a
    // Python that cannot run at all says so on stderr.
    let only_skipped_files = output.status.code() == Some(1) && output.stdout.starts_with(b"***");
    if output.status.success() || only_skipped_files { Ok(()) } else { Err(failure(action, &output)) }
}
