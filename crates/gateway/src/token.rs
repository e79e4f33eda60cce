//! OAuth's token endpoint, for the service account's key, named tokens and the credentials of jobs.

use std::collections::HashMap;
use std::net::IpAddr;
use std::time::SystemTime;

use axum::body::Body;
use hearth_aip::Error;
use http::header::CACHE_CONTROL;
use http::{HeaderValue, Method, Request, Response, StatusCode};
use serde_json::json;

use crate::proxy::account::{LIFETIME, Purpose};
use crate::rest::json_response;
use crate::{Gateway, log};

pub(crate) const PATH: &str = "/token";
const JWT_BEARER: &str = "urn:ietf:params:oauth:grant-type:jwt-bearer";
const MAX_FORM_BYTES: usize = 16 << 10;

/// An error code of RFC 6749, and the reason.
struct Refusal(&'static str, String);

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        let code = if error.code == hearth_aip::Code::Unauthenticated { "invalid_grant" } else { "server_error" };
        Self(code, error.message)
    }
}

pub(crate) async fn exchange(gateway: &Gateway, peer: IpAddr, request: Request<Body>) -> Response<Body> {
    let (status, answer) = match grant(gateway, peer, request).await {
        Ok(token) => (StatusCode::OK, json!({"access_token": token, "token_type": "Bearer", "expires_in": LIFETIME})),
        Err(Refusal(code, why)) => {
            let ours = code == "server_error";
            if ours {
                log::failure(PATH, &Error::internal(&why));
            }
            let status = if ours { StatusCode::INTERNAL_SERVER_ERROR } else { StatusCode::BAD_REQUEST };
            (status, json!({"error": code, "error_description": why}))
        }
    };
    let mut response = json_response(status, answer.to_string().into_bytes());
    response.headers_mut().insert(CACHE_CONTROL, HeaderValue::from_static("no-store"));
    response
}

async fn grant(gateway: &Gateway, peer: IpAddr, request: Request<Body>) -> Result<String, Refusal> {
    let malformed = |why| Refusal("invalid_request", why);
    if request.method() != Method::POST {
        return Err(malformed("The token endpoint takes POST only.".into()));
    }
    let form = axum::body::to_bytes(request.into_body(), MAX_FORM_BYTES).await;
    let form =
        form.map_err(|_| malformed(format!("Could not read the form, whose limit is {MAX_FORM_BYTES} bytes.")))?;
    let form: HashMap<_, _> = form_urlencoded::parse(&form).collect();
    let field = |name: &str| form.get(name).ok_or_else(|| malformed(format!("The form has no '{name}'.")));

    match field("grant_type")?.as_ref() {
        JWT_BEARER => {
            let now = SystemTime::now();
            let account = gateway.proxy.signer(field("assertion")?, Purpose::Exchange, peer, now).await?;
            Ok(account.access_token(now)?)
        }
        "refresh_token" => gateway.authenticator.exchange(field("refresh_token")?, peer).await?.ok_or_else(|| {
            let why = "The token is neither a named one that is still good, nor a running job's or cluster's.";
            Refusal("invalid_grant", why.into())
        }),
        _ => Err(Refusal("unsupported_grant_type", format!("'grant_type' must be refresh_token or {JWT_BEARER}."))),
    }
}
