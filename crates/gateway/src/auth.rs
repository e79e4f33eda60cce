//! Who is calling.

use std::net::IpAddr;

use hearth_aip::{Code, Error, Result};
use http::HeaderMap;
use http::header::AUTHORIZATION;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Caller {
    /// The server's owner, who may do anything.
    Admin,
    /// A running job or daemon, which may use one project's storage and nothing else.
    Workload { project: String },
}

#[async_trait::async_trait]
pub trait Authenticator: Send + Sync {
    /// The holder of this bearer token, if it is valid from this address.
    async fn identify(&self, token: &str, peer: IpAddr) -> Result<Option<Caller>>;
}

pub(crate) async fn caller(authenticator: &dyn Authenticator, headers: &HeaderMap, peer: IpAddr) -> Result<Caller> {
    let refuse = |why| {
        Error::new(Code::Unauthenticated, format!("{why} Run `eval \"$(hearth env)\"` to get this server's token."))
    };
    let (_, token) = headers
        .get(AUTHORIZATION)
        .and_then(|value| value.to_str().ok()?.split_once(' '))
        .filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"))
        .ok_or_else(|| refuse("Request is missing required authentication credential."))?;
    let caller = authenticator.identify(token.trim(), peer).await?;
    caller.ok_or_else(|| refuse("Request had invalid authentication credentials."))
}
