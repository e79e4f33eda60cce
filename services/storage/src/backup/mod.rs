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

mod format;
pub(crate) mod read;
mod tree;
pub(crate) mod write;
