//! Ends the processes of a folder that has been deleted, with every record of them.
//!
//! The kernel still names a deleted file that a process holds by the path that it last had. So this finds nothing of a
//! copy of the folder, of one that was moved away, or of a new one at the same path.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::{fs, io};

use rustix::process::Signal;

use super::linux::{Process, processes};
use super::survivors::{has_ended, kill_and_wait, kill_survivors, send};
use crate::folder::{LOCK, REPORT, REPORT_VARIABLE, UnitFolder};

/// Ends the units of a deleted [`crate::LocalRuntime`] folder. The path has no symbolic link in it.
pub fn end_deleted_units(root: &Path) -> io::Result<()> {
    end_holders(|lock| lock.ends_with(LOCK) && lock.ancestors().nth(2) == Some(root))?;
    // What is left had lost its shim.
    let units: BTreeSet<PathBuf> = processes()?.iter().filter_map(deleted_unit_of).collect();
    let mut own = units.into_iter().filter(|unit| unit.parent() == Some(root));
    own.try_for_each(|unit| kill_survivors(&UnitFolder(unit), 0))
}

/// Ends whichever process has the exclusive lock of a deleted file. The path has no symbolic link in it.
pub fn end_holder_of_deleted(lock: &Path) -> io::Result<()> {
    end_holders(|held| held == lock)
}

fn end_holders(is_wanted: impl Fn(&Path) -> bool) -> io::Result<()> {
    let mut asked = Vec::new();
    for process in processes()?.into_iter().filter(|process| holds(process, &is_wanted)) {
        asked.extend(send(&process, Signal::TERM)?.map(|handle| (process, handle)));
    }
    for (process, handle) in asked {
        if !has_ended(&handle)? {
            kill_and_wait(&process)?;
        }
    }
    Ok(())
}

fn holds(process: &Process, is_wanted: impl Fn(&Path) -> bool) -> bool {
    let is_locked = |descriptor: &OsStr| {
        fs::read_to_string(format!("/proc/{}/fdinfo/{}", process.id, descriptor.display()))
            .is_ok_and(|info| info.lines().any(|line| line.starts_with("lock:") && line.contains("WRITE")))
    };
    let mut open = fs::read_dir(format!("/proc/{}/fd", process.id)).into_iter().flatten().flatten();
    open.any(|file| deleted_target(&file.path()).is_some_and(|path| is_wanted(&path)) && is_locked(&file.file_name()))
}

/// The folder of the process's unit, if the process is still in it although it has been deleted.
fn deleted_unit_of(process: &Process) -> Option<PathBuf> {
    let current = deleted_target(format!("/proc/{}/cwd", process.id).as_ref())?;
    let variables = fs::read(format!("/proc/{}/environ", process.id)).ok()?;
    let mut variables = variables.split(|&byte| byte == 0);
    let report =
        variables.find_map(|variable| variable.strip_prefix(REPORT_VARIABLE.as_bytes())?.strip_prefix(b"="))?;
    let report = Path::new(OsStr::from_bytes(report));
    report.parent().filter(|unit| report.ends_with(REPORT) && current.starts_with(unit)).map(Path::to_owned)
}

fn deleted_target(link: &Path) -> Option<PathBuf> {
    let target = fs::read_link(link).ok()?;
    target.as_os_str().as_bytes().strip_suffix(b" (deleted)").map(|path| OsStr::from_bytes(path).into())
}
