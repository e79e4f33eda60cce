//! Warm units, which do the work of other processes, one at a time. Linux alone has what they need.
//!
//! A client sends one line of JSON to the warm unit's socket. The warm unit takes over the client's output and answers
//! `S` before it starts, and `F` if it finishes and can go on. In every other case it ends, and its end is the work's.
//! It ends too if the client does, so the client stands for the work: to stop or kill one is to do so to the other.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::fd::AsRawFd;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::retry_on_intr;
use serde::Serialize;
use serde_json::json;
use signal_hook::consts::{SIGINT, SIGTERM};

use crate::folder::{EXIT, LOCK, REPORT, SOCKET, SPEC, UnitFolder};
use crate::{Exit, UnitSpec};

const STARTED: u8 = b'S';
const FINISHED: u8 = b'F';
/// Less than a client is given, so that the work's processes are gone before the client is.
const STOP_GRACE: Duration = Duration::from_secs(4);

pub struct WarmUnit(UnitFolder);

pub(crate) fn listen(unit: &UnitFolder) -> io::Result<UnixListener> {
    at_socket(unit, UnixListener::bind)
}

/// A socket's path may be only about a hundred bytes long, so it is named through a descriptor of its folder.
fn at_socket<T>(unit: &UnitFolder, open: fn(PathBuf) -> io::Result<T>) -> io::Result<T> {
    let folder = File::open(&unit.0)?;
    open(format!("/proc/self/fd/{}/{SOCKET}", folder.as_raw_fd()).into())
}

impl WarmUnit {
    /// `units` is the folder of a [`crate::LocalRuntime`].
    pub fn at(units: &Path, id: &str) -> Self {
        Self(UnitFolder(units.join(id)))
    }

    /// Those whose ids start with `prefix`, with the one that can start soonest first.
    pub fn all(units: &Path, prefix: &str) -> io::Result<Vec<Self>> {
        let mut found = Vec::new();
        for entry in fs::read_dir(units)? {
            found.extend(entry?.file_name().to_str().filter(|id| id.starts_with(prefix)).map(|id| Self::at(units, id)));
        }
        // A busy one either refuses at once or has just finished. One that has reported nothing is still starting.
        found.sort_by_cached_key(|unit| {
            let report = unit.0.read::<BTreeMap<String, String>>(REPORT).ok().flatten().unwrap_or_default();
            report.get("state").map_or(2, |state| u8::from(state != "idle"))
        });
        Ok(found)
    }

    pub fn spec(&self) -> Option<UnitSpec> {
        self.0.read(SPEC).ok().flatten()
    }

    /// Asks it to end, which it does unless it has work.
    pub fn dismiss(&self) -> io::Result<()> {
        self.request(&()).map(drop)
    }

    /// Has the warm unit do this process's work. `None` if it has not started it, and never will.
    ///
    /// Once the work has started, this takes over the signals to end. It passes one on after `stop_delay`.
    pub fn delegate(&self, command: &impl Serialize, stop_delay: Duration) -> io::Result<Option<Exit>> {
        let Ok((mut connection, life_lock, exit_record)) = self.begin(command) else { return Ok(None) };
        let (signals, waker) = UnixStream::pair()?;
        for signal in [SIGINT, SIGTERM] {
            signal_hook::low_level::pipe::register(signal, waker.try_clone()?)?;
        }
        let is_answered = readable(&[&connection, &signals], None)? || readable(&[&connection], Some(stop_delay))?;
        if !is_answered {
            self.0.request_stop(STOP_GRACE)?;
        } else if answer(&mut connection) == Some(FINISHED) {
            return Ok(Some(Exit::Code(0)));
        }
        retry_on_intr(|| rustix::fs::flock(&life_lock, rustix::fs::FlockOperation::LockShared))?;
        let exit = serde_json::from_reader(exit_record);
        exit.map(Some).map_err(|_| io::Error::other("the warm JVM was lost: its supervisor was killed"))
    }

    /// Opens beforehand what tells of the warm unit's end, since the server removes a unit as soon as it has ended.
    fn begin(&self, command: &impl Serialize) -> io::Result<(UnixStream, File, File)> {
        let (life_lock, exit_record) = (File::open(self.0.path(LOCK))?, File::open(self.0.draft(EXIT))?);
        let mut connection = self.request(command)?;
        match answer(&mut connection) {
            Some(STARTED) => Ok((connection, life_lock, exit_record)),
            _ => Err(io::ErrorKind::ConnectionRefused.into()),
        }
    }

    fn request(&self, command: &impl Serialize) -> io::Result<UnixStream> {
        let mut connection = at_socket(&self.0, UnixStream::connect)?;
        connection.write_all(format!("{}\n", json!({"process": std::process::id(), "command": command})).as_bytes())?;
        Ok(connection)
    }
}

fn answer(connection: &mut UnixStream) -> Option<u8> {
    let mut byte = [0];
    connection.read_exact(&mut byte).ok().map(|()| byte[0])
}

/// Waits for any of the sources, and says whether the first has something.
fn readable(sources: &[&UnixStream], limit: Option<Duration>) -> io::Result<bool> {
    let limit = limit.map(Timespec::try_from).transpose().map_err(io::Error::other)?;
    let mut sources: Vec<PollFd> = sources.iter().map(|source| PollFd::new(source, PollFlags::IN)).collect();
    retry_on_intr(|| poll(&mut sources, limit.as_ref()))?;
    Ok(sources.first().is_some_and(|first| !first.revents().is_empty()))
}

/// Ends this process as the work ended.
pub fn exit_as(exit: &Exit) -> ! {
    if let Exit::Signal(signal) = exit {
        let _ = signal_hook::low_level::emulate_default_handler(*signal);
    }
    std::process::exit(if let Exit::Code(code) = exit { *code } else { 1 })
}
