//! Supervision through `/proc` and the subreaper attribute.

use std::fs::{self, File};
use std::io;
use std::os::fd::AsRawFd;
use std::path::{Path, PathBuf};

use rustix::fs::OFlags;
use rustix::io::Errno;
use rustix::process::{Pid, Signal, WaitOptions, getpid, kill_process, set_child_subreaper, wait};

/// Among the kernel's flags of a process.
const PF_EXITING: u32 = 4;

/// A path that runs the open `file`, even after a rebuild has replaced or deleted it.
pub fn pinned_path(file: &File, _path: &Path) -> PathBuf {
    format!("/proc/{}/fd/{}", std::process::id(), file.as_raw_fd()).into()
}

pub fn become_supervisor() -> io::Result<()> {
    // Otherwise `top` shows the number at the end of the pinned path. The name is only cosmetic.
    let _ = fs::write("/proc/self/comm", "hearth-shim");
    close_inherited_descriptors()?;
    Ok(set_child_subreaper(Some(getpid()))?)
}

/// The server passes on whatever its own parent left open. Those are the descriptors without close-on-exec, which
/// everything opened by this process has.
fn close_inherited_descriptors() -> io::Result<()> {
    for descriptor in numbered_entries("/proc/self/fdinfo")?.into_iter().filter(|&descriptor| descriptor > 2) {
        let Ok(info) = fs::read_to_string(format!("/proc/self/fdinfo/{descriptor}")) else { continue };
        let flags = info.lines().find_map(|line| u32::from_str_radix(line.strip_prefix("flags:")?.trim(), 8).ok());
        if flags.is_some_and(|flags| flags & OFlags::CLOEXEC.bits() == 0) {
            nix::unistd::close(descriptor)?;
        }
    }
    Ok(())
}

/// Kills and reaps one generation at a time: the orphans of each become this process's children. A child's id cannot
/// be reused before it is reaped, so signalling by id is safe here.
pub fn kill_descendants(_group: Pid) -> io::Result<()> {
    let own = getpid().as_raw_pid();
    loop {
        let reaped = match wait(WaitOptions::NOHANG) {
            Ok(None) => {
                for child in processes()?.iter().filter(|process| process.parent == own) {
                    // A child that became another user cannot be signalled, and is waited for.
                    let _ = Pid::from_raw(child.id).map(|id| kill_process(id, Signal::KILL));
                }
                wait(WaitOptions::empty())
            }
            other => other,
        };
        match reaped {
            Ok(_) | Err(Errno::INTR) => {}
            Err(Errno::CHILD) => return Ok(()),
            Err(error) => return Err(error.into()),
        }
    }
}

#[derive(Debug, PartialEq, Eq)]
pub struct Process {
    pub id: i32,
    pub parent: i32,
    pub session: i32,
    pub start_time: u64,
    /// It has begun to end, and may have let go of its files, but need not be dead yet.
    pub is_exiting: bool,
    pub is_dead: bool,
}

impl Process {
    pub fn read(id: i32) -> Option<Self> {
        Self::try_read(id).ok().flatten()
    }

    /// A lack of descriptors or memory is an error, and does not read as a process that has gone.
    pub fn try_read(id: i32) -> io::Result<Option<Self>> {
        match fs::read(format!("/proc/{id}/stat")) {
            Err(error) if crate::fault::lacks_resources(&error) => Err(error),
            stat => Ok(stat.ok().and_then(|stat| Self::parse(id, &String::from_utf8_lossy(&stat)))),
        }
    }

    fn parse(id: i32, stat: &str) -> Option<Self> {
        // The name comes first, and may hold spaces and brackets.
        let fields: Vec<&str> = stat.rsplit_once(')')?.1.split_whitespace().collect();
        Some(Self {
            id,
            parent: fields.get(1)?.parse().ok()?,
            session: fields.get(3)?.parse().ok()?,
            start_time: fields.get(19)?.parse().ok()?,
            is_exiting: fields.get(6)?.parse::<u32>().ok()? & PF_EXITING != 0,
            // A process also reads as a zombie when only its first thread has ended.
            is_dead: matches!(*fields.first()?, "Z" | "X") && matches!(*fields.get(17)?, "0" | "1"),
        })
    }
}

pub fn processes() -> io::Result<Vec<Process>> {
    numbered_entries("/proc")?.into_iter().filter_map(|id| Process::try_read(id).transpose()).collect()
}

fn numbered_entries(folder: &str) -> io::Result<Vec<i32>> {
    let mut numbers = Vec::new();
    for entry in fs::read_dir(folder)? {
        numbers.extend(entry?.file_name().to_str().and_then(|name| name.parse::<i32>().ok()));
    }
    Ok(numbers)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::Process;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn no_name_shifts_the_fields(name in "[()Z1 \n]{0,15}", parent: i32, session: i32, start_time: u64) {
            let stat = format!("7 ({name}) S {parent} 7 {session} 0 -1 0 0 0 0 0 0 0 0 0 20 0 1 0 {start_time} 0 0\n");
            let expected = Process { id: 7, parent, session, start_time, is_exiting: false, is_dead: false };
            prop_assert_eq!(Process::parse(7, &stat), Some(expected));
        }
    }
}
