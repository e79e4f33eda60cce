//! Tokens, and who holds each.

use std::net::IpAddr;

use hearth_aip::Result;
use hearth_gateway::{Authenticator, BOUND_TOKEN_PREFIX, Caller};
use hearth_store::{Document, Query};
use sha2::{Digest, Sha256};

use crate::records::tag;
use crate::tokens::{self, Token};
use crate::{Control, team};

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
pub(crate) fn new_credential(kind: &str) -> String {
    format!("hearth-{kind}-{}", new_secret())
}

pub(crate) fn digest(token: &str) -> String {
    hex::encode(Sha256::digest(token))
}

impl Control {
    pub(crate) fn is_owners_token(&self, token: &str, takes_loopback_token: bool) -> bool {
        // Digests are compared, so that the time taken says nothing about the token.
        let (given, admin) = (Sha256::digest(token), &self.config.admin_token);
        given == Sha256::digest(admin) || (takes_loopback_token && given == Sha256::digest(loopback_token(admin)))
    }
}

#[async_trait::async_trait]
impl Authenticator for Control {
    async fn identify(&self, token: &str, peer: IpAddr) -> Result<Option<Caller>> {
        if self.is_owners_token(token, peer.is_loopback()) {
            return Ok(Some(Caller::Admin));
        }
        match token.starts_with(BOUND_TOKEN_PREFIX) {
            true => self.holder_of_bound(token, peer).await,
            false => self.holder(token).await,
        }
    }

    async fn exchange(&self, token: &str, peer: IpAddr) -> Result<Option<String>> {
        self.bind(token, peer).await
    }
}

/// The kind of the document that a token is of.
pub(crate) fn kind_of(token: &str) -> Option<&str> {
    match token.strip_prefix("hearth-")?.split_once('-')? {
        ("admin", _) => Some(team::SERVER),
        (kind, _) => Some(kind).filter(|kind| kind.len() <= MAX_KIND_BYTES),
    }
}

impl Control {
    /// Looks a token up by its hash.
    pub(crate) async fn holder(&self, token: &str) -> Result<Option<Caller>> {
        let Some(kind) = kind_of(token) else { return Ok(None) };
        self.holder_among(kind, &digest(token)).await
    }

    pub(crate) async fn holder_among(&self, kind: &str, digest: &str) -> Result<Option<Caller>> {
        self.document_of_token(kind, digest).await?.map_or(Ok(None), |holder| self.caller_of(&holder))
    }

    pub(crate) async fn document_of_token(&self, kind: &str, digest: &str) -> Result<Option<Document>> {
        Ok(self.documents(Query::of(kind).tagged(tag::CREDENTIAL, digest)).await?.pop())
    }

    pub(crate) fn caller_of(&self, holder: &Document) -> Result<Option<Caller>> {
        Ok(match holder.kind.as_str() {
            team::SERVER => self.team.as_ref().map(|_| Caller::Admin),
            tokens::KIND => Token::holder(holder, self.clock.now())?.map(|user| Caller::User(user.into())),
            _ => {
                let project = holder.name.split('/').nth(1).map(str::to_owned);
                project.map(|project| Caller::Workload { project, resource: holder.name.clone() })
            }
        })
    }
}
