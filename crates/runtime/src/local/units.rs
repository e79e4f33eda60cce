//! The steps that change a unit's folder. All of them block.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::Duration;
use std::{fs, io};

use super::changes::{Changes, locked};
use super::launcher::Launcher;
use super::observe::{observe, settle_if_lost};
use crate::folder::{self, EXIT, Held, LOCK, SPEC, STOPPED_FIRST, UnitFolder, if_found};
use crate::{Exit, Observation, UnitSpec, delete_tree, validate};

const REMOVED_PREFIX: &str = ".removed-";

pub struct Units {
    root: PathBuf,
    launcher: Launcher,
    pub changes: Changes,
    /// The ids that have a folder, so that listing one owner's units costs the same beside any number of others.
    index: Mutex<BTreeSet<String>>,
}

impl Units {
    pub fn open(root: &Path, shim: Vec<OsString>) -> io::Result<Self> {
        fs::create_dir_all(root)?;
        let root = root.canonicalize()?;
        folder::create_private_folder(&root)?;
        let units = Self { root, launcher: Launcher::new(shim)?, changes: Changes::new()?, index: Mutex::default() };
        for name in units.names()? {
            if validate::id(&name).is_ok() {
                units.adopt(&name)?;
            } else if name.starts_with(REMOVED_PREFIX)
                && let Err(error) = delete_tree(&units.root.join(&name))
            {
                tracing::warn!(name, %error, "could not delete a removed unit's files");
            }
        }
        Ok(units)
    }

    fn adopt(&self, id: &str) -> io::Result<()> {
        let unit = self.folder(id);
        self.update_index(id, &unit);
        let Some(_gate) = unit.gate()? else { return Ok(()) };
        if !unit.is_claimed()? {
            // A shim that the last server launched as it died must not start the unit unwatched.
            if_found(fs::remove_file(unit.path(SPEC)))?;
        }
        self.changes.follow(id, &unit)
    }

    pub fn folder(&self, id: &str) -> UnitFolder {
        UnitFolder(self.root.join(id))
    }

    pub fn list(&self) -> io::Result<Vec<String>> {
        let mut ids = self.names()?;
        ids.retain(|name| validate::id(name).is_ok());
        ids.sort();
        Ok(ids)
    }

    pub fn list_under(&self, prefix: &str) -> Vec<String> {
        locked(&self.index).range(prefix.to_owned()..).take_while(|id| id.starts_with(prefix)).cloned().collect()
    }

    /// Looks under the lock, so that the last of two racing calls has the last word.
    fn update_index(&self, id: &str, unit: &UnitFolder) {
        let mut index = locked(&self.index);
        match unit.0.try_exists() {
            Ok(false) => index.remove(id),
            _ => index.insert(id.to_owned()),
        };
    }

    fn create_and_gate(&self, id: &str, unit: &UnitFolder) -> io::Result<Held> {
        let gate = unit.create_and_gate();
        self.update_index(id, unit);
        gate
    }

    /// A start can fail after its shim is up. Nothing would then announce the unit's end, so it is followed from here.
    pub fn observe(&self, id: &str, unit: &UnitFolder) -> io::Result<Observation> {
        let seen = observe(unit)?;
        if !matches!(seen, Observation::Pending | Observation::Running { .. }) || self.changes.follows(id) {
            return Ok(seen);
        }
        let gate = unit.gate()?;
        self.changes.follow(id, unit)?;
        drop(gate);
        observe(unit)
    }

    fn names(&self) -> io::Result<Vec<String>> {
        fs::read_dir(&self.root)?.map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned())).collect()
    }

    pub fn ensure(&self, id: &str, unit: &UnitFolder, spec: &UnitSpec) -> io::Result<()> {
        validate::spec(spec)?;
        let gate = self.create_and_gate(id, unit)?;
        if unit.is_claimed()? {
            return self.changes.follow(id, unit);
        }
        unit.write(SPEC, spec)?;
        folder::sync_folder(&self.root)?;
        drop(gate);

        self.launcher.launch(unit)?;
        let _gate = unit.gate()?;
        let followed = self.changes.follow(id, unit);
        // This covers whatever happened before the watch began.
        self.changes.announce(id);
        followed
    }

    pub fn stop(&self, id: &str, unit: &UnitFolder, grace: Duration) -> io::Result<()> {
        let _gate = self.create_and_gate(id, unit)?;
        if unit.is_claimed()? {
            unit.request_stop(grace)?;
            return settle_if_lost(unit);
        }
        unit.write(EXIT, &Exit::NotStarted(STOPPED_FIRST.into()))?;
        self.changes.announce(id);
        folder::sync_folder(&self.root)
    }

    pub fn remove(&self, id: &str, unit: &UnitFolder) -> io::Result<()> {
        let Some(gate) = unit.gate()? else {
            self.update_index(id, unit);
            return Ok(());
        };
        unit.request_stop(Duration::ZERO)?;
        if let Some(life_lock) = unit.open(LOCK)? {
            life_lock.lock_shared()?;
        }
        settle_if_lost(unit)?;
        self.changes.forget(id);
        // One rename forgets the unit, so a crash cannot leave it with only some of its records.
        let removed = tempfile::Builder::new().prefix(REMOVED_PREFIX).tempdir_in(&self.root)?.keep();
        fs::rename(&unit.0, &removed)?;
        self.update_index(id, unit);
        drop(gate);
        self.changes.announce(id);
        folder::sync_folder(&self.root)?;
        delete_tree(&removed)
    }
}
