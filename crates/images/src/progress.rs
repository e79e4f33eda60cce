use std::io::{IsTerminal, Write, stderr};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use indicatif::{DecimalBytes, ProgressBar, ProgressStyle};

/// Hears about an install. Nothing is reported when the cache already has everything.
pub trait Progress: Send + Sync {
    /// Ends the previous stage and starts another.
    fn stage(&self, text: &str, total_bytes: Option<u64>);
    fn advance(&self, bytes: u64);
    /// Ends the last stage, whether or not the install succeeded.
    fn finish(&self);
}

/// A bar on stderr, or one plain line for each stage when stderr is not a terminal.
#[derive(Default)]
pub struct Bars {
    current: Mutex<Option<ProgressBar>>,
}

impl Bars {
    fn current(&self) -> MutexGuard<'_, Option<ProgressBar>> {
        self.current.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Progress for Bars {
    fn stage(&self, text: &str, total_bytes: Option<u64>) {
        self.finish();
        if !stderr().is_terminal() {
            let size = total_bytes.map(|bytes| format!(" ({})", DecimalBytes(bytes))).unwrap_or_default();
            // A closed stderr is no reason to stop installing.
            let _ = writeln!(stderr(), "{text}{size}");
            return;
        }
        let template = match total_bytes {
            Some(_) => "{spinner} {msg} {wide_bar} {decimal_bytes}/{decimal_total_bytes} {eta}",
            None => "{spinner} {msg} {elapsed}",
        };
        let style = ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_bar());
        let bar = ProgressBar::new(total_bytes.unwrap_or(0)).with_style(style).with_message(text.to_owned());
        bar.enable_steady_tick(Duration::from_millis(120));
        *self.current() = Some(bar);
    }

    fn advance(&self, bytes: u64) {
        if let Some(bar) = &*self.current() {
            bar.inc(bytes);
        }
    }

    fn finish(&self) {
        if let Some(bar) = self.current().take() {
            bar.finish_and_clear();
        }
    }
}
