//! Copies the program's output to the unit's output file.
//!
//! The program gets a pipe and not the file, because a script's `echo > /dev/stderr` would reopen and truncate a file,
//! and readers count on offsets that never move.

use std::fs::File;
use std::io::{self, PipeReader, PipeWriter, Write};
use std::os::fd::{AsFd, BorrowedFd};

use super::inbox::read_ready;
use crate::folder::{self, OUTPUT, UnitFolder};

/// A unit whose output passes this many bytes is killed.
pub const OUTPUT_LIMIT: u64 = 4 << 30;

pub struct Output {
    file: File,
    reader: PipeReader,
    /// Kept open so that the pipe never reads as ended, which would wake the shim without pause.
    writer: PipeWriter,
    buffer: Vec<u8>,
    is_full: bool,
}

impl Output {
    pub fn open(unit: &UnitFolder) -> io::Result<Self> {
        let file = folder::private_file().append(true).open(unit.path(OUTPUT))?;
        let (reader, writer) = io::pipe()?;
        rustix::io::ioctl_fionbio(&reader, true)?;
        Ok(Self { file, reader, writer, buffer: vec![0; 64 << 10], is_full: false })
    }

    pub fn writer(&self) -> io::Result<PipeWriter> {
        self.writer.try_clone()
    }

    pub fn source(&self) -> BorrowedFd<'_> {
        self.reader.as_fd()
    }

    /// Whether the limit or the disk refuses any more.
    pub fn is_full(&self) -> bool {
        self.is_full
    }

    /// Copies one buffer at most, so that a chatty program cannot delay a stop. Says whether to call again.
    pub fn copy_some(&mut self) -> io::Result<bool> {
        let count = read_ready(&mut self.reader, &mut self.buffer)?;
        if count > 0
            && !self.is_full
            && let Err(cause) = self.append(count)
        {
            self.is_full = true;
            // On a full disk the explanation may not fit either.
            let _ = self.file.write_all(format!("\nHearth ended this program: {cause}.\n").as_bytes());
        }
        Ok(count > 0 && !self.is_full)
    }

    fn append(&mut self, count: usize) -> Result<(), String> {
        let written = self.file.write_all(&self.buffer[..count]).and_then(|()| self.file.metadata());
        match written {
            Ok(file) if file.len() <= OUTPUT_LIMIT => Ok(()),
            Ok(_) => Err(format!("its output passed the limit of {} GiB", OUTPUT_LIMIT >> 30)),
            Err(error) => Err(format!("its output could not be stored: {error}")),
        }
    }

    /// A failure is ignored, because it must not cost the exit record.
    pub fn sync(&self) {
        let _ = self.file.sync_data();
    }
}
