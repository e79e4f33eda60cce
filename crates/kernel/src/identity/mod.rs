//! Tokens, and who holds each.

mod bound_tokens;
mod sessions;
pub(crate) mod tokens;

use std::net::IpAddr;

use hearth_aip::Result;
use hearth_gateway::{Authenticator, BOUND_TOKEN_PREFIX, Caller};
use hearth_record::{digest, tag};
use hearth_store::{Document, Query};
use sha2::{Digest, Sha256};

use crate::{Context, servers};
pub use sessions::{Session, Sessions};
use tokens::Token;
pub use tokens::named_user;

/// The name of the server's owner.
pub const OWNER: &str = "admin@hearth.local";
const MAX_KIND_BYTES: usize = 32;

/// 244 random bits.
pub fn new_secret() -> String {
    format!("{}{}", uuid::Uuid::new_v4().simple(), uuid::Uuid::new_v4().simple())
}

/// The owner's token for clients that show it to other hosts, as gcloud and Terraform do. It works only from loopback.
pub fn loopback_token(admin_token: &str) -> String {
    format!("hearth-loopback-{}", digest(&format!("loopback {admin_token}")))
}

/// A token for a resource of this kind, good while the resource has its digest as the tag [`tag::CREDENTIAL`].
pub fn new_credential(kind: &str) -> String {
    format!("hearth-{kind}-{}", new_secret())
}

fn is_owners_token(ctx: &Context, token: &str, takes_loopback_token: bool) -> bool {
    // Digests are compared, so that the time taken says nothing about the token.
    let (given, admin) = (Sha256::digest(token), &ctx.kernel.config.admin_token);
    given == Sha256::digest(admin) || (takes_loopback_token && given == Sha256::digest(loopback_token(admin)))
}

/// Who has this token, which is not one that is bound to an address.
pub async fn holder_of_token(ctx: &Context, token: &str, takes_loopback_token: bool) -> Result<Option<Caller>> {
    if is_owners_token(ctx, token, takes_loopback_token) {
        return Ok(Some(Caller::Admin));
    }
    let Some(kind) = kind_of(token) else { return Ok(None) };
    holder_among(ctx, kind, &digest(token)).await
}

pub(crate) struct TokenLookup(pub Context);

#[async_trait::async_trait]
impl Authenticator for TokenLookup {
    async fn identify(&self, token: &str, peer: IpAddr) -> Result<Option<Caller>> {
        match token.starts_with(BOUND_TOKEN_PREFIX) {
            true => bound_tokens::holder(&self.0, token, peer).await,
            false => holder_of_token(&self.0, token, peer.is_loopback()).await,
        }
    }

    async fn exchange(&self, token: &str, peer: IpAddr) -> Result<Option<String>> {
        bound_tokens::bind(&self.0, token, peer).await
    }
}

/// The kind of the document that a token is of.
fn kind_of(token: &str) -> Option<&str> {
    match token.strip_prefix("hearth-")?.split_once('-')? {
        ("admin", _) => Some(servers::SERVER),
        (kind, _) => Some(kind).filter(|kind| kind.len() <= MAX_KIND_BYTES),
    }
}

/// Looks a token up by its hash.
async fn holder_among(ctx: &Context, kind: &str, digest: &str) -> Result<Option<Caller>> {
    document_of_token(ctx, kind, digest).await?.map_or(Ok(None), |holder| caller_of(ctx, &holder))
}

async fn document_of_token(ctx: &Context, kind: &str, digest: &str) -> Result<Option<Document>> {
    Ok(ctx.documents(Query::of(kind).tagged(tag::CREDENTIAL, digest)).await?.pop())
}

fn caller_of(ctx: &Context, holder: &Document) -> Result<Option<Caller>> {
    Ok(match holder.kind.as_str() {
        servers::SERVER => ctx.kernel.membership.as_ref().map(|_| Caller::Admin),
        tokens::KIND => Token::holder(holder, ctx.now())?.map(|user| Caller::User(user.into())),
        _ => {
            let project = holder.name.split('/').nth(1).map(str::to_owned);
            project.map(|project| Caller::Workload { project, resource: holder.name.clone() })
        }
    })
}
