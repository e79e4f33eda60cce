use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;

use crate::conda::Environment;
use crate::error::AtPath;
use crate::image::Image;
use crate::jvm::ClassDataArchive;
use crate::layer::Layer;
use crate::spark::Spark;
use crate::{Addon, Engine, Error, Installed, Progress, Reference, Tool};

/// The platform's cache folder, such as `~/.cache`, with `hearth` added.
pub fn default_folder() -> Option<PathBuf> {
    dirs::cache_dir().map(|folder| folder.join("hearth"))
}

/// The engine cache. Any number of tasks and processes may use one folder at once.
///
/// Dropping one of the futures stops the wait and not the install, which goes on until it ends or the process does.
#[derive(Clone, Debug)]
pub struct Cache {
    folder: PathBuf,
    channel: Option<String>,
}

impl Cache {
    pub fn new(folder: PathBuf) -> Self {
        Self { folder, channel: None }
    }

    /// Downloads conda packages from this channel, whatever the user's mirror settings say.
    pub fn with_channel(self, url: &str) -> Self {
        Self { channel: Some(url.to_owned()), ..self }
    }

    /// Takes no lock and uses no network.
    pub fn installed(&self, engine: Engine) -> Option<Installed> {
        let spark = Spark::new(&self.root().ok()?, engine).ok()?;
        spark.is_complete().then_some(spark.paths)
    }

    /// Installs whichever of the engine's layers are missing.
    pub async fn ensure(&self, engine: Engine, progress: Arc<dyn Progress>) -> Result<Installed, Error> {
        let spark = Spark::new(&self.root()?, engine)?;
        let (paths, channel) = (spark.paths.clone(), self.channel.clone());
        if !spark.is_complete() {
            on_own_thread(progress, move |progress| spark.ensure(channel.as_deref(), progress)).await?;
        }
        Ok(paths)
    }

    /// Installs the add-on, after the engine that it runs on.
    pub async fn ensure_addon(&self, engine: Engine, addon: Addon, progress: Arc<dyn Progress>) -> Result<(), Error> {
        let (root, channel) = (self.root()?, self.channel.clone());
        let spark = Spark::new(&root, engine)?;
        let layers = spark.addon(&root, addon)?;
        on_own_thread(progress, move |progress| {
            spark.ensure(channel.as_deref(), progress)?;
            layers.ensure(&spark.paths, channel.as_deref(), progress)
        })
        .await
    }

    /// Makes the class-data archives of whatever is installed of the engine. Jobs work without them.
    pub async fn ensure_archives(&self, engine: Engine, progress: Arc<dyn Progress>) -> Result<(), Error> {
        let root = self.root()?;
        let spark = Spark::new(&root, engine)?;
        if !spark.is_complete() {
            return Ok(());
        }
        on_own_thread(progress, move |progress| {
            spark.ensure_archive(progress)?;
            Addon::ALL.into_iter().try_for_each(|addon| spark.addon(&root, addon)?.ensure_archives(progress))
        })
        .await
    }

    /// Whether [`Self::ensure_archives`] has work that nobody is doing, and that has not just failed.
    pub fn has_archives_due(&self, engine: Engine) -> bool {
        let Ok(root) = self.root() else { return false };
        Spark::new(&root, engine).is_ok_and(|spark| {
            let is_due =
                |addon| spark.addon(&root, addon).is_ok_and(|layers| layers.archives().any(ClassDataArchive::is_due));
            spark.is_complete() && (spark.archive.is_due() || Addon::ALL.into_iter().any(is_due))
        })
    }

    /// Writes the engine's container image to `output` as an OCI archive, after installing what it is made of.
    pub async fn write_image(
        &self,
        engine: Engine,
        with_r: bool,
        name: Reference,
        output: PathBuf,
        progress: Arc<dyn Progress>,
    ) -> Result<(), Error> {
        let (image, channel) = (Image::new(&self.root()?, engine, with_r, name, output)?, self.channel.clone());
        on_own_thread(progress, move |progress| image.write(channel.as_deref(), progress)).await
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// Where the tool's program is, once it is installed.
    pub fn tool(&self, tool: Tool) -> Result<PathBuf, Error> {
        Ok(tool.program(tool.environment(&self.root()?)?.prefix()))
    }

    pub fn has_tool(&self, tool: Tool) -> bool {
        self.root().and_then(|root| tool.environment(&root)).is_ok_and(|environment| environment.layer.is_complete())
    }

    pub async fn ensure_tool(&self, tool: Tool, progress: Arc<dyn Progress>) -> Result<(), Error> {
        self.install(tool.environment(&self.root()?)?, progress).await.map(drop)
    }

    /// Installs any conda lock, and returns its prefix.
    pub async fn ensure_environment(
        &self,
        name: &str,
        lock: &str,
        progress: Arc<dyn Progress>,
    ) -> Result<PathBuf, Error> {
        self.install(Environment::new(&self.root()?, name, lock.parse()?)?, progress).await
    }

    async fn install(&self, environment: Environment, progress: Arc<dyn Progress>) -> Result<PathBuf, Error> {
        let (prefix, channel) = (environment.prefix().to_owned(), self.channel.clone());
        if !environment.layer.is_complete() {
            on_own_thread(progress, move |progress| environment.ensure(channel.as_deref(), progress)).await?;
        }
        Ok(prefix)
    }

    /// Fills a folder by running `commands`, once for each distinct set of `inputs`, and returns it.
    pub async fn ensure_folder(
        &self,
        name: &str,
        inputs: &[&[u8]],
        commands: impl FnOnce(&Path) -> Vec<Command>,
        progress: Arc<dyn Progress>,
    ) -> Result<PathBuf, Error> {
        let layer = Layer::new(&self.root()?, name, inputs)?;
        let folder = layer.folder.clone();
        if !layer.is_complete() {
            let mut commands = commands(&folder);
            on_own_thread(progress, move |progress| {
                layer.ensure(progress, |build| {
                    progress.stage(&format!("Installing {}", layer.name), None);
                    commands.iter_mut().try_for_each(|command| build.run(&format!("install {}", layer.name), command))
                })
            })
            .await?;
        }
        Ok(folder)
    }

    /// Spelled one way, because the path is part of every layer's digest.
    fn root(&self) -> Result<PathBuf, Error> {
        Ok(std::path::absolute(&self.folder).at(&self.folder)?.components().collect())
    }
}

/// Not `spawn_blocking`: a runtime waits for those tasks when it shuts down, so Ctrl-C would wait for the install.
async fn on_own_thread(
    progress: Arc<dyn Progress>,
    install: impl FnOnce(&dyn Progress) -> Result<(), Error> + Send + 'static,
) -> Result<(), Error> {
    let (sender, receiver) = tokio::sync::oneshot::channel();
    let thread = std::thread::Builder::new().name("install".to_owned()).spawn(move || {
        let result = install(&*progress);
        progress.finish();
        // The caller may have stopped waiting.
        let _ = sender.send(result);
    });
    thread.map_err(|error| Error::tool("start the install", error))?;
    receiver.await.map_err(|_| Error::tool("finish the install", "its thread stopped unexpectedly"))?
}
