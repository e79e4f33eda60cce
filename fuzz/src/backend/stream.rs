//! What the multipart reader needs of a request's body, over pieces that are already in memory.

use bytes::Bytes;

use crate::error::Result;

pub trait Source {
    async fn chunk(&mut self) -> Result<Option<Bytes>>;
}

pub struct Incoming {
    pub rest: Bytes,
    pub chunk_bytes: usize,
}

impl Source for Incoming {
    async fn chunk(&mut self) -> Result<Option<Bytes>> {
        Ok((!self.rest.is_empty()).then(|| self.rest.split_to(self.chunk_bytes.min(self.rest.len()))))
    }
}
