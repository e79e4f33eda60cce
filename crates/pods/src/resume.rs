//! Takes what is new from a log that the kubelet sends again, in part, at every connection.
//!
//! Each line comes after its time. Times repeat, and are slightly out of order between standard output and error, so
//! the place to go on from is the last line that was copied, and not a time.

use jiff::Timestamp;

/// The rest of a longer line is dropped, so that a program cannot fill the server's memory.
pub const MAX_LINE_BYTES: usize = 16 << 20;
pub const GAP_NOTE: &[u8] = b"Kubernetes rotated the log while Hearth was not connected: lines may be missing here.\n";
/// How far a line's time may be behind that of a line before it.
const MAX_DISORDER_SECONDS: i64 = 5;

/// How much of a log has been copied. Times are in nanoseconds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Position {
    pub last: i64,
    /// How many lines at the end have the time `last`. 0 at the start of the log.
    pub repeats: u64,
    pub newest: i64,
}

impl Position {
    /// The `sinceTime` to ask for.
    pub fn since(&self) -> Option<Timestamp> {
        Timestamp::from_second(self.last / 1_000_000_000 - MAX_DISORDER_SECONDS).ok().filter(|_| self.repeats > 0)
    }

    fn advance(&mut self, time: i64) {
        self.repeats = if time == self.last { self.repeats + 1 } else { 1 };
        self.last = time;
        self.newest = self.newest.max(time);
    }
}

/// Reads one connection.
pub struct Reader {
    pub position: Position,
    /// How many lines with the time `position.last` are still to pass before the new ones begin.
    to_pass: u64,
    line: Vec<u8>,
}

impl Reader {
    pub fn new(position: Position) -> Self {
        Self { position, to_pass: position.repeats, line: Vec::new() }
    }

    /// The new lines that these bytes complete, without their times.
    pub fn read(&mut self, bytes: &[u8]) -> Vec<u8> {
        let mut new = Vec::new();
        for piece in bytes.split_inclusive(|byte| *byte == b'\n') {
            let text = piece.strip_suffix(b"\n");
            let room = MAX_LINE_BYTES.saturating_sub(self.line.len());
            self.line.extend(text.unwrap_or(piece).iter().take(room));
            if text.is_some() {
                self.line.push(b'\n');
                self.take_line(&mut new);
            }
        }
        new
    }

    /// The last line, if it is new and has no line break. Until the program has ended, more of it may come.
    pub fn unfinished(mut self) -> Option<Vec<u8>> {
        let mut new = Vec::new();
        self.take_line(&mut new);
        (!new.is_empty()).then_some(new)
    }

    fn take_line(&mut self, new: &mut Vec<u8>) {
        let line = std::mem::take(&mut self.line);
        // A line with no time is the kubelet's own complaint.
        let Some((time, text)) = split_time(&line) else { return };
        if self.to_pass > 0 {
            if time <= self.position.newest {
                self.to_pass -= u64::from(time == self.position.last);
                return;
            }
            // The kubelet serves only its current file, and the last line that was copied is not in it.
            self.to_pass = 0;
            new.extend(GAP_NOTE);
        }
        self.position.advance(time);
        new.extend(text);
    }
}

fn split_time(line: &[u8]) -> Option<(i64, &[u8])> {
    let space = line.iter().position(|byte| *byte == b' ')?;
    let time: Timestamp = std::str::from_utf8(&line[..space]).ok()?.parse().ok()?;
    Some((time.as_nanosecond().try_into().ok()?, &line[space + 1..]))
}
