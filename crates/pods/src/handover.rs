//! Lets the next leader go on with a pod's output where this one's published part ends. It cannot read the log again
//! from its start, since the kubelet serves only the current file.

use std::io;
use std::sync::Arc;

use crate::folder::{Cursor, Published};
use crate::unit::Unit;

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
