//! The ways that a user asks a command to stop.

use std::io;

use tokio::signal::unix::{Signal, SignalKind, signal};

/// From its creation on, these signals are reported here and do not end the process.
pub struct Interrupts([Signal; 3]);

impl Interrupts {
    pub fn catch() -> io::Result<Self> {
        Ok(Self([signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?, signal(SignalKind::hangup())?]))
    }

    pub async fn next(&mut self) {
        let [interrupt, terminate, hangup] = &mut self.0;
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
            _ = hangup.recv() => {}
        }
    }
}
