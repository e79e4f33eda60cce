//! How a run waits for a server that does not answer.

use std::time::{Duration, Instant};

use hearth_client::Error;
use tokio::time::sleep;

use crate::say;

pub const RECONNECT_AFTER: Duration = Duration::from_millis(100);
/// A workflow outlives its server, so one that is restarted within this time is followed on.
pub const OUTAGE: Duration = Duration::from_secs(120);

/// Makes a call that does no harm when it is repeated, until the server has answered it.
pub async fn until_answered<T, F>(call: impl Fn() -> F) -> anyhow::Result<T>
where
    F: Future<Output = anyhow::Result<T>>,
{
    let mut first_failure = None;
    loop {
        let error = match call().await {
            Err(error) if is_unanswered(&error) => error,
            answer => return answer,
        };
        let since = first_failure.get_or_insert_with(|| {
            say(format_args!("Trying again for up to {} s: {error}", OUTAGE.as_secs()));
            Instant::now()
        });
        if since.elapsed() >= OUTAGE {
            return Err(error);
        }
        sleep(RECONNECT_AFTER).await;
    }
}

/// A proxy answers for a server that is away, as a server does for its store.
pub fn is_unanswered(error: &anyhow::Error) -> bool {
    matches!(error.downcast_ref(), Some(Error::Transport(_) | Error::Refused { status: 502..=504, .. }))
}
