//! Copies the log of a unit's program into the unit's output.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use futures::{AsyncReadExt, FutureExt};
use hearth_runtime::shim::OUTPUT_LIMIT;
use hearth_runtime::{Exit, pod};
use tokio::time::{Instant, sleep};

use crate::folder::{Cursor, UnitFolder};
use crate::kubernetes::api::{Api, Backoff, timely};
use crate::resume::Reader;
use crate::status::{Ending, Outcome, Phase};
use crate::unit::{SHORTEST_GRACE, State, Unit};
use crate::{Error, handover};

const BATCH_BYTES: usize = 64 << 10;
/// New output is announced at once, and then at most this often.
const OUTPUT_INTERVAL: Duration = Duration::from_millis(50);
/// A connection may die without a word, so a silent one is made again.
const SILENCE_WHILE_RUNNING: Duration = Duration::from_secs(300);
const SILENCE_AFTER_THE_END: Duration = Duration::from_secs(5);
/// How long to go on asking for the rest of the log of a program that has ended.
const TIMEOUT: Duration = Duration::from_secs(30);

/// Returns once the unit has ended and its output is whole. An error is the disk's.
pub async fn copy_to_the_end(api: &Api, unit: &Arc<Unit>) -> io::Result<Ending> {
    let cursor = handover::starting_cursor(unit).await?;
    let mut copy = Copy { api, unit, cursor, unfinished: None };
    unit.until(|state| matches!(state.phase()?, Phase::Running | Phase::Ended(_)).then_some(())).await;
    let mut backoff = Backoff::default();
    let mut is_followed_to_the_end = false;
    let ending = loop {
        if let Some(ending) = unit.snapshot().ending() {
            break ending;
        }
        if copy.is_full() {
            unit.record_stop(SHORTEST_GRACE).await?;
            break unit.until(State::ending).await;
        }
        let before = copy.cursor;
        match copy.connect(true).await? {
            Ok(()) => is_followed_to_the_end = true,
            Err(error) => {
                tracing::debug!(unit = unit.id, %error, "lost a pod's log");
                // The log of a deleted pod may be gone before the watch has shown its end.
                is_followed_to_the_end &= error.is_refusal() && copy.cursor == before;
            }
        }
        if copy.cursor != before {
            backoff = Backoff::default();
        }
        tokio::select! {
            () = backoff.pause() => {}
            _ = unit.until(State::ending) => {}
        }
    };
    if matches!(ending.outcome, Outcome::Exited(Exit::NotStarted(_))) {
        return Ok(ending);
    }
    let failure = copy.drain().await?.err().filter(|_| !is_followed_to_the_end && ending.outcome != Outcome::Lost);
    let notes = [
        failure.map(|error| format!("The end of the pod's log may be missing: {error}")),
        copy.is_full().then(|| "Hearth ended the pod: its output passed the limit of 4 GiB.".to_owned()),
        ending.note.clone(),
    ];
    copy.finish(notes.into_iter().flatten()).await?;
    Ok(ending)
}

pub async fn last_lines(api: &Api, pod: &str, container: &str) -> Result<String, Error> {
    let query = [("container", container), ("tailLines", "20"), ("limitBytes", "8192")];
    let mut bytes = Vec::new();
    timely(async { Ok(api.log(pod, &query).await?.read_to_end(&mut bytes).await?) }).await?;
    Ok(String::from_utf8_lossy(&bytes).trim().to_owned())
}

struct Copy<'a> {
    api: &'a Api,
    unit: &'a Arc<Unit>,
    cursor: Cursor,
    /// What follows the last line break. It is kept because the kubelet soon drops the log of a deleted pod.
    unfinished: Option<Vec<u8>>,
}

