//! The record of a resumable upload.

use hearth_store::Key;
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use crate::model::checksum::{Checksums, ExpectedChecksums};
use crate::model::kinds::SESSIONS;
use crate::model::records::Record;
use crate::model::requests::Destination;
use crate::model::resources::Object;

pub(crate) const SESSION_LIFETIME: SignedDuration = SignedDuration::from_hours(7 * 24);

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Session {
    pub id: String,
    pub started: Timestamp,
    #[serde(rename = "target")]
    pub destination: Destination,
    pub claims: ExpectedChecksums,
    pub total: Option<u64>,
    pub received: Checksums,
    /// The blobs that hold those bytes, unless one file does.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub parts: Option<Vec<String>>,
    /// Kept for a client that did not get the last reply.
    pub result: Option<Object>,
}

impl Session {
    pub fn has_expired(&self, now: Timestamp) -> bool {
        now.duration_since(self.started) > SESSION_LIFETIME
    }
}

impl Record for Session {
    fn key(&self) -> Key {
        Key::new(SESSIONS, &self.id)
    }

    fn parent(&self) -> &str {
        ""
    }
}
