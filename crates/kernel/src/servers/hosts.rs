//! Which server makes a resource's passes.

use hearth_aip::Result;
use hearth_record::tag;
use hearth_store::{Document, Key};

use crate::Context;
use crate::registry::ResourceKind;

pub enum Affinity {
    /// It has no process on any server's host.
    Leader,
    ThisHost,
    /// It is a part of this resource, and goes where that does, even to the leader.
    With(Key),
    /// It needs this resource's host, and takes this one if that has none.
    Beside(Key),
}

/// Gives a resource its host, where several servers share the store. The leader's have none.
pub(crate) async fn stamp_host(ctx: &Context, kind: &ResourceKind, document: &mut Document) -> Result<()> {
    let Some(own) = ctx.kernel.membership.as_ref().filter(|_| kind.unfinished().is_some()) else { return Ok(()) };
    let host = match kind.hooks.affinity(ctx, document).await? {
        Affinity::Leader => None,
        Affinity::ThisHost => Some(own.id().to_owned()),
        Affinity::With(other) => host_of(ctx, &other).await?,
        Affinity::Beside(other) => host_of(ctx, &other).await?.or_else(|| Some(own.id().to_owned())),
    };
    document.tags.extend(host.map(|host| (tag::HOST.to_owned(), host)));
    Ok(())
}

/// A key with no document is the leader's.
pub(crate) async fn host_of(ctx: &Context, key: &Key) -> Result<Option<String>> {
    Ok(ctx.document(&key.kind, &key.name).await?.and_then(|mut document| document.tags.remove(tag::HOST)))
}
