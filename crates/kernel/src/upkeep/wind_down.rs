//! The server's part of `hearth down`.

use hearth_aip::{Code, Result};
use serde_json::{Value, json};

use crate::{Context, Shutdown};

/// Cancels this host's work and, once that has ended, stops what it ran on. Says what has not come to rest, so the
/// caller asks again until there is none.
pub(crate) async fn step(ctx: &Context) -> Result<Value> {
    let work = begin(ctx, Shutdown::Cancel).await?;
    Ok(json!({"busy": if work.is_empty() { begin(ctx, Shutdown::Stop).await? } else { work }}))
}

pub(crate) async fn at_once(ctx: &Context) -> Result<()> {
    begin(ctx, Shutdown::Cancel).await?;
    begin(ctx, Shutdown::Stop).await.map(drop)
}

/// In the order of registration, so that what has started other work ends as cancelled, and not as failed by it.
async fn begin(ctx: &Context, step: Shutdown) -> Result<Vec<Value>> {
    let mut busy = Vec::new();
    for kind in ctx.kernel.registered.kinds.iter().filter(|kind| kind.profile.shutdown == Some(step)) {
        let Some(query) = kind.unfinished() else { continue };
        for document in ctx.documents(ctx.on_this_host(query)).await? {
            if kind.hooks.is_busy(&document)? {
                or_next_time(kind.hooks.wind_down(ctx, &document).await)?;
                busy.push(json!({"kind": kind.name, "name": document.name}));
            }
        }
    }
    Ok(busy)
}

/// A resource that has just changed, or is between two states, is for the next pass.
fn or_next_time(result: Result<()>) -> Result<()> {
    match result {
        Err(error) if matches!(error.code, Code::Aborted | Code::FailedPrecondition | Code::NotFound) => Ok(()),
        other => other,
    }
}
