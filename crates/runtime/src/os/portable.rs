//! Process groups only: a process that leaves its group, or outlives a killed shim, is not found.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use rustix::process::{Pid, Signal, kill_process_group};

use crate::folder::UnitFolder;

pub fn pinned_path(_file: &File, path: &Path) -> PathBuf {
    path.to_owned()
}

pub fn become_supervisor() -> io::Result<()> {
    Ok(())
}

pub fn kill_descendants(group: Pid) -> io::Result<()> {
    // An empty group is the usual case.
    let _ = kill_process_group(group, Signal::KILL);
    Ok(())
}

pub fn kill_survivors(_unit: &UnitFolder, _shim_session: i32) -> io::Result<()> {
    Ok(())
}

/// Shims notice the deletion by themselves, a little later.
pub fn end_deleted_units(_root: &Path) -> io::Result<()> {
    Ok(())
}

pub fn end_holder_of_deleted(_lock: &Path) -> io::Result<()> {
    Ok(())
}
