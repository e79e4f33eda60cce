//! Units as processes of this machine, each under a shim of its own.

mod changes;
mod launcher;
mod observe;
mod units;

use std::ffi::OsString;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::broadcast;

use self::units::Units;
use crate::folder::{OUTPUT, UnitFolder, WORK};
use crate::{Error, Observation, Runtime, UnitSpec, validate};

/// Stands for the id in an error that is about no single unit.
const ALL_UNITS: &str = "folders";

/// Dropping it leaves the units running, for the next one to adopt.
pub struct LocalRuntime(Arc<Units>);

impl LocalRuntime {
    /// Opens or creates `folder`, which the runtime then owns, and adopts the units in it.
    ///
    /// `shim` is the command that runs [`crate::shim::run`], starting with the path of a program; the unit's folder is
    /// appended. It is run with an empty environment.
    pub fn open(folder: &Path, shim: Vec<OsString>) -> Result<Self, Error> {
        let id = format!("{ALL_UNITS} in {}", folder.display());
        Units::open(folder, shim).map(|units| Self(Arc::new(units))).map_err(|source| Error {
            action: "open",
            id,
            source,
        })
    }

    /// The work goes on if the caller is cancelled, so no step is left half done.
    async fn blocking<T: Send + 'static>(
        &self,
        action: &'static str,
        id: &str,
        work: impl FnOnce(&Units, &str, &UnitFolder) -> io::Result<T> + Send + 'static,
    ) -> Result<T, Error> {
        let failed = |source| Error { action, id: id.to_owned(), source };
        validate::id(id).map_err(failed)?;
        let (units, id) = (Arc::clone(&self.0), id.to_owned());
        let done = tokio::task::spawn_blocking(move || work(&units, &id, &units.folder(&id))).await;
        done.map_err(io::Error::other).flatten().map_err(failed)
    }
}

#[async_trait::async_trait]
impl Runtime for LocalRuntime {
    async fn ensure(&self, id: &str, spec: &UnitSpec) -> Result<(), Error> {
        let spec = spec.clone();
        self.blocking("start", id, move |units, id, unit| units.ensure(id, unit, &spec)).await
    }

    async fn observe(&self, id: &str) -> Result<Observation, Error> {
        self.blocking("observe", id, Units::observe).await
    }

    async fn stop(&self, id: &str, grace: Duration) -> Result<(), Error> {
        self.blocking("stop", id, move |units, id, unit| units.stop(id, unit, grace)).await
    }

    async fn remove(&self, id: &str) -> Result<(), Error> {
        self.blocking("remove", id, Units::remove).await
    }

    async fn list(&self) -> Result<Vec<String>, Error> {
        self.blocking("list", ALL_UNITS, |units, _, _| units.list()).await
    }

    async fn list_under(&self, prefix: &str) -> Result<Vec<String>, Error> {
        Ok(self.0.list_under(prefix))
    }

    async fn output_len(&self, id: &str) -> Result<u64, Error> {
        self.blocking("measure the output of", id, |_, _, unit| match unit.open(OUTPUT)? {
            Some(file) => Ok(file.metadata()?.len()),
            None => Ok(0),
        })
        .await
    }

    async fn output(&self, id: &str, offset: u64, limit: usize) -> Result<Vec<u8>, Error> {
        self.blocking("read the output of", id, move |_, _, unit| {
            let mut bytes = Vec::new();
            if let Some(mut file) = unit.open(OUTPUT)?
                && offset < file.metadata()?.len()
            {
                file.seek(SeekFrom::Start(offset))?;
                file.take(limit as u64).read_to_end(&mut bytes)?;
            }
            Ok(bytes)
        })
        .await
    }

    fn work_dir(&self, id: &str) -> PathBuf {
        // There is no error to give, so a bad id gets a folder that no unit has.
        self.0.folder(if validate::id(id).is_ok() { id } else { ".invalid" }).path(WORK)
    }

    fn changes(&self) -> broadcast::Receiver<String> {
        self.0.changes.subscribe()
    }
}
