//! The state folder's record of where it is, by which a server learns that it was copied or moved.

use std::fs;
use std::io::ErrorKind;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use hearth_kernel::{Kernel, Relocation};
use hearth_runtime::Runtime;
use hearth_storage::Storage;
use hearth_store::{FileIdentity, Store};
use serde_json::{Value, json};

use crate::folders::Folders;
use crate::say;
use crate::server::Settings;

const RECORD: &str = "home.json";
/// A file that is made once and never replaced, so that its inode tells the folder from a copy at the same path.
const MARK: &str = "locks/server";

#[derive(Clone, Default, PartialEq)]
struct Whereabouts {
    /// With no link in it.
    path: PathBuf,
    inode: Option<u64>,
    /// In microseconds.
    born: Option<u64>,
    /// Where the database is, unless that is in the folder.
    database: Option<String>,
}

pub struct Home {
    /// `None` for a folder that no server has had.
    last: Option<Whereabouts>,
    present: Whereabouts,
}

impl Home {
    /// Refuses a copy that would share its database with the original.
    pub async fn examine(folders: &Folders, store: &Store, settings: &Settings) -> Result<Self> {
        let database = settings.database.outside(folders);
        let mark = FileIdentity::of(&folders.data.join(MARK))?;
        let born = mark.born.and_then(|age| age.as_micros().try_into().ok());
        let present = Whereabouts { path: folders.data.canonicalize()?, inode: Some(mark.inode), born, database };
        let mut last = Whereabouts::read(&folders.data)?;
        if last.is_none() {
            // Only a folder that has both its database and its objects is placed by them.
            let objects = Storage::last_path_of(store, &folders.data.join("storage")).await?;
            let objects = objects.filter(|path| present.database.is_none() && path.ends_with("storage"));
            let path = path_in_files(&folders.data).or(objects.and_then(|path| Some(path.parent()?.to_owned())));
            last = path.map(|path| Whereabouts { path, database: present.database.clone(), ..Whereabouts::default() });
            // Starting up overwrites that evidence.
            last.iter().try_for_each(|last| last.write(folders))?;
        }
        if let Some(last) = last.as_ref().filter(|last| is_copy_of(&present.path, &last.path))
            && let Some(shared) = present.database.as_ref().filter(|database| last.uses(database))
        {
            bail!(
                "{} is a copy of {original}, and both would use the database {shared}. For a copy of its own, use `hearth backup` \
                 and `hearth restore`; to move the folder, delete {original} first",
                present.path.display(),
                original = last.path.display()
            );
        }
        Ok(Self { last, present })
    }

    /// Must come before any request or pass. The record is written last, so an interrupted start is done again.
    pub async fn settle(self, folders: &Folders, kernel: &Kernel, runtime: &dyn Runtime) -> Result<()> {
        kernel.discard_unfinished_backups().context("could not delete the files of an unfinished backup")?;
        let Self { last, present } = self;
        if last.as_ref() == Some(&present) {
            return Ok(());
        }
        if let Some(last) = last {
            let differs = |then: Option<u64>, now: Option<u64>| then.zip(now).is_some_and(|(then, now)| then != now);
            let has_new_path = last.path != present.path;
            let has_new_files = differs(last.inode, present.inode)
                || differs(last.born, present.born)
                || (has_new_path && (last.inode.is_none() || is_copy_of(&present.path, &last.path)));
            // Live processes prove that it is the same folder, on a file system whose inodes do not last.
            let is_copy = has_new_files && runtime.live().await?.is_empty();
            if is_copy || has_new_path {
                let verb = if is_copy { "copied" } else { "moved" };
                say(format_args!(
                    "The state folder was {verb} from {}, so its daemons start anew.",
                    last.path.display()
                ));
                kernel.settle_relocation(Relocation { is_copy, has_new_path }).await?;
            }
        }
        present.write(folders)
    }
}

impl Whereabouts {
    fn uses(&self, database: &str) -> bool {
        match &self.database {
            Some(own) => own == database,
            None => resolved(Path::new(database)).starts_with(&self.path),
        }
    }

    fn read(folder: &Path) -> Result<Option<Self>> {
        let file = folder.join(RECORD);
        let unreadable = || format!("could not read {}", file.display());
        let record: Value = match fs::read(&file) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            bytes => serde_json::from_slice(&bytes.with_context(unreadable)?).with_context(unreadable)?,
        };
        Ok(Some(Self {
            path: record["path"].as_str().with_context(unreadable)?.into(),
            inode: record["inode"].as_u64(),
            born: record["born"].as_u64(),
            database: record["database"].as_str().map(str::to_owned),
        }))
    }

    fn write(&self, folders: &Folders) -> Result<()> {
        let Self { path, inode, born, database } = self;
        let record = json!({"path": path.to_string_lossy(), "inode": inode, "born": born, "database": database});
        folders.write_private(RECORD, format!("{record}\n").as_bytes())
    }
}

/// Whether the folder's last server had it at another path.
pub fn was_elsewhere(folder: &Path) -> bool {
    let last = Whereabouts::read(folder).ok().flatten().map(|last| last.path).or_else(|| path_in_files(folder));
    last.is_some_and(|last| last != resolved(folder))
}

/// Whether `original` is another folder of the same server, which is still there.
fn is_copy_of(folder: &Path, original: &Path) -> bool {
    let token = |folder: &Path| {
        let (file, token) = (fs::metadata(folder.join("token")).ok()?, fs::read(folder.join("token")).ok()?);
        Some(((file.dev(), file.ino()), token))
    };
    token(folder).zip(token(original)).is_some_and(|(own, other)| own.0 != other.0 && own.1 == other.1)
}

fn resolved(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| path.to_owned())
}

/// Where a folder of format 1, which has no record, was: by its units' arguments, or a customized cluster's link.
fn path_in_files(folder: &Path) -> Option<PathBuf> {
    let entries = |name: &str| fs::read_dir(folder.join(name)).into_iter().flatten().flatten().map(|it| it.path());
    let arguments = entries("units").filter_map(|unit| {
        let mut spec: Value = serde_json::from_slice(&fs::read(unit.join("spec.json")).ok()?).ok()?;
        serde_json::from_value::<Vec<String>>(spec["argv"].take()).ok()
    });
    let root = |path: &str, inner: &str| Some(resolved(Path::new(path.rsplit_once(inner)?.0)));
    let named = arguments.flatten().find_map(|argument| match argument.split_once('=')? {
        ("-Djava.io.tmpdir", path) => root(path, "/units/"),
        ("--data-dir", path) => root(path, "/clusters/"),
        _ => None,
    });
    let linked =
        |cluster: PathBuf| root(fs::read_link(cluster.join("root/opt/conda/default")).ok()?.to_str()?, "/clusters/");
    named.or_else(|| entries("clusters").find_map(linked))
}
