//! Takes what is new from a log that the kubelet sends again, in part, at every connection.
//!
//! Each line comes after its time. Times repeat, and are slightly out of order between standard output and error, so
//! the place to go on from is the last line that was copied, and not a time.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

/// The rest of a longer line is dropped, so that a program cannot fill the server's memory.
pub const MAX_LINE_BYTES: usize = 16 << 20;
const GAP_NOTE: &[u8] = b"Kubernetes rotated the log while Hearth was not connected: lines may be missing here.\n";
/// What the kubelet adds to a log that it has sent whole, if the container is removed before it notices the end.
const CONTAINER_GONE: &[u8] = b"rpc error: code = NotFound";
const MAX_COMPLAINT_CHARS: usize = 500;
/// How far a line's time may be behind that of a line before it.
const MAX_DISORDER_SECONDS: i64 = 5;

/// How much of a log has been copied. Times are in nanoseconds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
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
    /// Whether the last read began after lines that the kubelet has rotated away.
    pub follows_a_gap: bool,
    /// How many lines with the time `position.last` are still to pass before the new ones begin.
    to_pass: u64,
    line: Vec<u8>,
}

impl Reader {
    pub fn new(position: Position) -> Self {
        Self { position, follows_a_gap: false, to_pass: position.repeats, line: Vec::new() }
    }

    /// The new lines that these bytes complete, without their times.
    pub fn read(&mut self, bytes: &[u8]) -> Vec<u8> {
        let mut new = Vec::new();
        self.follows_a_gap = false;
        for piece in bytes.split_inclusive(|byte| *byte == b'\n') {
            let text = piece.strip_suffix(b"\n");
            let room = MAX_LINE_BYTES.saturating_sub(self.line.len());
            let kept = text.unwrap_or(piece);
            self.line.extend_from_slice(&kept[..kept.len().min(room)]);
            if text.is_some() {
                self.line.push(b'\n');
                self.take_line(&mut new);
            }
        }
        new
    }

    /// The last line, if it is new and has no line break. Until the program has ended, more of it may come.
    ///
    /// The kubelet answers before it opens the log, so a failure comes as text, which is given as the error.
    pub fn unfinished(mut self) -> Result<Option<Vec<u8>>, String> {
        if let Some(at) = self.line.windows(CONTAINER_GONE.len()).rposition(|text| text == CONTAINER_GONE) {
            self.line.truncate(at);
        }
        if !self.line.is_empty() && split_time(&self.line).is_none() {
            return Err(String::from_utf8_lossy(&self.line).chars().take(MAX_COMPLAINT_CHARS).collect());
        }
        let mut new = Vec::new();
        self.take_line(&mut new);
        Ok((!new.is_empty()).then_some(new))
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
            (self.to_pass, self.follows_a_gap) = (0, true);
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

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::sample::Index;
    use proptest::test_runner::RngSeed;

    use super::*;

    type Line = (i64, String);

    /// Runs of lines that share a time. With `disorder`, a run's time may be up to that many seconds behind.
    fn log(disorder: i64) -> impl Strategy<Value = Vec<Line>> {
        let run = (0..3i64, 0..=disorder, prop::collection::vec("[a \r]{0,3}", 1..4));
        prop::collection::vec(run, 1..12).prop_map(|runs| {
            let mut clock = 1_800_000_000;
            let lines = runs.into_iter().zip(0..).flat_map(|((step, behind, texts), nanoseconds)| {
                clock += step;
                let time = (clock - behind) * 1_000_000_000 + nanoseconds;
                texts.into_iter().map(move |text| (time, text + "\n"))
            });
            lines.collect()
        })
    }

    /// What the kubelet sends of a file.
    fn served(file: &[Line], position: Position) -> Vec<u8> {
        let lines = file.iter().map(|(time, text)| (Timestamp::from_nanosecond((*time).into()).unwrap(), text));
        let wanted = lines.filter(|(time, _)| position.since().is_none_or(|since| *time >= since));
        wanted.flat_map(|(time, text)| format!("{time:.9} {text}").into_bytes()).collect()
    }

    fn text(lines: &[Line]) -> Vec<u8> {
        lines.iter().flat_map(|(_, text)| text.bytes()).collect()
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn connections_cut_anywhere_copy_each_line_once(
            file in log(MAX_DISORDER_SECONDS),
            cuts in prop::collection::vec(any::<Index>(), 0..6),
            piece in 1..90usize,
        ) {
            let (mut output, mut position) = (Vec::new(), Position::default());
            for cut in cuts.iter().map(Some).chain([None, None]) {
                let bytes = served(&file, position);
                let mut reader = Reader::new(position);
                let sent = &bytes[..cut.map_or(bytes.len(), |cut| cut.index(bytes.len() + 1))];
                sent.chunks(piece).for_each(|chunk| output.extend(reader.read(chunk)));
                position = reader.position;
            }
            prop_assert_eq!(output, text(&file));
        }

        #[test]
        fn an_unseen_rotation_is_noted_and_the_new_file_is_whole(lines in log(0), at: Index) {
            let rotated_at = lines[at.index(lines.len())].0;
            let (old, new) = lines.split_at(lines.partition_point(|(time, _)| *time <= rotated_at));
            let mut first = Reader::new(Position::default());
            first.read(&served(old, first.position));
            let note = if new.is_empty() { &[] } else { GAP_NOTE };
            let mut second = Reader::new(first.position);
            prop_assert_eq!(second.read(&served(new, first.position)), [note, &text(new)].concat());
            prop_assert_eq!((first.follows_a_gap, second.follows_a_gap), (false, !new.is_empty()));
        }

        #[test]
        fn lines_with_no_time_are_not_output(bytes in "[a-z0-9 :\n-]{0,60}") {
            let mut reader = Reader::new(Position::default());
            prop_assert!(reader.read(bytes.as_bytes()).is_empty());
            let complaint = bytes.rsplit('\n').next().filter(|rest| !rest.is_empty());
            prop_assert_eq!(reader.unfinished(), complaint.map_or(Ok(None), |rest| Err(rest.to_owned())));
        }
    }

    #[test]
    fn an_endless_line_is_cut_and_an_unfinished_one_is_held_back() {
        let mut reader = Reader::new(Position::default());
        let stamp = b"2027-01-01T00:00:00Z ";
        let read =
            reader.read(&[stamp, &vec![b'x'; MAX_LINE_BYTES][..], b"\n", stamp, b"rest", CONTAINER_GONE].concat());
        assert_eq!(read.len(), MAX_LINE_BYTES - stamp.len() + 1);
        assert_eq!(reader.unfinished().unwrap().unwrap(), b"rest");
    }
}
