//! Several servers on one store.
//!
//! A resource that is processes on a host is stamped with that host's server, which alone makes its passes. The
//! others, such as work on Kubernetes, are the leader's. Every commit of a pass expects the lease that
//! it began under, so a server that has been replaced can change nothing. Clocks decide only when that happens.

mod abandon;
mod hosts;
mod leases;

use std::sync::Mutex;
use std::time::Duration;

use hearth_aip::Result;
use hearth_store::Key;

use crate::PassContext;
use crate::context::Fence;
pub use abandon::{Loss, prepare_restored, reserve_restored};
pub(crate) use abandon::{forget, settle_restored};
pub use hosts::Affinity;
pub(crate) use hosts::{host_of, stamp_host};
pub use leases::database_id;
pub(crate) use leases::{join, keep_leases, list, url_of};

/// The kind of the pass that a new leader starts with.
pub(crate) const TAKEOVER: &str = "takeover";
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

pub(crate) struct Membership {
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

impl Membership {
    pub fn new(member: Member) -> Self {
        Self { member, standing: Mutex::default() }
    }

    pub fn id(&self) -> &str {
        &self.member.id
    }

    /// The lease under which this server makes the passes of a resource that has this host, if it does.
    pub fn fence_for(&self, host: Option<&str>) -> Option<Fence> {
        let standing = self.standing();
        match host {
            Some(host) => (host == self.id()).then(|| (Key::new(SERVER, host), standing.joined)),
            None => standing.term.map(|term| (leases::leader_key(), term)),
        }
    }

    fn standing(&self) -> Standing {
        *crate::lock(&self.standing)
    }
}

/// Wakes what the last leader left.
pub(crate) async fn take_over(pass: &PassContext) -> Result<()> {
    pass.wake_unfinished().await?;
    for lifecycle in &pass.kernel.registered.lifecycles {
        lifecycle.take_over(pass).await?;
    }
    Ok(())
}
