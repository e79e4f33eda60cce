//! What the kernel is given.

use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use hearth_store::Store;
use uuid::Uuid;

use crate::Member;

pub struct Config {
    pub store: Store,
    pub admin_token: String,
    /// Where resources keep their [`DataFolder`](crate::DataFolder)s.
    pub data_root: PathBuf,
    pub options: Options,
}

/// What a server can do without.
pub struct Options {
    /// For a server whose store other servers may share.
    pub member: Option<Member>,
    /// How long finished work is kept, if not for ever.
    pub retention: Option<Duration>,
    pub audit_retention: Option<Duration>,
    /// How many of each kind of work may be unfinished in one project and region.
    pub max_queued: u64,
    /// For the keys that a backup holds.
    pub state_folder: Option<PathBuf>,
    /// Whether the owner may move the clock forward.
    pub movable_clock: bool,
    /// A simulation replaces these two.
    pub time_source: fn() -> SystemTime,
    pub uuid_source: fn() -> Uuid,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            member: None,
            retention: None,
            audit_retention: None,
            max_queued: 10_000,
            state_folder: None,
            movable_clock: false,
            time_source: SystemTime::now,
            uuid_source: Uuid::new_v4,
        }
    }
}
