//! What a folder and a remote bucket both say of their files.

use jiff::Timestamp;

use crate::model::names;
use crate::model::resources::Revision;

/// Starts the name of a file in the root that is still being written.
pub(super) const TEMPORARY: &str = ".hearth-upload-";

/// What the place says of one file.
#[derive(Clone, Default)]
pub(crate) struct Entry {
    pub(super) generation: u64,
    pub(super) size: u64,
    pub(super) modified: Timestamp,
    /// Tells the file from one that takes its name.
    pub(super) identity: Option<String>,
}

/// A name in a listing. Without an entry, it only shows that a prefix is in use.
pub(crate) type Row = (String, Option<Entry>);

/// The names to list.
#[derive(Clone)]
pub(crate) struct ListRange {
    pub prefix: String,
    pub from: String,
    /// Whether one row may stand for all that is under a folder.
    pub is_shallow: bool,
    pub limit: usize,
}

pub(super) fn is_file_name(name: &str) -> bool {
    names::check_object(name).is_ok()
        && names::is_path(name)
        && !name.split('/').any(|part| part.starts_with(TEMPORARY))
}

pub(super) fn first_revision(generation: u64, time: Timestamp) -> Revision {
    Revision { generation, metageneration: 1, created: time, updated: time }
}
