//! The kinds of storage's documents in the store.

pub(crate) const PREFIX: &str = "storage.";
pub(crate) const BUCKETS: &str = "storage.bucket";
pub(crate) const OBJECTS: &str = "storage.object";
pub(crate) const SESSIONS: &str = "storage.upload";
pub(crate) const NOTES: &str = "storage.file";
pub(crate) const PINS: &str = "storage.hold";
pub(crate) const WATERMARK: &str = "storage.horizon";
pub(crate) const CLAIM: &str = "storage.place";
