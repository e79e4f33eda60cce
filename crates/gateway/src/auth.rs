//! From a request's token to its caller.

use std::net::IpAddr;
use std::time::SystemTime;

use hearth_aip::{Code, Error, Result};
use http::HeaderMap;
use http::header::AUTHORIZATION;

use crate::proxy::account::Purpose;
use crate::{Caller, Gateway};

pub const NAMED_TOKEN_PREFIX: &str = "hearth-token-";
pub const BOUND_TOKEN_PREFIX: &str = "hearth-bound-";

#[async_trait::async_trait]
pub trait Authenticator: Send + Sync {
    /// The holder of this bearer token, if it is valid from this address.
    async fn identify(&self, token: &str, peer: IpAddr) -> Result<Option<Caller>>;

    /// A token with the same rights that works from this address alone, if this is a named token or a job's.
    async fn exchange(&self, token: &str, peer: IpAddr) -> Result<Option<String>>;
}

pub fn bearer_token(headers: &HeaderMap) -> Option<&str> {
    let (scheme, token) = headers.get(AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then(|| token.trim())
}

pub(crate) async fn identify(gateway: &Gateway, headers: &HeaderMap, peer: IpAddr) -> Result<Caller> {
    let refuse = |why| {
        Error::new(Code::Unauthenticated, format!("{why} Run `eval \"$(hearth env)\"` to get this server's token."))
    };
    let token =
        bearer_token(headers).ok_or_else(|| refuse("Request is missing required authentication credential."))?;
    match gateway.authenticator.identify(token, peer).await? {
        Some(caller) => Ok(caller),
        None if token.split('.').count() == 3 => gateway
            .proxy
            .signer(token, Purpose::Call(&gateway.hosts), peer, SystemTime::now())
            .await
            .map(|_| Caller::Admin),
        None if token.starts_with(NAMED_TOKEN_PREFIX) => Err(Error::new(
            Code::Unauthenticated,
            "The token is unknown, expired or revoked. Ask a server admin for a new one.",
        )),
        None if token.starts_with(BOUND_TOKEN_PREFIX) => Err(Error::new(
            Code::Unauthenticated,
            "The token has ended, or was made for another address. Run `hearth env` again on this host. A server \
             behind a load balancer needs --trusted-proxy.",
        )),
        None => Err(refuse("Request had invalid authentication credentials.")),
    }
}
