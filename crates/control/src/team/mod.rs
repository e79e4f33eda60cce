//! Several servers on one store.
//!
//! A resource that is processes on a host is stamped with that host's server, which alone makes its passes. The
//! others, which are workflows and work on Kubernetes, are the leader's. Every commit of a pass expects the lease that
//! it began under, so a server that has been replaced can change nothing. Clocks decide only when that happens.

mod abandon;
mod hosts;
mod leases;
mod ledger;

use std::sync::Mutex;
use std::time::Duration;

pub(crate) use abandon::forget;
pub use abandon::{prepare_restored, reserve_restored};
pub use leases::database_id;
pub(crate) use leases::list;
pub(crate) use ledger::TAKEOVER;

/// The kind of a member's record, whose version is its fence.
pub(crate) const SERVER: &str = "server";

/// How a server takes part.
pub struct Member {
    /// The same for as long as its state folder lasts.
    pub id: String,
    /// Where clients reach this server, and no other.
    pub url: String,
    /// How long the leader may be silent before this server takes its place.
    pub lease: Duration,
    /// The flags that should be the same on every server, with no secret.
    pub flags: String,
}

pub(crate) struct Team {
    member: Member,
    standing: Mutex<Standing>,
}

#[derive(Clone, Copy, Default)]
struct Standing {
    /// The version of this server's record, as it wrote it on joining.
    joined: i64,
    /// The version of the leader's lease, while this server thinks that it holds it.
    term: Option<i64>,
}

impl Team {
    pub fn new(member: Member) -> Self {
        Self { member, standing: Mutex::default() }
    }

    fn standing(&self) -> Standing {
        *crate::lock(&self.standing)
    }
}
