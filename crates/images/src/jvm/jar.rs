//! A layer that holds one jar, compiled from Java sources that are embedded in the binary.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use include_dir::{Dir, File};

use super::sources::{files, resource_path};
use crate::error::AtPath;
use crate::layer::{Layer, empty_folder};
use crate::{Error, Progress};

const MANIFEST: &str = "META-INF/MANIFEST.MF";
/// For `hearth.Redirection`.
const EXPORTS: &str = "--add-exports=java.base/jdk.internal.org.objectweb.asm=ALL-UNNAMED";

pub(crate) struct CompiledJar {
    pub layer: Layer,
    /// Spark 4 has the same servlet API as Spark 3, in another package. The sources name the older one.
    pub jakarta_servlets: bool,
    sources: Vec<&'static File<'static>>,
}

impl CompiledJar {
    /// `against` are the layers that hold the JDK and the class path.
    pub fn new(root: &Path, name: &str, module: &'static Dir, against: &[&Layer]) -> Result<Self, Error> {
        let sources = files(module);
        let files = sources.iter().flat_map(|file| [file.path().as_os_str().as_encoded_bytes(), file.contents()]);
        let inputs = against.iter().map(|layer| layer.id.as_bytes()).chain(files);
        Ok(Self { layer: Layer::new(root, name, inputs)?, jakarta_servlets: false, sources })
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
                let in_classes = resource_path(source).map(|path| Path::new("classes").join(path));
                let path = build.scratch.join(in_classes.as_deref().unwrap_or(source.path()));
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
            let compiled = self.sources.iter().filter(|source| resource_path(source).is_none());
            build.run(&action, javac.args(compiled.map(|source| source.path())))?;
            let (mut jar, manifest) = (tool("jar"), Path::new("classes").join(MANIFEST));
            jar.arg("--create").arg("--file").arg(self.path());
            if build.scratch.join(&manifest).exists() {
                jar.arg("--manifest").arg(manifest);
            }
            build.run(&action, jar.args(["-C", "classes", "."]))
        })
    }
}
