//! The layers of an add-on.

use std::path::{Path, PathBuf};

use super::{Addon, AddonPaths, Recipe};
use crate::conda::Environment;
use crate::jvm::{ClassDataArchive, CompiledJar};
use crate::layer::Layer;
use crate::locks::committed_jars;
use crate::maven::Jars;
use crate::{Error, Installed, Progress};

pub(crate) struct AddonLayers {
    addon: Addon,
    needed: Option<Box<AddonLayers>>,
    environment: Option<Environment>,
    jars: Option<Jars>,
    classes: Option<CompiledJar>,
    /// Empty, and completed last.
    whole: Layer,
    class_data: Option<ClassDataArchive>,
    prefix_class_data: Option<ClassDataArchive>,
}

impl AddonLayers {
    /// `base` is the layer of the engine's own `hearth.jar`.
    pub fn new(root: &Path, addon: Addon, base: &Layer, java_home: &Path) -> Result<Self, Error> {
        let Recipe { name, sources, needs, class_path, archived, .. } = addon.recipe();
        let needed = needs.map(|needed| Self::new(root, needed, base, java_home).map(Box::new)).transpose()?;
        // A platform that lacks this add-on can still have the engine. `ensure` refuses it.
        let lock = addon.conda_lock().ok().flatten();
        let environment = lock.map(|lock| Environment::new(root, name, lock)).transpose()?;
        let artifacts = Some(committed_jars(name)?).filter(|artifacts| !artifacts.is_empty());
        let jars = artifacts.map(|artifacts| Jars::new(root, &format!("{name}-jars"), &artifacts)).transpose()?;

        let mut inputs = vec![base];
        inputs.extend(needed.iter().map(|needed| &needed.whole));
        inputs.extend(environment.iter().map(|environment| &environment.layer));
        inputs.extend(jars.iter().map(|jars| &jars.layer));
        let classes = sources.map(|it| CompiledJar::new(root, &format!("hearth-{name}"), it, &inputs)).transpose()?;
        inputs.extend(classes.iter().map(|classes| &classes.layer));
        let whole = Layer::new(root, &format!("{name}-complete"), inputs.iter().map(|layer| &layer.id))?;

        let archive = |part: &str, class_path: Option<Vec<PathBuf>>| {
            let Some(class_path) = class_path.filter(|_| !archived.is_empty()) else { return Ok(None) };
            let layer = Layer::new(root, &format!("{name}-{part}"), [&[&*whole.id], archived].concat())?;
            Ok::<_, Error>(Some(ClassDataArchive::new(layer, java_home, class_path)))
        };
        let of_jars = jars
            .as_ref()
            .zip(classes.as_ref())
            .map(|(jars, classes)| vec![classes.path(), jars.layer.folder.join("*")]);
        let of_prefix =
            environment.as_ref().map(|own| class_path.iter().map(|entry| own.prefix().join(entry)).collect());
        let (class_data, prefix_class_data) =
            (archive("class-data", of_jars)?, archive("server-class-data", of_prefix)?);
        Ok(Self { addon, needed, environment, jars, classes, whole, class_data, prefix_class_data })
    }

    pub fn paths(&self) -> AddonPaths {
        AddonPaths {
            prefix: self.environment.as_ref().map(|environment| environment.prefix().to_owned()).unwrap_or_default(),
            jars: self.jars.as_ref().map(|jars| jars.layer.folder.clone()).unwrap_or_default(),
            hearth_jar: self.classes.as_ref().map(CompiledJar::path).unwrap_or_default(),
            marker: self.whole.marker(),
            class_data: self.class_data.as_ref().map(ClassDataArchive::path).unwrap_or_default(),
            prefix_class_data: self.prefix_class_data.as_ref().map(ClassDataArchive::path).unwrap_or_default(),
        }
    }

    /// None until it is installed.
    pub fn archives(&self) -> impl Iterator<Item = &ClassDataArchive> {
        self.class_data.iter().chain(&self.prefix_class_data).filter(|_| self.whole.is_complete())
    }

    pub fn ensure_archives(&self, progress: &dyn Progress) -> Result<(), Error> {
        let packages = self.addon.recipe().archived;
        self.archives().try_for_each(|archive| archive.ensure(progress, |_| archive.classes_in(packages)))
    }

    pub fn ensure(&self, engine: &Installed, channel: Option<&str>, progress: &dyn Progress) -> Result<(), Error> {
        self.addon.conda_lock()?;
        self.needed.iter().try_for_each(|needed| needed.ensure(engine, channel, progress))?;
        self.environment.iter().try_for_each(|environment| environment.ensure(channel, progress))?;
        self.jars.iter().try_for_each(|jars| jars.ensure(&engine.java_home, channel, progress))?;
        if let Some(classes) = &self.classes {
            let mut class_path = self.class_path();
            class_path.extend([
                engine.hearth_jar.clone(),
                engine.gcs_connector.clone(),
                engine.spark_home.join("jars/*"),
            ]);
            classes.ensure(&engine.java_home, &class_path, progress)?;
        }
        self.whole.ensure(progress, |_| Ok(()))
    }

    fn class_path(&self) -> Vec<PathBuf> {
        let paths = self.paths();
        let mut class_path = Vec::from_iter(self.jars.iter().map(|_| paths.jars.join("*")));
        class_path.extend(self.addon.recipe().class_path.iter().map(|entry| paths.prefix.join(entry)));
        for needed in self.needed.iter() {
            class_path.extend(needed.class_path());
            class_path.extend(needed.classes.iter().map(CompiledJar::path));
        }
        class_path
    }
}
