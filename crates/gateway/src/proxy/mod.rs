//! For clients that have Google's host names built in: a proxy that answers for those hosts, and a service account.

pub(crate) mod account;
mod authority;
pub(crate) mod connect;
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
    pub(crate) async fn signer(
        &self,
        token: &str,
        purpose: Purpose<'_>,
        peer: IpAddr,
        now: SystemTime,
    ) -> Result<Account> {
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
