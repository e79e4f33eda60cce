//! Writes bytes to a file or an object store, and sums them as they pass.

use std::io;
use std::path::Path;
use std::sync::Arc;

use bytes::Bytes;
use tokio::fs::File;
use tokio::io::{AsyncWriteExt, BufWriter};

use crate::backend::files::sync_folder;
use crate::backend::remote;
use crate::backend::stream::{BUFFER_BYTES, Source};
use crate::error::{Error, Result};
use crate::model::checksum::Checksums;

pub(crate) const MAX_OBJECT_BYTES: u64 = 5 << 40;

pub(crate) enum Sink {
    /// With the folder to sync at the end, if the file's name must last.
    File(BufWriter<File>, Option<Arc<Path>>),
    Remote(remote::Writer),
}

impl Sink {
    pub fn file(file: File, folder: Option<Arc<Path>>) -> Self {
        Self::File(BufWriter::with_capacity(BUFFER_BYTES, file), folder)
    }

    pub async fn write(&mut self, bytes: &[u8]) -> io::Result<()> {
        match self {
            Self::File(file, _) => file.write_all(bytes).await,
            Self::Remote(writer) => writer.write(bytes).await,
        }
    }

    /// Makes the bytes durable.
    pub async fn finish(self) -> io::Result<()> {
        match self {
            Self::File(mut file, folder) => {
                file.flush().await?;
                file.get_ref().sync_all().await?;
                if let Some(folder) = folder {
                    sync_folder(&folder).await?;
                }
                Ok(())
            }
            Self::Remote(writer) => writer.finish(false).await.map(drop),
        }
    }
}

pub(crate) struct Appender {
    pub sink: Sink,
    pub checksums: Checksums,
}

impl Appender {
    /// Appends all of the source to an empty sink.
    pub async fn fill(sink: Sink, source: &mut impl Source) -> Result<Self> {
        let mut appender = Self { sink, checksums: Checksums::default() };
        while let Some(chunk) = source.chunk().await? {
            appender.append(chunk).await?;
        }
        Ok(appender)
    }

    pub async fn append(&mut self, bytes: Bytes) -> Result<()> {
        if self.checksums.size() + bytes.len() as u64 > MAX_OBJECT_BYTES {
            return Err(Error::too_large("The object", MAX_OBJECT_BYTES));
        }
        // In pieces, so that hashing a large one does not hold up the other tasks of this thread.
        for piece in bytes.chunks(BUFFER_BYTES) {
            self.sink.write(piece).await?;
            self.checksums.update(piece);
        }
        Ok(())
    }

    pub async fn finish(self) -> Result<Checksums> {
        self.sink.finish().await?;
        Ok(self.checksums)
    }
}
