//! Records that ask every server to leave blobs alone. One that its owner stops renewing expires.

use std::time::Duration;

use hearth_store::{Key, Query, Store};
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use crate::error::Result;
use crate::model::kinds::PINS;
use crate::model::records::{self, Record, Stored};

pub(crate) const RENEWAL: Duration = Duration::from_secs(60);
const LIFETIME: SignedDuration = SignedDuration::from_mins(5);

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(crate) enum Purpose {
    /// No blob may be removed.
    Backup,
    /// Blobs begun from this microsecond on may yet be committed.
    WritesSince(i64),
}

#[derive(Serialize, Deserialize)]
struct BlobPin {
    id: String,
    purpose: Purpose,
    expires: Timestamp,
}

impl Record for BlobPin {
    fn key(&self) -> Key {
        Key::new(PINS, &self.id)
    }

    fn parent(&self) -> &str {
        ""
    }
}

/// Makes the pin or renews it.
pub(crate) async fn keep(store: &Store, id: &str, purpose: Purpose) -> Result<()> {
    loop {
        let version = store.get(PINS, id).await?.map_or(0, |document| document.version);
        let record = BlobPin { id: id.into(), purpose, expires: Timestamp::now() + LIFETIME };
        if records::try_commit(store, vec![Stored { record, version }.put()?]).await? {
            return Ok(());
        }
    }
}

pub(crate) async fn release(store: &Store, id: &str) -> Result<()> {
    if let Some(pin) = records::find::<BlobPin>(store, PINS, id).await? {
        records::try_commit(store, vec![pin.delete()]).await?;
    }
    Ok(())
}

pub(crate) async fn current(store: &Store, now: Timestamp) -> Result<Vec<Purpose>> {
    Ok(all(store).await?.iter().filter(|pin| pin.expires > now).map(|pin| pin.purpose).collect())
}

pub(crate) async fn forget_expired(store: &Store, now: Timestamp) -> Result<()> {
    for pin in all(store).await?.iter().filter(|pin| pin.expires <= now) {
        records::try_commit(store, vec![pin.delete()]).await?;
    }
    Ok(())
}

async fn all(store: &Store) -> Result<Vec<Stored<BlobPin>>> {
    store.list(Query::of(PINS)).await?.iter().map(Stored::read).collect()
}
