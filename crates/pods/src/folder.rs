//! The runtime's files on the server's disk. Everything here blocks.

use std::collections::BTreeMap;
use std::fs::{self, DirBuilder, File, OpenOptions};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::os::unix::fs::{DirBuilderExt, FileExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use hearth_runtime::validate;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::resume::Position;
use crate::status::{History, Outcome};

/// No unit's id has a dot.
const IDENTITY: &str = "identity.json";
const REMOVED_PREFIX: &str = ".removed-";
const RECORD: &str = "record.json";
const OUTPUT: &str = "output";
const CURSOR: &str = "cursor";

/// All output before the cursor is at the URI.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Published {
    pub uri: String,
    pub cursor: Cursor,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Record {
    /// Marks the unit's pod and Secret.
    pub claim: String,
    /// Whether Kubernetes may have been asked to make them.
    pub is_attempted: bool,
    /// The uid of the pod, which cannot start until this is set.
    pub uid: Option<String>,
    pub history: History,
    pub outcome: Option<Outcome>,
    /// The outcome that an earlier runtime saw. It is shown once this one has the pod's output too.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub inherited: Option<Outcome>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub published: Option<Published>,
}

impl Record {
    pub fn unused() -> Self {
        let claim = Uuid::new_v4().to_string();
        Self {
            claim,
            is_attempted: false,
            uid: None,
            history: History::default(),
            outcome: None,
            inherited: None,
            published: None,
        }
    }

    fn taken_over(text: &str) -> io::Result<Self> {
        let mut record: Self = serde_json::from_str(text)?;
        if record.uid.is_some() {
            record.inherited = record.outcome.take().or(record.inherited);
        }
        Ok(record)
    }
}

/// A place in the pod's log, and the length that the output has there.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Cursor {
    pub position: Position,
    pub len: u64,
}

/// Gives the runtime's identity, which lasts as long as the folder, and the records of its units.
pub fn open(root: &Path) -> io::Result<(String, Vec<(String, Record)>)> {
    create_private(root)?;
    let identity = match read(&root.join(IDENTITY))? {
        Some(identity) => identity,
        None => {
            let identity = Uuid::new_v4().to_string();
            write(root, IDENTITY, &identity)?;
            identity
        }
    };
    let mut records = Vec::new();
    for entry in fs::read_dir(root)? {
        let entry = entry?;
        let name = entry.file_name().to_string_lossy().into_owned();
        if name.starts_with(REMOVED_PREFIX) {
            if_found(fs::remove_dir_all(entry.path()))?;
        } else if validate::id(&name).is_ok() {
            records.extend(read(&entry.path().join(RECORD))?.map(|record| (name, record)));
        }
    }
    Ok((identity, records))
}

/// Reads a ledger's records, and leaves `root` with a folder for each of its units and for no other.
pub fn take_over(root: &Path, records: &BTreeMap<String, String>) -> io::Result<Vec<(String, Record)>> {
    create_private(root)?;
    for entry in fs::read_dir(root)? {
        let entry = entry?;
        if !records.contains_key(&*entry.file_name().to_string_lossy()) {
            if_found(fs::remove_dir_all(entry.path()))?;
        }
    }
    let read = |(id, text): (&String, &String)| {
        validate::id(id)?;
        UnitFolder::new(root, id).create()?;
        Ok((id.clone(), Record::taken_over(text)?))
    };
    records.iter().map(read).collect()
}

#[derive(Clone)]
pub struct UnitFolder {
    root: PathBuf,
    path: PathBuf,
}

impl UnitFolder {
    pub fn new(root: &Path, id: &str) -> Self {
        Self { root: root.to_owned(), path: root.join(id) }
    }

    pub fn create(&self) -> io::Result<()> {
        create_private(&self.path)
    }

    pub fn save(&self, record: &Record) -> io::Result<()> {
        let is_new = !self.path.join(RECORD).try_exists()?;
        self.create()?;
        if record.outcome.is_some()
            && let Some(output) = self.output()?
        {
            output.sync_all()?;
        }
        write(&self.path, RECORD, record)?;
        if is_new { File::open(&self.root)?.sync_all() } else { Ok(()) }
    }

    /// One rename forgets the unit, so a crash cannot leave it with only some of its files.
    pub fn delete(&self) -> io::Result<()> {
        let removed = self.root.join(format!("{REMOVED_PREFIX}{}", Uuid::new_v4()));
        if if_found(fs::rename(&self.path, &removed))?.is_some() {
            File::open(&self.root)?.sync_all()?;
            fs::remove_dir_all(removed)?;
        }
        Ok(())
    }

    pub fn output_len(&self) -> io::Result<u64> {
        Ok(if_found(fs::metadata(self.path.join(OUTPUT)))?.map_or(0, |file| file.len()))
    }

    pub fn read_output(&self, offset: u64, limit: usize) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        if let Some(mut file) = self.output()?
            && offset < file.metadata()?.len()
        {
            file.seek(SeekFrom::Start(offset))?;
            file.take(limit as u64).read_to_end(&mut bytes)?;
        }
        Ok(bytes)
    }

    /// Writes at an offset, so that what a crash left past the saved cursor is written over with the same bytes.
    pub fn write_output(&self, offset: u64, bytes: &[u8]) -> io::Result<()> {
        private_file().open(self.path.join(OUTPUT))?.write_all_at(bytes, offset)
    }

    pub fn save_cursor(&self, Cursor { position, len }: Cursor) -> io::Result<()> {
        let Position { last, repeats, newest } = position;
        let fields = [last.to_le_bytes(), repeats.to_le_bytes(), newest.to_le_bytes(), len.to_le_bytes()];
        private_file().open(self.path.join(CURSOR))?.write_all_at(fields.as_flattened(), 0)
    }

    /// Neither file is synced while it grows. If a power cut left the cursor short or ahead, the copy starts again.
    pub fn cursor(&self) -> io::Result<Cursor> {
        let bytes = if_found(fs::read(self.path.join(CURSOR)))?.unwrap_or_default();
        let &[last, repeats, newest, len] = bytes.as_chunks().0 else { return Ok(Cursor::default()) };
        let (last, newest) = (i64::from_le_bytes(last), i64::from_le_bytes(newest));
        let position = Position { last, repeats: u64::from_le_bytes(repeats), newest };
        let cursor = Cursor { position, len: u64::from_le_bytes(len) };
        Ok(if cursor.len <= self.output_len()? { cursor } else { Cursor::default() })
    }

    fn output(&self) -> io::Result<Option<File>> {
        if_found(File::open(self.path.join(OUTPUT)))
    }
}

fn read<T: DeserializeOwned>(path: &Path) -> io::Result<Option<T>> {
    let Some(bytes) = if_found(fs::read(path))? else { return Ok(None) };
    serde_json::from_slice(&bytes).map_err(|error| io::Error::other(format!("{} is damaged: {error}", path.display())))
}

/// Atomic and durable.
fn write(folder: &Path, name: &str, value: &impl Serialize) -> io::Result<()> {
    let draft = folder.join(format!("{name}.draft"));
    let mut file = private_file().truncate(true).open(&draft)?;
    file.write_all(&serde_json::to_vec(value)?)?;
    file.sync_all()?;
    fs::rename(draft, folder.join(name))?;
    File::open(folder)?.sync_all()
}

fn create_private(folder: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(folder)
}

fn private_file() -> OpenOptions {
    let mut options = OpenOptions::new();
    options.write(true).create(true).mode(0o600);
    options
}

fn if_found<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        other => other.map(Some),
    }
}
