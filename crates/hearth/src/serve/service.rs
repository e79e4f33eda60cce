//! The flags of a server that a team shares.

use std::time::Duration;

use clap::{Args, value_parser};
use hearth_gateway::Limits;
use hearth_kernel::Member;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use super::advertise::Address;
use crate::span::{Keep, keep};

/// The usual soft limit of 1,024 is less than the server's connections. Some programs try every number up to it.
const OPEN_FILES: u64 = 65_536;

#[derive(Args, Clone)]
#[group(skip)]
#[command(next_help_heading = "Shared service")]
pub struct Options {
    /// How long finished jobs, their output and operations are kept, as in 12h or 30d
    #[arg(long, value_name = "AGE", default_value = "forever", value_parser = keep)]
    retention: Keep,
    /// How long the audit log's entries are kept, or forever
    #[arg(long, value_name = "AGE", default_value = "400d", value_parser = keep)]
    audit_retention: Keep,
    /// How many jobs may be unfinished in a project and region; likewise batches, applications and workflows
    #[arg(long, value_name = "N", default_value_t = hearth_kernel::Options::default().max_queued)]
    max_queued_jobs: u64,
    /// How many connections may be open
    #[arg(long, value_name = "N", default_value_t = Limits::default().connections, value_parser = value_parser!(u32).range(1..=1_000_000))]
    max_connections: u32,
    /// How long a client may keep the server waiting
    #[arg(long, value_name = "SECONDS", default_value_t = Limits::default().client_timeout.as_secs(), value_parser = value_parser!(u64).range(1..=86_400))]
    client_timeout: u64,
    /// On PostgreSQL: how long the leading server may be silent before this one takes over its work on Kubernetes
    #[arg(long, value_name = "SECONDS", default_value_t = 15, value_parser = value_parser!(u64).range(1..=3600))]
    lease: u64,
    /// On PostgreSQL: where the other servers send browsers for this one's clusters [default: its loopback address]
    #[arg(long, value_name = "URL", value_parser = Address::parse)]
    server_url: Option<Address>,
}

impl Options {
    /// `endpoint` is the server's loopback address, with its port.
    pub fn for_kernel(
        &self,
        id: Option<String>,
        flags: String,
        (endpoint, port): (&str, u16),
    ) -> hearth_kernel::Options {
        let url = self.server_url.as_ref().map_or_else(|| endpoint.to_owned(), |address| address.url(port));
        hearth_kernel::Options {
            member: id.map(|id| Member { id, url, lease: Duration::from_secs(self.lease), flags }),
            retention: self.retention.0,
            audit_retention: self.audit_retention.0,
            max_queued: self.max_queued_jobs,
            ..Default::default()
        }
    }

    /// With no more connections than leave half of the process's files for the rest of its work.
    pub fn limits(&self) -> Limits {
        let files = getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX);
        let connections = self.max_connections.min((files / 2).try_into().unwrap_or(u32::MAX));
        Limits { connections, client_timeout: Duration::from_secs(self.client_timeout) }
    }
}

/// Comes before the units are adopted, since each that runs takes a descriptor.
pub fn raise_open_files() {
    let Rlimit { current, maximum } = getrlimit(Resource::Nofile);
    let raised = current.unwrap_or(u64::MAX).max(maximum.unwrap_or(u64::MAX).min(OPEN_FILES));
    // Where that is refused, the server takes fewer connections.
    let _ = setrlimit(Resource::Nofile, Rlimit { current: Some(raised), maximum });
}
