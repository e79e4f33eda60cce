//! Finds and kills the processes of a unit whose shim was killed. A recorded process id is never enough by itself.

use std::collections::BTreeSet;
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::{fs, io};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::{Errno, retry_on_intr};
use rustix::process::{Pid, PidfdFlags, Signal, getpid, pidfd_open, pidfd_send_signal};

use super::linux::{Process, processes};
use crate::fault::lacks_resources;
use crate::folder::{REPORT, REPORT_VARIABLE, UnitFolder, WORK};

const DEATH_TIMEOUT: Timespec = Timespec { tv_sec: 30, tv_nsec: 0 };

pub fn kill_survivors(unit: &UnitFolder, shim_session: i32) -> io::Result<()> {
    let mut sessions = BTreeSet::new();
    loop {
        let survivors = find(unit, shim_session, &mut sessions)?;
        if survivors.is_empty() {
            return Ok(());
        }
        survivors.iter().try_for_each(kill_and_wait)?;
    }
}

/// A session is entered only by birth, so one process of the unit vouches for its whole session, and for its children.
/// That finds processes which cleared their environment too.
fn find(unit: &UnitFolder, shim_session: i32, sessions: &mut BTreeSet<i32>) -> io::Result<Vec<Process>> {
    // In a container, or under an init that makes no session, this is 0, which rustix's `getsid` cannot return.
    let own_session = Process::read(getpid().as_raw_pid()).map_or(0, |own| own.session);
    let mut others = processes()?;
    let shim_id_is_reused = others.iter().any(|process| process.id == shim_session && !process.is_exiting);
    others.retain(|process| !process.is_dead && process.session != own_session && process.session != 0);

    let marker = [REPORT_VARIABLE.as_bytes(), b"=", unit.path(REPORT).as_os_str().as_bytes()].concat();
    let mut marked = BTreeSet::new();
    for Process { id, .. } in &others {
        match fs::read(format!("/proc/{id}/environ")) {
            Ok(variables) if variables.split(|&byte| byte == 0).any(|variable| variable == marker) => {
                marked.insert(*id);
            }
            Err(error) if lacks_resources(&error) => return Err(error),
            _ => {}
        }
    }
    let stayed_home = |process: &Process| {
        process.session == shim_session
            && !shim_id_is_reused
            && fs::read_link(format!("/proc/{}/cwd", process.id)).is_ok_and(|cwd| cwd.starts_with(unit.path(WORK)))
    };
    let mut found: Vec<_> =
        others.extract_if(.., |process| marked.contains(&process.id) || stayed_home(process)).collect();
    loop {
        sessions.extend(found.iter().map(|process| process.session));
        let is_kin = |process: &mut Process| {
            sessions.contains(&process.session) || found.iter().any(|parent| parent.id == process.parent)
        };
        let kin: Vec<_> = others.extract_if(.., is_kin).collect();
        if kin.is_empty() {
            return Ok(found);
        }
        found.extend(kin);
    }
}

pub fn kill_and_wait(process: &Process) -> io::Result<()> {
    match send(process, Signal::KILL)? {
        Some(handle) if !has_ended(&handle)? => {
            Err(io::Error::new(io::ErrorKind::TimedOut, format!("process {} outlasts SIGKILL", process.id)))
        }
        _ => Ok(()),
    }
}

/// Returns a handle on the process, unless it has ended already.
pub fn send(process: &Process, signal: Signal) -> io::Result<Option<OwnedFd>> {
    let Some(id) = Pid::from_raw(process.id) else { return Ok(None) };
    let handle = match pidfd_open(id, PidfdFlags::empty()) {
        Err(Errno::SRCH) => return Ok(None),
        other => other?,
    };
    // The id may have passed to another process between the search and the opening.
    if Process::try_read(process.id)?.is_none_or(|now| now.start_time != process.start_time) {
        return Ok(None);
    }
    match pidfd_send_signal(&handle, signal) {
        Err(Errno::SRCH) => Ok(None),
        other => Ok(other.map(|()| Some(handle))?),
    }
}

/// Waits for the process to end, within a limit.
pub fn has_ended(handle: &OwnedFd) -> io::Result<bool> {
    Ok(retry_on_intr(|| poll(&mut [PollFd::new(handle, PollFlags::IN)], Some(&DEATH_TIMEOUT)))? > 0)
}
