//! A layer that holds one jar, compiled from Java sources that are embedded in the binary.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use include_dir::{Dir, File, include_dir};

use crate::error::AtPath;
use crate::layer::{Layer, empty_folder};
use crate::{Addon, Error, Progress};

static SOURCES: Dir = include_dir!("$CARGO_MANIFEST_DIR/java");
const SERVICES: &str = "META-INF/services";
const MANIFEST: &str = "META-INF/MANIFEST.MF";
/// For `hearth.Redirection`.
const EXPORTS: &str = "--add-exports=java.base/jdk.internal.org.objectweb.asm=ALL-UNNAMED";

pub(crate) struct CompiledJar {
    pub layer: Layer,
    /// Spark 4 has the same servlet API as Spark 3, in another package. The sources name the older one.
    pub jakarta_servlets: bool,
    folder: &'static str,
    sources: Vec<&'static File<'static>>,
}

impl CompiledJar {
    /// `folder` is under `java/`, and `against` are the layers that hold the JDK and the class path.
    pub fn new(root: &Path, name: &str, folder: &'static str, against: &[&Layer]) -> Result<Self, Error> {
        let mut sources = SOURCES.get_dir(folder).map(java_files).unwrap_or_default();
        sources.sort_by_key(|file| file.path());
        let files = sources.iter().flat_map(|file| [file.path().as_os_str().as_encoded_bytes(), file.contents()]);
        let inputs = against.iter().map(|layer| layer.id.as_bytes()).chain(files);
        Ok(Self { layer: Layer::new(root, name, inputs)?, jakarta_servlets: false, folder, sources })
    }

    pub fn has_sources(&self) -> bool {
        !self.sources.is_empty()
    }

    pub fn path(&self) -> PathBuf {
        self.layer.folder.join(format!("{}.jar", self.layer.name))
    }

    pub fn ensure(&self, java_home: &Path, class_path: &[PathBuf], progress: &dyn Progress) -> Result<(), Error> {
        self.layer.ensure(progress, |build| {
            progress.stage(&format!("Compiling {}.jar", self.layer.name), None);
            let action = format!("compile {}.jar", self.layer.name);
            empty_folder(&build.scratch)?;
            for source in &self.sources {
                // What is not Java goes into the jar as it is.
                let resource = source.path().strip_prefix(self.folder).ok().filter(|path| !is_java(path));
                let path =
                    build.scratch.join(resource.map_or(source.path().into(), |it| Path::new("classes").join(it)));
                path.parent().map_or(Ok(()), fs::create_dir_all).at(&path)?;
                let text = String::from_utf8_lossy(source.contents());
                let servlets = if self.jakarta_servlets { "jakarta.servlet" } else { "javax.servlet" };
                fs::write(&path, text.replace("javax.servlet", servlets)).at(&path)?;
            }
            let class_path = env::join_paths(class_path).map_err(|error| Error::tool(&action, error))?;
            let tool = |name: &str| {
                let mut command = Command::new(java_home.join("bin").join(name));
                command.current_dir(&build.scratch).arg("-J-XX:TieredStopAtLevel=1");
                command
            };
            let mut javac = tool("javac");
            javac
                .args(["-encoding", "UTF-8", "-proc:none", "-nowarn", EXPORTS, "-d", "classes", "-cp"])
                .arg(class_path);
            build.run(&action, javac.args(self.sources.iter().map(|source| source.path()).filter(|it| is_java(it))))?;
            let (mut jar, manifest) = (tool("jar"), Path::new("classes").join(MANIFEST));
            jar.arg("--create").arg("--file").arg(self.path());
            if build.scratch.join(&manifest).exists() {
                jar.arg("--manifest").arg(manifest);
            }
            build.run(&action, jar.args(["-C", "classes", "."]))
        })
    }
}

/// The text of every source of the engines themselves, in a fixed order.
pub(crate) fn all_sources<'a>() -> impl Iterator<Item = &'a [u8]> {
    let mut sources = java_files(&SOURCES);
    sources.retain(|file| !Addon::ALL.iter().any(|addon| file.path().starts_with(addon.name())));
    sources.sort_by_key(|file| file.path());
    sources.into_iter().map(|file| file.contents())
}

fn java_files(folder: &'static Dir<'static>) -> Vec<&'static File<'static>> {
    let is_resource = |path: &Path| {
        folder.path().ends_with(SERVICES) || path.ends_with(MANIFEST) || path.extension().is_some_and(|it| it == "py")
    };
    let here = folder.files().filter(|file| is_java(file.path()) || is_resource(file.path()));
    here.chain(folder.dirs().flat_map(java_files)).collect()
}

fn is_java(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "java")
}
