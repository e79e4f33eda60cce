//! Tokens that work from one address. Google's clients show their token to every Google host that they call, so they
//! are given one of these, and the token that it stands for goes to Hearth alone.

use std::net::{IpAddr, Ipv4Addr};

use hearth_aip::Result;
use hearth_gateway::{BOUND_TOKEN_PREFIX, Caller};
use hearth_record::{digest, tag};
use hearth_store::{Document, Query, Write};

use super::{caller_of, document_of_token, kind_of, tokens};
use crate::Context;
use crate::records::past_conflicts;

/// How a named token's tag for an address starts. Its value is the hash of the token for that address.
const ADDRESS_TAG: &str = "from ";
/// Of one named token. Another replaces one of them.
const MAX_ADDRESSES: usize = 100;
const ATTEMPTS: usize = 10;

/// A client may reach `localhost` by either protocol.
fn host(peer: IpAddr) -> IpAddr {
    if peer.is_loopback() { Ipv4Addr::LOCALHOST.into() } else { peer }
}

fn address_tag(peer: IpAddr) -> String {
    format!("{ADDRESS_TAG}{}", host(peer))
}

/// The store has a job's credential anyway, so this is made from the job's document, and nothing more is kept.
fn for_workload(holder: &Document, peer: IpAddr) -> Option<String> {
    let (uuid, credential) = (holder.tags.get(tag::UUID)?, holder.tags.get(tag::CREDENTIAL)?);
    let proof = digest(&format!("{credential} {}", host(peer)));
    Some(format!("{BOUND_TOKEN_PREFIX}{}-{uuid}-{proof}", holder.kind))
}

/// What a named token or a job's credential is exchanged for. It is the same each time, and ends with that token.
pub(super) async fn bind(ctx: &Context, token: &str, peer: IpAddr) -> Result<Option<String>> {
    let Some(kind) = kind_of(token) else { return Ok(None) };
    let attempt = || async {
        let Some(holder) = document_of_token(ctx, kind, &digest(token)).await? else { return Ok(None) };
        match caller_of(ctx, &holder)? {
            Some(Caller::Workload { .. }) => Ok(for_workload(&holder, peer)),
            Some(Caller::User(_)) => bind_named(ctx, holder, token, peer).await.map(Some),
            _ => Ok(None),
        }
    };
    past_conflicts(ATTEMPTS, attempt).await
}

/// Only its hash is stored, as for the named token itself.
async fn bind_named(ctx: &Context, mut holder: Document, token: &str, peer: IpAddr) -> Result<String> {
    let bound = format!("{BOUND_TOKEN_PREFIX}{}-{}", tokens::KIND, digest(&format!("{token} {}", host(peer))));
    if !holder.tags.contains_key(&address_tag(peer)) {
        let mut addresses = 0;
        holder.tags.retain(|name, _| {
            addresses += usize::from(name.starts_with(ADDRESS_TAG));
            !name.starts_with(ADDRESS_TAG) || addresses < MAX_ADDRESSES
        });
        holder.tags.insert(address_tag(peer), digest(&bound));
        ctx.commit(vec![Write::Put(holder)]).await?;
    }
    Ok(bound)
}

pub(super) async fn holder(ctx: &Context, token: &str, peer: IpAddr) -> Result<Option<Caller>> {
    let holder = match token.strip_prefix(BOUND_TOKEN_PREFIX).and_then(|rest| rest.split_once('-')) {
        Some((tokens::KIND, _)) => {
            ctx.documents(Query::of(tokens::KIND).tagged(address_tag(peer), digest(token))).await?.pop()
        }
        Some((kind, rest)) => {
            let uuid = rest.rsplit_once('-').unwrap_or_default().0;
            let holder = ctx.documents(Query::of(kind).tagged(tag::UUID, uuid)).await?.pop();
            holder.filter(|holder| for_workload(holder, peer).is_some_and(|own| digest(&own) == digest(token)))
        }
        None => None,
    };
    holder.map_or(Ok(None), |holder| caller_of(ctx, &holder))
}
