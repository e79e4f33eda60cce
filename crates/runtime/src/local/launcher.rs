//! Starts shims.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, Read};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::thread;

use crate::folder::UnitFolder;
use crate::{fault, os};

const MAX_COMPLAINT_BYTES: u64 = 16 << 10;

pub struct Launcher {
    path: PathBuf,
    /// Held open so that every shim is of the same build as the server.
    program: File,
    arguments: Vec<OsString>,
}

impl Launcher {
    pub fn new(command: Vec<OsString>) -> io::Result<Self> {
        let mut command = command.into_iter();
        let path = std::path::absolute(command.next().ok_or_else(|| io::Error::other("the shim command is empty"))?)?;
        let program = File::open(&path)
            .map_err(|error| io::Error::new(error.kind(), format!("the shim {}: {error}", path.display())))?;
        Ok(Self { path, program, arguments: command.collect() })
    }

    /// Returns once the unit is claimed, by this shim or by anyone else.
    pub fn launch(&self, unit: &UnitFolder) -> io::Result<()> {
        let (stderr, stderr_writer) = io::pipe()?;
        let mut shim = Command::new(os::pinned_path(&self.program, &self.path))
            .arg0(&self.path)
            .args(&self.arguments)
            .arg(&unit.0)
            .env_clear()
            .current_dir("/")
            .stdin(Stdio::null())
            .stdout(Stdio::null())
            .stderr(stderr_writer)
            .spawn()?;
        thread::Builder::new().name("shim-reaper".into()).spawn(move || shim.wait())?;

        let mut complaint = Vec::new();
        stderr.take(MAX_COMPLAINT_BYTES).read_to_end(&mut complaint)?;
        if unit.is_claimed()? {
            return Ok(());
        }
        let complaint = String::from_utf8_lossy(&complaint);
        let kind = fault::os_error_in(&complaint).map_or(io::ErrorKind::Other, |error| error.kind());
        Err(io::Error::new(kind, format!("the shim ended without starting it: {}", complaint.trim())))
    }
}
