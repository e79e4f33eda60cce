//! A layer of pinned jars. Maven fetches them, so that the user's `settings.xml` decides where they come from.

mod lock;
mod trust_store;

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

pub(crate) use self::lock::parse as parse_lock;
pub use self::trust_store::trust_store_command;
use crate::conda::{Environment, sha256_of};
use crate::error::AtPath;
use crate::layer::{Build, Layer, empty_folder};
use crate::locks::committed_lock;
use crate::{Error, Progress};

/// Later versions also read each jar's POM and its parents, which a pinned jar does not need and a mirror may lack.
const COPY_GOAL: &str = "org.apache.maven.plugins:maven-dependency-plugin:2.8:copy";
const ATTEMPTS: usize = 3;

#[derive(Clone, Copy)]
pub(crate) struct Artifact {
    pub group: &'static str,
    pub name: &'static str,
    pub version: &'static str,
    pub classifier: Option<&'static str>,
    pub size: u64,
    pub sha256: &'static str,
}

impl Artifact {
    pub fn file(&self) -> String {
        let classifier = self.classifier.map(|classifier| format!("-{classifier}")).unwrap_or_default();
        format!("{}-{}{classifier}.jar", self.name, self.version)
    }

    fn pom_item(&self) -> String {
        let Self { group, name, version, .. } = self;
        let classifier = self.classifier.unwrap_or_default();
        format!(
            "<artifactItem><groupId>{group}</groupId><artifactId>{name}</artifactId><version>{version}</version>\
             <classifier>{classifier}</classifier></artifactItem>"
        )
    }
}

pub(crate) struct Jars {
    pub layer: Layer,
    maven: Environment,
    artifacts: Vec<Artifact>,
}

impl Jars {
    pub fn new(root: &Path, name: &str, artifacts: &[Artifact]) -> Result<Self, Error> {
        let inputs = artifacts.iter().map(|artifact| artifact.file() + artifact.sha256);
        let maven = Environment::new(root, "maven", committed_lock("maven")?)?;
        Ok(Self { layer: Layer::new(root, name, inputs)?, maven, artifacts: artifacts.to_vec() })
    }

    pub fn path(&self, artifact: &Artifact) -> PathBuf {
        self.layer.folder.join(artifact.file())
    }

    pub fn ensure(&self, java_home: &Path, channel: Option<&str>, progress: &dyn Progress) -> Result<(), Error> {
        self.layer.ensure(progress, |build| {
            self.maven.ensure(channel, progress)?;
            progress.stage(&format!("Downloading {} with Maven", self.layer.name), None);
            // Maven would trust whatever a failed install left in its local repository.
            empty_folder(&build.scratch)?;
            let mut trust = trust_store_command(java_home, &build.scratch.join("trust.jks"))?;
            build.run("give Java the system's certificates", &mut trust)?;
            self.resolve(build, java_home)?;
            self.artifacts.iter().try_for_each(|artifact| {
                accept(artifact, &build.scratch.join("jars").join(artifact.file()), &self.path(artifact))
            })
        })
    }

    fn resolve(&self, build: &Build, java_home: &Path) -> Result<(), Error> {
        let items: String = self.artifacts.iter().map(Artifact::pom_item).collect();
        let pom = format!(
            "<project><modelVersion>4.0.0</modelVersion>\
             <groupId>hearth</groupId><artifactId>jars</artifactId><version>1</version><build><plugins><plugin>\
             <artifactId>maven-dependency-plugin</artifactId><configuration><artifactItems>{items}</artifactItems>\
             <outputDirectory>jars</outputDirectory></configuration></plugin></plugins></build></project>"
        );
        fs::write(build.scratch.join("pom.xml"), pom).at(&build.scratch)?;

        // mvn splits this variable at spaces, hence the relative path. The user's options come last and so win.
        let mut options = OsString::from("-Djavax.net.ssl.trustStore=trust.jks -XX:TieredStopAtLevel=1 ");
        options.push(env::var_os("MAVEN_OPTS").unwrap_or_default());
        let mut repository = OsString::from("-Dmaven.repo.local=");
        repository.push(build.scratch.join("repository"));
        let mut mvn = Command::new(self.maven.prefix().join("bin/mvn"));
        mvn.current_dir(&build.scratch).env("JAVA_HOME", java_home).env("MAVEN_OPTS", options);
        mvn.args(["--batch-mode", "--quiet", "--update-snapshots", COPY_GOAL]).arg(repository);

        let action = format!(
            "download {} with Maven (check the network; ~/.m2/settings.xml names a mirror or a proxy)",
            self.layer.name
        );
        (1..ATTEMPTS).fold(build.run(&action, &mut mvn), |result, _| result.or_else(|_| build.run(&action, &mut mvn)))
    }
}

fn accept(artifact: &Artifact, downloaded: &Path, destination: &Path) -> Result<(), Error> {
    let actual = sha256_of(downloaded).at(downloaded)?;
    if actual != artifact.sha256 {
        return Err(Error::Mismatch { file: artifact.file(), expected: format!("sha256 {}", artifact.sha256), actual });
    }
    fs::rename(downloaded, destination).at(destination)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_pinned_bytes_are_accepted() {
        let sha256 = "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad";
        let artifact = Artifact { group: "g", name: "a", version: "1", classifier: None, size: 3, sha256 };
        let folder = tempfile::tempdir().unwrap();
        let (downloaded, destination) = (folder.path().join("in"), folder.path().join("out"));

        fs::write(&downloaded, "abd").unwrap();
        assert!(matches!(accept(&artifact, &downloaded, &destination), Err(Error::Mismatch { .. })));
        assert!(!destination.exists());

        fs::write(&downloaded, "abc").unwrap();
        accept(&artifact, &downloaded, &destination).unwrap();
        assert_eq!(fs::read(destination).unwrap(), b"abc");
    }
}
