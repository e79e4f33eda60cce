//! The entries and limits that a backup's reader and writer agree on.

use std::collections::BTreeMap;
use std::io;

use hearth_store::Document;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::model::kinds::{CLAIM, NOTES, PINS, SESSIONS, WATERMARK};
use crate::model::names;

pub(super) const FORMAT: u32 = 2;
pub(super) const HEADER: &str = "hearth-backup.json";
pub(super) const END: &str = "end.json";
pub(super) const BLOCK_BYTES: usize = 512;
pub(super) const MAX_FILE_NAME_BYTES: usize = 94;
/// For one entry of documents, and for all the small files together.
pub(super) const MAX_HELD_BYTES: u64 = 64 << 20;
/// Records about one place or one moment, which would be false in a restored copy.
pub(super) const LEFT_OUT: [&str; 5] = [PINS, WATERMARK, NOTES, CLAIM, SESSIONS];

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Header {
    pub backup_format: u32,
    pub store_format: u32,
}

#[derive(Default)]
pub(super) struct Counts {
    pub files: u64,
    pub documents: u64,
    pub blobs: u64,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Document")]
pub(super) struct DocumentFields {
    kind: String,
    name: String,
    parent: String,
    version: i64,
    created: i64,
    tags: BTreeMap<String, String>,
    body: String,
    private: String,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Line(#[serde(with = "DocumentFields")] pub Document);

pub(super) fn is_file_name(name: &str) -> bool {
    name.len() <= MAX_FILE_NAME_BYTES && names::is_path(name) && !name.ends_with('/')
}

pub(super) fn entry_head(name: &str, size: u64, time: u64) -> io::Result<[u8; BLOCK_BYTES]> {
    let mut head = unnamed_head(tar::EntryType::Regular, size, time);
    head.set_path(name)?;
    head.set_cksum();
    Ok(*head.as_bytes())
}

pub(super) fn unnamed_head(kind: tar::EntryType, size: u64, time: u64) -> tar::Header {
    let mut head = tar::Header::new_gnu();
    head.set_entry_type(kind);
    head.set_size(size);
    head.set_mode(if kind.is_dir() { 0o700 } else { 0o600 });
    head.set_uid(0);
    head.set_gid(0);
    head.set_mtime(time);
    head
}

pub(super) fn padding(size: u64) -> usize {
    (size.wrapping_neg() % BLOCK_BYTES as u64) as usize
}

/// The last entry and tar's two empty blocks. A reader works them out too, and compares them byte for byte.
pub(super) fn ending(counts: &Counts, digest: Sha256, time: u64) -> io::Result<Vec<u8>> {
    let Counts { files, documents, blobs } = counts;
    let sha256 = hex::encode(digest.finalize());
    let text = format!("{{\"files\":{files},\"documents\":{documents},\"blobs\":{blobs},\"sha256\":\"{sha256}\"}}\n");
    let size = text.len() as u64;
    Ok([&entry_head(END, size, time)?, text.as_bytes(), &vec![0; padding(size) + 2 * BLOCK_BYTES]].concat())
}
