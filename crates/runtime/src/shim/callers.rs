//! Who is calling a held port. Linux lists each socket of the host with the user who made it.

use std::fs;
use std::io::{self, ErrorKind};
use std::net::{Ipv4Addr, TcpListener};

use crate::folder::if_found;

/// A table is read in pieces, and a row may be missed while its neighbours change.
const READINGS: usize = 3;
/// Established, connecting, and the two states of a socket that has said all that it will and awaits the answer.
const CALLING: [&str; 4] = ["01", "02", "04", "05"];

/// For a listener with a connection waiting: whether one is of this process's user. Those stay for the program to
/// accept. With none, the first in line is a stranger's, and is closed.
pub fn admit_own_user(listener: &TcpListener) -> io::Result<bool> {
    if !cfg!(target_os = "linux") {
        return Ok(true);
    }
    let (port, user) = (listener.local_addr()?.port(), rustix::process::geteuid().as_raw());
    for _ in 0..READINGS {
        let ipv6 = if_found(fs::read_to_string("/proc/net/tcp6"))?.unwrap_or_default();
        if fs::read_to_string("/proc/net/tcp")?.lines().chain(ipv6.lines()).any(|row| is_call(row, port, user)) {
            return Ok(true);
        }
    }
    match listener.accept() {
        Err(error) if error.kind() != ErrorKind::ConnectionAborted => Err(error),
        _ => Ok(false),
    }
}

fn is_call(row: &str, port: u16, user: u32) -> bool {
    let cells: Vec<&str> = row.split_whitespace().collect();
    let [_, _, remote, state, _, _, _, owner, _, inode, ..] = cells[..] else { return false };
    // An IPv6 socket has the mapped address, which ends alike.
    let held = format!("{:08X}:{port:04X}", u32::from_ne_bytes(Ipv4Addr::LOCALHOST.octets()));
    // A socket that no process holds has no inode, and is listed as root's.
    remote.ends_with(&held) && CALLING.contains(&state) && owner.parse() == Ok(user) && inode != "0"
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use std::net::TcpStream;

    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn a_caller_that_has_gone_is_turned_away_and_one_that_waits_is_left_in_line() {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let call = || TcpStream::connect(listener.local_addr().unwrap()).unwrap();
        drop(call());
        assert!(!admit_own_user(&listener).unwrap());
        let waiting = call();
        assert!(admit_own_user(&listener).unwrap());
        assert_eq!(listener.accept().unwrap().1, waiting.local_addr().unwrap());
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn only_a_held_socket_of_the_user_to_the_port_is_a_call(
            from in 0..3u16, to in 0..3u16, owner in 0..3u32, inode in 0..3u32, mapping in "(0000000000000000FFFF0000)?",
        ) {
            let host = format!("{mapping}{:08X}", u32::from_ne_bytes([127, 0, 0, 1]));
            let row = format!("  7: {host}:{from:04X} {host}:{to:04X} 01 0:0 00:0 0 {owner:5} 0 {inode} 1");
            prop_assert_eq!(is_call(&row, 1, 0), to == 1 && owner == 0 && inode != 0);
        }
    }
}
