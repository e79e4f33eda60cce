//! What wakes the shim: stop requests, signals, and the deletion of the unit's folder.

use std::fs::{self, File};
use std::io::{self, Read};
use std::os::fd::BorrowedFd;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::os::unix::net::UnixStream;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use nix::fcntl::OFlag;
use nix::sys::stat::Mode;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::Errno;
use signal_hook::consts::{SIGCHLD, SIGHUP, SIGINT, SIGTERM};

use crate::folder::{STOP, UnitFolder, if_found};

/// The grace when the shim itself is asked to end, as at a shutdown of the machine.
const SIGNAL_GRACE: Duration = Duration::from_secs(10);
const MAX_GRACE: Duration = Duration::from_secs(365 * 24 * 3600);
/// How often to see whether the folder is still there. A user has too few inotify instances to give each shim one.
const DELETION_POLL: Duration = Duration::from_secs(5);

pub struct Inbox {
    requests: File,
    signals: UnixStream,
    asked_to_end: Arc<AtomicBool>,
    kill_deadline: Option<Instant>,
}

impl Inbox {
    pub fn open(unit: &UnitFolder) -> io::Result<Self> {
        let path = unit.path(STOP);
        if_found(fs::remove_file(&path))?;
        nix::unistd::mkfifo(&path, Mode::S_IRUSR | Mode::S_IWUSR)?;
        // Being a writer too keeps the pipe from reading as ended between requests.
        let requests = File::options().read(true).write(true).custom_flags(OFlag::O_NONBLOCK.bits()).open(path)?;

        let asked_to_end = Arc::new(AtomicBool::new(false));
        let (signals, waker) = UnixStream::pair()?;
        signals.set_nonblocking(true)?;
        for signal in [SIGHUP, SIGINT, SIGTERM] {
            signal_hook::flag::register(signal, Arc::clone(&asked_to_end))?;
        }
        for signal in [SIGHUP, SIGINT, SIGTERM, SIGCHLD] {
            signal_hook::low_level::pipe::register(signal, waker.try_clone()?)?;
        }
        Ok(Self { requests, signals, asked_to_end, kill_deadline: None })
    }

    /// Takes in what has arrived. `Some` once a stop was asked for; the earliest deadline wins.
    pub fn kill_deadline(&mut self) -> io::Result<Option<Instant>> {
        while read_ready(&mut self.signals, &mut [0; 64])? > 0 {}
        // Without the pipe's name, nobody could ever ask for a stop.
        let is_deleted = self.requests.metadata().is_ok_and(|pipe| pipe.nlink() == 0);
        if self.asked_to_end.swap(false, Ordering::SeqCst) || is_deleted {
            self.request_stop(SIGNAL_GRACE);
        }
        let mut request = [0; 8];
        while read_ready(&mut self.requests, &mut request)? > 0 {
            self.request_stop(Duration::from_millis(u64::from_le_bytes(request)));
        }
        Ok(self.kill_deadline)
    }

    fn request_stop(&mut self, grace: Duration) {
        let deadline = Instant::now() + grace.min(MAX_GRACE);
        self.kill_deadline = Some(self.kill_deadline.map_or(deadline, |earlier| earlier.min(deadline)));
    }

    /// Sleeps at most until something arrives, `other` is readable or `until` passes. Says whether `other` is readable.
    pub fn wait(&self, other: Option<BorrowedFd<'_>>, until: Option<Instant>) -> io::Result<bool> {
        let left = until.map_or(DELETION_POLL, |until| until.saturating_duration_since(Instant::now()));
        let timeout = Timespec::try_from(left.min(DELETION_POLL)).map_err(io::Error::other)?;
        let mut sources = vec![PollFd::new(&self.requests, PollFlags::IN), PollFd::new(&self.signals, PollFlags::IN)];
        sources.extend(other.map(|other| PollFd::from_borrowed_fd(other, PollFlags::IN)));
        match poll(&mut sources, Some(&timeout)) {
            Ok(_) | Err(Errno::INTR) => Ok(sources.get(2).is_some_and(|other| !other.revents().is_empty())),
            Err(error) => Err(error.into()),
        }
    }
}

/// Reads from a non-blocking source, giving 0 when nothing is waiting.
pub fn read_ready(source: &mut impl Read, buffer: &mut [u8]) -> io::Result<usize> {
    match source.read(buffer) {
        Err(error) if error.kind() == io::ErrorKind::WouldBlock => Ok(0),
        other => other,
    }
}
