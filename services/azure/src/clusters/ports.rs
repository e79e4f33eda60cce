//! The ports that a control plane keeps for life.

use std::io::{self, ErrorKind};
use std::net::{Ipv4Addr, TcpListener};
use std::ops::Range;

use hearth_aip::{Error, Result};
use hearth_kernel::Context;
use hearth_model::azure::{ControlPlane, Ports};
use hearth_record::Record;
use hearth_store::Query;

/// Below the range from which the kernel gives ports to connections and to other daemons, one of which could take the
/// cluster's while it is down. Kubernetes' node ports are above it.
const RANGE: Range<u16> = 12_000..18_000;

pub(super) async fn choose(ctx: &Context) -> Result<Ports> {
    let others = ctx.all::<ControlPlane>(Query::of(ControlPlane::KIND)).await?;
    let taken = others.iter().filter_map(|other| other.private.ports).flat_map(|it| [it.api, it.etcd, it.etcd_peer]);
    // At random, since another cluster or another server may be choosing too.
    let start = uuid::Uuid::new_v4().as_fields().0 as usize % RANGE.len();
    match first_free(start, &Vec::from_iter(taken)).map_err(Error::internal)?[..] {
        [api, etcd, etcd_peer] => Ok(Ports { api, etcd, etcd_peer }),
        _ => Err(Error::precondition(format!("no ports from {} to {} are free", RANGE.start, RANGE.end - 1))),
    }
}

/// Up to three. Those that are `taken` may have nothing listening yet.
fn first_free(start: usize, taken: &[u16]) -> io::Result<Vec<u16>> {
    let candidates = RANGE.cycle().skip(start).take(RANGE.len()).filter(|port| !taken.contains(port));
    let free = |port| match TcpListener::bind((Ipv4Addr::LOCALHOST, port)) {
        Err(error) if error.kind() == ErrorKind::AddrInUse => None,
        bound => Some(bound.map(|_| port)),
    };
    candidates.filter_map(free).take(3).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ports_are_free_unclaimed_and_below_the_kernels_range() {
        let start = RANGE.len() - 2;
        let first = first_free(start, &[]).unwrap();
        let _listening = TcpListener::bind((Ipv4Addr::LOCALHOST, first[0]));
        let second = first_free(start, &first[1..]).unwrap();
        assert_eq!(second.len(), 3);
        assert!(second.iter().all(|port| !first.contains(port) && *port < 32_768), "{first:?} {second:?}");
    }
}
