//! Lets the next leader go on with a pod's output where this one's published part ends. It cannot read the log again
//! from its start, since the kubelet serves only the current file.

use std::collections::VecDeque;
use std::io;
use std::sync::{Arc, Mutex};

use serde::{Deserialize, Serialize};

use crate::folder::Cursor;
use crate::unit::{Unit, locked};

/// With more, publishing is far behind, and the oldest goes. A successor then repeats more of the log.
const MAX_UNPUBLISHED: usize = 1024;

/// All output before the cursor is at the URI.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Published {
    uri: String,
    cursor: Cursor,
}

/// The cursor after each write to the output that has not been published yet.
#[derive(Default)]
pub struct Unpublished(Mutex<VecDeque<Cursor>>);

impl Unpublished {
    pub fn add(&self, cursor: Cursor) {
        let mut cursors = locked(&self.0);
        if cursors.len() == MAX_UNPUBLISHED {
            cursors.pop_front();
        }
        cursors.push_back(cursor);
    }

    fn take_last_within(&self, len: u64) -> Option<Cursor> {
        let mut cursors = locked(&self.0);
        let count = cursors.partition_point(|cursor| cursor.len <= len);
        cursors.drain(..count).next_back()
    }
}

pub async fn note_published(unit: &Arc<Unit>, uri: &str, len: u64) -> io::Result<()> {
    let Some(cursor) = unit.unpublished.take_last_within(len) else { return Ok(()) };
    let published = Published { uri: uri.to_owned(), cursor };
    unit.record(|record| record.published = Some(published)).await
}

/// Where to copy from. If a predecessor got further, the end of what it published is put in this server's file first.
pub async fn starting_cursor(unit: &Arc<Unit>) -> io::Result<Cursor> {
    let own = unit.with_folder(|_, folder| folder.cursor()).await?;
    let further = unit.snapshot().record.published.filter(|published| published.cursor.len > own.len);
    let Some((Published { uri, cursor }, ledger)) = further.zip(unit.ledger().await) else { return Ok(own) };
    let (offset, bytes) = ledger.end_of_published(&uri).await?;
    // Someone has deleted it, so the log is all that there is.
    if offset + (bytes.len() as u64) < cursor.len {
        return Ok(own);
    }
    unit.with_folder(move |_, folder| folder.write_output(offset, &bytes).and_then(|()| folder.save_cursor(cursor)))
        .await?;
    Ok(cursor)
}
