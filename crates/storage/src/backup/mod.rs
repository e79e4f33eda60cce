//! A backup is one tar stream, whose entries come in this order:
//!
//! | Entry | Holds |
//! |---|---|
//! | `hearth-backup.json` | The formats of the backup and of the store |
//! | `files/NAME` | The caller's small files |
//! | `documents/N.jsonl` | The store's documents as of one instant, one on each line |
//! | `blobs/ID` | The bytes of each object |
//! | `clusters/PATH` | The caller's tree of folders and plain files. Format 1 has none |
//! | `end.json` | The counts, and the SHA-256 of every byte before this entry |

mod read;
mod tree;
mod write;

use std::collections::BTreeMap;
use std::io;

use hearth_store::Document;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::{holds, horizon, mount, names, ownership, resumable};

const FORMAT: u32 = 2;
const HEADER: &str = "hearth-backup.json";
const END: &str = "end.json";
const BLOCK_BYTES: usize = 512;
const MAX_FILE_NAME_BYTES: usize = 94;
/// For one entry of documents, and for all the small files together.
const MAX_HELD_BYTES: u64 = 64 << 20;
/// Records about one place or one moment, which would be false in a restored copy.
const LEFT_OUT: [&str; 5] = [holds::HOLDS, horizon::HORIZON, mount::NOTES, ownership::CLAIM, resumable::SESSIONS];

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Header {
    backup_format: u32,
    store_format: u32,
}

#[derive(Default)]
struct Counts {
    files: u64,
    documents: u64,
    blobs: u64,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Document")]
struct DocumentFields {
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
struct Line(#[serde(with = "DocumentFields")] Document);

fn is_file_name(name: &str) -> bool {
    name.len() <= MAX_FILE_NAME_BYTES && names::is_path(name) && !name.ends_with('/')
}

fn entry_head(name: &str, size: u64, time: u64) -> io::Result<[u8; BLOCK_BYTES]> {
    let mut head = unnamed_head(tar::EntryType::Regular, size, time);
    head.set_path(name)?;
    head.set_cksum();
    Ok(*head.as_bytes())
}

fn unnamed_head(kind: tar::EntryType, size: u64, time: u64) -> tar::Header {
    let mut head = tar::Header::new_gnu();
    head.set_entry_type(kind);
    head.set_size(size);
    head.set_mode(if kind.is_dir() { 0o700 } else { 0o600 });
    head.set_uid(0);
    head.set_gid(0);
    head.set_mtime(time);
    head
}

fn padding(size: u64) -> usize {
    (size.wrapping_neg() % BLOCK_BYTES as u64) as usize
}

/// The last entry and tar's two empty blocks. A reader works them out too, and compares them byte for byte.
fn ending(counts: &Counts, digest: Sha256, time: u64) -> io::Result<Vec<u8>> {
    let Counts { files, documents, blobs } = counts;
    let sha256 = hex::encode(digest.finalize());
    let text = format!("{{\"files\":{files},\"documents\":{documents},\"blobs\":{blobs},\"sha256\":\"{sha256}\"}}\n");
    let size = text.len() as u64;
    Ok([&entry_head(END, size, time)?, text.as_bytes(), &vec![0; padding(size) + 2 * BLOCK_BYTES]].concat())
}
