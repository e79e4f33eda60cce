//! What keeps the sweep from removing a blob that is about to be committed, on any server and whatever the clocks say.
//!
//! A blob's id starts with the time when it was begun. The watermark is a time in the store that only rises. A commit
//! that names a new blob expects the watermark's version, and is not tried for a blob from before the watermark. So
//! once the sweep has raised the watermark, an older blob that has no record can never gain one.

use hearth_store::{Key, Store, Write};
use serde::{Deserialize, Serialize};

use crate::backend::blob_id::{self, BlobTracker};
use crate::error::{Error, Result};
use crate::model::kinds::WATERMARK;
use crate::model::records::{self, Record, Stored};

const NAME: &str = "blobs";

#[derive(Serialize, Deserialize)]
struct Watermark {
    microsecond: i64,
}

impl Record for Watermark {
    fn key(&self) -> Key {
        Key::new(WATERMARK, NAME)
    }

    fn parent(&self) -> &str {
        ""
    }
}

/// The expectation that must go with the commit that first names this blob.
pub(crate) fn fence(tracker: &BlobTracker, blob: &str) -> Result<Write> {
    let (microsecond, version) = tracker.watermark();
    if blob_id::begun(blob) < Some(microsecond) {
        return Err(Error::unavailable("The write was held up for so long that its bytes were swept. Try again."));
    }
    Ok(Write::Expect(Key::new(WATERMARK, NAME), version))
}

/// Tells the tracker what is stored, and returns that: the microsecond, and the document's version.
pub(crate) async fn refresh(store: &Store, tracker: &BlobTracker) -> Result<(i64, i64)> {
    let found = records::find::<Watermark>(store, WATERMARK, NAME).await?;
    let (microsecond, version) = found.map_or((0, 0), |found| (found.microsecond, found.version));
    tracker.set_watermark(microsecond, version);
    Ok((microsecond, version))
}

pub(crate) async fn raise(store: &Store, tracker: &BlobTracker, microsecond: i64) -> Result<()> {
    loop {
        let (current, version) = refresh(store, tracker).await?;
        if current >= microsecond {
            return Ok(());
        }
        records::try_commit(store, vec![Stored { record: Watermark { microsecond }, version }.put()?]).await?;
    }
}
