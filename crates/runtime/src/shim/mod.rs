//! The process that supervises one unit, and records its end whether or not a server is running.

mod callers;
mod inbox;
mod output;
mod program;

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, ErrorKind};
use std::net::{Ipv4Addr, TcpListener};
use std::os::fd::{AsFd, OwnedFd};
use std::path::Path;
use std::process::Stdio;
use std::time::Instant;

use self::inbox::Inbox;
pub use self::output::OUTPUT_LIMIT;
use self::output::Output;
use self::program::Program;
use crate::folder::{self, EXIT, LOCK, RUNNING, SPEC, STARTED, STOPPED_FIRST, UnitFolder};
use crate::{Exit, Start, UnitSpec, fault, os, warm};

/// Runs the unit to its end, or returns at once if it was ever started or stopped.
///
/// This takes over the process: its session, signals, children and inherited descriptors.
pub fn run(unit_folder: &Path) -> io::Result<()> {
    // Only a group leader is refused, and that is already outside the server's group.
    let _ = rustix::process::setsid();
    os::become_supervisor()?;
    let unit = UnitFolder(unit_folder.canonicalize()?);

    let Some(gate) = unit.gate()? else { return Ok(()) };
    if unit.is_claimed()? {
        return Ok(());
    }
    let spec: UnitSpec = unit.read(SPEC)?.ok_or_else(|| io::Error::other(format!("{SPEC} is missing")))?;
    let life_lock = folder::private_file().open(unit.path(LOCK))?;
    // Behind the gate only an observer's probe can hold this, and only for a moment.
    life_lock.lock()?;
    let mut inbox = Inbox::open(&unit)?;
    let mut output = Output::open(&unit)?;
    unit.reserve(EXIT)?;
    unit.write(STARTED, &std::process::id())?;
    drop(gate);

    let exit = match start(&unit, &spec, &mut inbox, &output) {
        Ok(program) => program.supervise(&mut inbox, &mut output)?,
        Err(cause) => Exit::NotStarted(cause.to_string()),
    };
    // The outcome is safe first, since the last output may have a long wait for room.
    unit.write_draft(EXIT, &exit)?;
    // A failure here must not cost the exit record.
    let _ = output.finish(&mut inbox);
    unit.adopt_draft(EXIT)
}

fn start(unit: &UnitFolder, spec: &UnitSpec, inbox: &mut Inbox, output: &Output) -> io::Result<Program> {
    retry_on_shortage(inbox, || program::write_files(unit, spec))?;
    let mut report = BTreeMap::new();
    let warm_socket = (spec.start == Start::Warm).then(|| warm::listen(unit)).transpose()?.map(OwnedFd::from);
    let mut listener = None;
    if let Start::OnFirstConnection { port } = spec.start {
        let socket = TcpListener::bind((Ipv4Addr::LOCALHOST, port))
            .map_err(|error| fault::during(format!("listen on port {port}"), error))?;
        report.insert("port", socket.local_addr()?.port().to_string());
        listener = Some(socket);
    }
    retry_on_shortage(inbox, || unit.write(RUNNING, &report))?;
    retry_on_shortage(inbox, release_launcher)?;

    let mut may_start = listener.is_none();
    loop {
        if inbox.kill_deadline()?.is_some() {
            return Err(io::Error::other(STOPPED_FIRST));
        }
        if may_start {
            let socket = listener.map(OwnedFd::from).or(warm_socket);
            return retry_on_shortage(inbox, || {
                let stdin = socket.as_ref().map(OwnedFd::try_clone).transpose()?;
                Program::spawn(unit, spec, stdin.map_or_else(Stdio::null, Stdio::from), output.writer()?)
            });
        }
        if let Some(socket) = &listener {
            may_start = inbox.wait(Some(socket.as_fd()), None)?
                && retry_on_shortage(inbox, || callers::admit_own_user(socket))?;
        }
    }
}

/// Waits out a lack of processes, memory, descriptors or disk space, since the unit is claimed and has no second start.
fn retry_on_shortage<T>(inbox: &mut Inbox, step: impl Fn() -> io::Result<T>) -> io::Result<T> {
    let is_disk_full = |error: &io::Error| matches!(error.kind(), ErrorKind::StorageFull | ErrorKind::QuotaExceeded);
    let mut failures = 0;
    loop {
        match step() {
            Err(error) if fault::lacks_resources(&error) || fault::os_error(&error).is_some_and(is_disk_full) => {}
            outcome => return outcome,
        }
        failures += 1;
        // This too can lack a descriptor, and is then done at the next try.
        let _ = release_launcher();
        inbox.wait(None, Some(Instant::now() + fault::backoff(failures)))?;
        if inbox.kill_deadline()?.is_some() {
            return Err(io::Error::other(STOPPED_FIRST));
        }
    }
}

/// The launcher reads standard error to its end, to learn that the unit is claimed or why it is not.
fn release_launcher() -> io::Result<()> {
    Ok(rustix::stdio::dup2_stderr(File::options().write(true).open("/dev/null")?)?)
}
