//! Bytes, and where they are kept: a folder or an object store.

pub(crate) mod appender;
pub(crate) mod blob_id;
pub(crate) mod blobs;
pub(crate) mod files;
pub(crate) mod remote;
pub(crate) mod stream;
pub(crate) mod uri;
