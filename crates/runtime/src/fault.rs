//! Tells the faults that pass by themselves from those that last.

use std::error::Error;
use std::fmt::Display;
use std::io::{self, ErrorKind};
use std::time::Duration;

use rustix::io::Errno;

const FIRST_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_secs(15);

/// Whether the same step may succeed later. An unknown cause may, since giving up cannot be undone.
pub fn may_pass(kind: ErrorKind) -> bool {
    use ErrorKind::*;
    let is_input = matches!(kind, InvalidInput | InvalidData | InvalidFilename | ArgumentListTooLong | FileTooLarge);
    let is_layout = matches!(kind, NotFound | AlreadyExists | NotADirectory | IsADirectory | DirectoryNotEmpty);
    !(is_input || is_layout || matches!(kind, PermissionDenied | ReadOnlyFilesystem | Unsupported))
}

#[derive(Debug, thiserror::Error)]
#[error("could not {step}: {source}")]
struct StepFailed {
    step: String,
    source: io::Error,
}

/// Says what was being done, and keeps the system's error for [`os_error`] to find.
pub(crate) fn during(step: String, source: io::Error) -> io::Error {
    io::Error::other(StepFailed { step, source })
}

/// The system's error that is this one, or among its sources.
pub fn os_error<'a>(error: &'a (dyn Error + 'static)) -> Option<&'a io::Error> {
    let chain = std::iter::successors(Some(error), |&error| error.source());
    chain.filter_map(|error| error.downcast_ref::<io::Error>()).find(|error| error.raw_os_error().is_some())
}

/// Whether the host lacks file descriptors, memory or processes.
pub(crate) fn lacks_resources(error: &io::Error) -> bool {
    let shortages = [Errno::MFILE, Errno::NFILE, Errno::NOMEM, Errno::NOBUFS, Errno::AGAIN];
    os_error(error).and_then(Errno::from_io_error).is_some_and(|number| shortages.contains(&number))
}

/// The system's error in a cause that another process or a library has given only as text.
pub fn os_error_in(cause: &impl Display) -> Option<io::Error> {
    let number = cause.to_string().rsplit_once("(os error ")?.1.split_once(')')?.0.parse().ok()?;
    Some(io::Error::from_raw_os_error(number))
}

/// Whether such a cause is a lack of file descriptors, memory or processes.
pub fn is_shortage(cause: &impl Display) -> bool {
    os_error_in(cause).is_some_and(|error| lacks_resources(&error))
}

/// The pause before the next try, after this many failures in a row.
pub fn backoff(failures: u32) -> Duration {
    FIRST_PAUSE.saturating_mul(2u32.saturating_pow(failures.saturating_sub(1))).min(LONGEST_PAUSE)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cause_keeps_its_class_as_text() {
        for (errno, passes, is_short) in [
            (Errno::MFILE, true, true),
            (Errno::AGAIN, true, true),
            (Errno::NOMEM, true, true),
            (Errno::IO, true, false),
            (Errno::NOSPC, true, false),
            (Errno::ACCESS, false, false),
            (Errno::NOENT, false, false),
        ] {
            let text = format!("could not use (a): {}. Check it.", io::Error::from(errno));
            assert_eq!(
                (may_pass(os_error_in(&text).unwrap().kind()), is_shortage(&text)),
                (passes, is_short),
                "{text}"
            );
        }
        for text in ["", "(os error ", "(os error x)", "(os error 99999999999)"] {
            assert!(os_error_in(&text).is_none());
        }
        assert!(!is_shortage(&"(os error -7)"));
    }

    #[test]
    fn a_failed_step_keeps_its_cause_whatever_its_text_says() {
        assert!(lacks_resources(&during("run a".into(), Errno::AGAIN.into())));
        assert!(!lacks_resources(&during("write (os error 24)".into(), io::Error::other("it is a link"))));
    }

    #[test]
    fn pauses_double_up_to_a_cap() {
        assert_eq!([1, 2, 3, 7, u32::MAX].map(|count| backoff(count).as_millis()), [250, 500, 1000, 15_000, 15_000]);
    }
}
