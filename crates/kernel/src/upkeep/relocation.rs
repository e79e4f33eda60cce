//! The first start of a state folder that has been copied or moved. Its records name ports and pods that may be the
//! original's, and its files name the old path.

use hearth_aip::Result;

use crate::Context;
use crate::records::past_conflicts;

const ATTEMPTS: usize = 10;

/// How a state folder differs from the one that its last server had.
#[derive(Clone, Copy)]
pub struct Relocation {
    /// Whether the original may still be in use, here or on another host.
    pub is_copy: bool,
    pub has_new_path: bool,
}

pub(crate) async fn settle(ctx: &Context, relocation: Relocation) -> Result<()> {
    let registered = &ctx.kernel.registered;
    for lifecycle in &registered.lifecycles {
        lifecycle.relocate(relocation).await?;
    }
    for kind in &registered.kinds {
        let Some(query) = kind.not_ended() else { continue };
        let amend = || async {
            for document in ctx.documents(ctx.on_this_host(query.clone())).await? {
                kind.hooks.relocate(ctx, &document, relocation).await?;
            }
            Ok(())
        };
        past_conflicts(ATTEMPTS, amend).await?;
    }
    Ok(())
}
