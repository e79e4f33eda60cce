//! What keeps a state folder in order: backups, retention, a copy or a move, and winding down.

pub(crate) mod backup;
pub(crate) mod relocation;
pub(crate) mod retention;
pub(crate) mod wind_down;

pub use backup::{BackupWriter, DataFolder, LEFT_OUT, StagingFolder};
pub use relocation::Relocation;