impl Copy<'_> {
    fn is_full(&self) -> bool {
        self.cursor.len >= OUTPUT_LIMIT
    }

    /// A followed log can end early with no error, so the rest is always asked for once the program has ended.
    async fn drain(&mut self) -> io::Result<Result<(), Error>> {
        let deadline = Instant::now() + TIMEOUT;
        let mut backoff = Backoff::default();
        loop {
            match self.connect(false).await? {
                Err(error) if !error.is_refusal() && Instant::now() < deadline => backoff.pause().await,
                done => return Ok(done),
            }
        }
    }

    /// The outer error is the disk's, and the inner one the connection's.
    async fn connect(&mut self, follow: bool) -> io::Result<Result<(), Error>> {
        let state = self.unit.snapshot();
        let Some(pod) = state.pod.filter(|_| !state.has_vanished) else {
            return Ok(Err(Error::refusal("the pod is gone")));
        };
        let since = self.cursor.position.since().map(|time| time.to_string());
        let mut query = vec![("container", pod.main_name()), ("timestamps", "true")];
        query.extend(follow.then_some(("follow", "true")));
        query.extend(since.as_deref().map(|time| ("sinceTime", time)));
        let mut log = match self.api.log(&pod::name(&self.unit.id), &query).await {
            Ok(log) => log,
            Err(error) => return Ok(Err(error)),
        };
        let mut reader = Reader::new(self.cursor.position);
        let mut buffer = vec![0; BATCH_BYTES];
        while !self.is_full() {
            let first = tokio::select! {
                read = log.read(&mut buffer) => read,
                () = too_long_a_silence(self.unit) => Err(io::Error::other("the kubelet fell silent")),
            };
            // What else has arrived goes into the same write.
            let (mut filled, mut read) = (0, Some(first));
            while let Some(Ok(count @ 1..)) = read {
                filled += count;
                read = (filled < BATCH_BYTES).then(|| log.read(&mut buffer[filled..]).now_or_never()).flatten();
            }
            let new = reader.read(&buffer[..filled]);
            self.append(new, &reader).await?;
            match read {
                Some(Ok(_)) => break,
                Some(Err(error)) => return Ok(Err(error.into())),
                None => {}
            }
        }
        Ok(reader.unfinished().map(|rest| self.unfinished = rest.or(self.unfinished.take())).map_err(Error::refusal))
    }

    async fn append(&mut self, bytes: Vec<u8>, reader: &Reader) -> io::Result<()> {
        if bytes.is_empty() {
            return Ok(());
        }
        let mut offset = self.cursor.len;
        // What an earlier server wrote past the cursor will not come again, and may have been published.
        if reader.follows_a_gap {
            offset = offset.max(self.unit.with_folder(|_, folder| folder.output_len()).await?);
        }
        let cursor = Cursor { position: reader.position, len: offset + bytes.len() as u64 };
        let write = move |_: &Unit, folder: &UnitFolder| {
            folder.write_output(offset, &bytes)?;
            folder.save_cursor(cursor)
        };
        self.unit.with_folder(write).await?;
        self.unit.unpublished.add(cursor);
        (self.cursor, self.unfinished) = (cursor, None);
        self.unit.has_new_output.notify_one();
        Ok(())
    }

    /// The cursor stays before these bytes, so that after a crash they are written to the same place.
    async fn finish(self, notes: impl Iterator<Item = String>) -> io::Result<()> {
        let mut bytes = self.unfinished.unwrap_or_default();
        for note in notes {
            if bytes.last().is_some_and(|byte| *byte != b'\n') {
                bytes.push(b'\n');
            }
            bytes.extend(note.replace('\n', " ").bytes().chain(*b"\n"));
        }
        self.unit.with_folder(move |_, folder| folder.write_output(self.cursor.len, &bytes)).await
    }
}

pub async fn announce_output(unit: &Unit) {
    loop {
        unit.has_new_output.notified().await;
        unit.announce();
        sleep(OUTPUT_INTERVAL).await;
    }
}

async fn too_long_a_silence(unit: &Unit) {
    if tokio::time::timeout(SILENCE_WHILE_RUNNING, unit.until(State::ending)).await.is_ok() {
        sleep(SILENCE_AFTER_THE_END).await;
    }
}
