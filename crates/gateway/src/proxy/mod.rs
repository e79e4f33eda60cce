//! For clients that have Google's host names built in: a proxy that answers for those hosts, and a service account.

pub(crate) mod account;
mod authority;
mod connect;
mod keys;

use std::io::ErrorKind;
use std::net::IpAddr;
use std::time::SystemTime;

use aws_lc_rs::constant_time::verify_slices_are_equal;
use aws_lc_rs::digest::{SHA256, digest};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use hearth_aip::{Error, Result};
use http::HeaderValue;

use account::{Account, Purpose, refusal};
pub use keys::Keys;

/// What a host name of Google's stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Service {
    /// Dataproc, Dataproc on GDC and Azure clusters.
    Dataproc,
    Storage,
    Tokens,
}

impl Service {
    pub fn at(host: &str) -> Option<Self> {
        let is_region = |text: &str| !text.is_empty() && text.bytes().all(|c| c.is_ascii_alphanumeric() || c == b'-');
        match host.to_ascii_lowercase().strip_suffix(".googleapis.com")? {
            "dataproc" | "dataprocgdc" | "gkemulticloud" => Some(Self::Dataproc),
            "storage" | "www" => Some(Self::Storage),
            "oauth2" => Some(Self::Tokens),
            label => {
                let region = label.strip_suffix("-dataproc").or(label.strip_suffix("-gkemulticloud"));
                (label.len() < 64 && region.is_some_and(is_region)).then_some(Self::Dataproc)
            }
        }
    }
}

#[derive(Clone)]
pub struct Proxy {
    pub keys: Keys,
    /// From [`proxy_credential`].
    pub credential: String,
    /// Whether a caller with the credential may reach hosts that Hearth does not serve.
    pub tunnel: bool,
}

/// How every [`proxy_credential`] starts.
pub const PROXY_CREDENTIAL_PREFIX: &str = "hearth:hearth-proxy-";

/// `USER:PASSWORD` for the tunnel. Proxy URLs end up in logs, so it is no token for the APIs.
pub fn proxy_credential(admin_token: &str) -> String {
    let secret = digest(&SHA256, format!("proxy {admin_token}").as_bytes());
    format!("{PROXY_CREDENTIAL_PREFIX}{}", hex::encode(secret))
}

impl Proxy {
    fn admits(&self, authorization: &HeaderValue) -> bool {
        let words = authorization.to_str().ok().and_then(|value| value.split_once(' '));
        words
            .filter(|(scheme, _)| scheme.eq_ignore_ascii_case("basic"))
            .and_then(|(_, given)| BASE64_STANDARD.decode(given.trim()).ok())
            .is_some_and(|given| verify_slices_are_equal(&given, self.credential.as_bytes()).is_ok())
    }

    /// The service account, if the token is a valid one of its own.
    pub(crate) async fn signer(&self, token: &str, purpose: Purpose, peer: IpAddr, now: SystemTime) -> Result<Account> {
        // A client shows these tokens to every Google host that it calls, and some of those may be real.
        if !peer.is_loopback() {
            return Err(refusal("works only from loopback"));
        }
        let account = self.keys.account().await.map_err(|error| match error.kind() {
            ErrorKind::NotFound => refusal("is not from this server, which has no key until `hearth env --proxy` runs"),
            _ => Error::internal(error),
        })?;
        account.verify(token, purpose, now).map(|()| account)
    }
}

fn fingerprint(bytes: &[u8]) -> String {
    hex::encode(&digest(&SHA256, bytes).as_ref()[..8])
}
