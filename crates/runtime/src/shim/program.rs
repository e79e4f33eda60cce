//! The unit's program, from its files to the end of its last descendant.

use std::io::{self, PipeWriter, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Instant;

use rustix::process::{Pid, Signal, WaitOptions, kill_process, kill_process_group, wait};

use super::inbox::Inbox;
use super::output::Output;
use crate::folder::{self, REPORT, REPORT_VARIABLE, UnitFolder, WORK};
use crate::{Exit, UnitSpec, fault, os};

pub fn write_files(unit: &UnitFolder, spec: &UnitSpec) -> io::Result<()> {
    let work = unit.path(WORK);
    folder::create_private_folder(&work)?;
    spec.files.iter().try_for_each(|(path, text)| {
        write_file(&work, path, text).map_err(|error| fault::during(format!("write {path}"), error))
    })
}

/// Follows no link, in case something was staged in the working folder beforehand. A text that starts with `#!` is a program.
fn write_file(work: &Path, relative: &str, text: &str) -> io::Result<()> {
    let mut path = work.to_owned();
    for part in Path::new(relative).parent().into_iter().flatten() {
        path.push(part);
        folder::create_private_folder(&path)?;
    }
    let path = work.join(relative);
    folder::if_found(std::fs::remove_file(&path))?;
    let mode = if text.starts_with("#!") { 0o700 } else { 0o600 };
    folder::private_file().mode(mode).create_new(true).open(path)?.write_all(text.as_bytes())
}

/// The leader of a process group. Its id is safe to signal until `supervise` reaps it.
pub struct Program(Pid);

impl Program {
    pub fn spawn(unit: &UnitFolder, spec: &UnitSpec, stdin: Stdio, output: PipeWriter) -> io::Result<Self> {
        let Some((program, arguments)) = spec.argv.split_first() else {
            return Err(io::Error::other("argv is empty"));
        };
        if !Path::new(program).is_absolute() {
            return Err(io::Error::other(format!("could not run {program}: the path is not absolute")));
        }
        let child = Command::new(program)
            .args(arguments)
            .env_clear()
            .envs(&spec.env)
            .env(REPORT_VARIABLE, unit.path(REPORT))
            .current_dir(unit.path(WORK))
            .process_group(0)
            .stdin(stdin)
            .stdout(output.try_clone()?)
            .stderr(output)
            .spawn()
            .map_err(|error| fault::during(format!("run {program}"), error))?;
        Ok(Self(Pid::from_child(&child)))
    }

    pub fn supervise(self, inbox: &mut Inbox, output: &mut Output) -> io::Result<Exit> {
        let exit = self.wait_for_exit(inbox, output);
        os::kill_descendants(self.0)?;
        exit
    }

    fn wait_for_exit(&self, inbox: &mut Inbox, output: &mut Output) -> io::Result<Exit> {
        let mut was_warned = false;
        loop {
            // Signals are taken in before reaping, so a child that ends in between still wakes the wait below.
            let mut deadline = inbox.kill_deadline()?;
            if let Some(exit) = self.reap()? {
                return Ok(exit);
            }
            output.copy_some()?;
            // A signal fails if the program left its group or became another user, and it is waited for all the same.
            if deadline.is_some() && !was_warned {
                was_warned = true;
                let _ = kill_process_group(self.0, Signal::TERM);
            }
            if output.is_closed() || deadline.is_some_and(|deadline| deadline <= Instant::now()) {
                deadline = None;
                let _ = kill_process(self.0, Signal::KILL);
            }
            output.wait(inbox, deadline)?;
        }
    }

    /// Reaps adopted orphans too, so that a long job collects no zombies.
    fn reap(&self) -> io::Result<Option<Exit>> {
        while let Some((id, status)) = wait(WaitOptions::NOHANG)? {
            if id == self.0 {
                return Ok(status.exit_status().map(Exit::Code).or(status.terminating_signal().map(Exit::Signal)));
            }
        }
        Ok(None)
    }
}
