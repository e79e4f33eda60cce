//! How a browser shows its session: a cookie that scripts cannot read, and a header that other sites cannot send.

use axum::Json;
use axum::body::Body;
use axum::response::IntoResponse;
use cookie::time::Duration;
use cookie::{Cookie, SameSite};
use hearth_aip::{Code, Error, Result};
use hearth_gateway::Tls;
use hearth_kernel::{Session, Sessions};
use http::header::{COOKIE, ORIGIN, SET_COOKIE};
use http::{HeaderMap, HeaderName, Request, Response};
use serde_json::json;

use crate::{ROOT, authority};

/// Holds the link's code in the request that signs in, and the session's key in all others.
const KEY: &str = "x-hearth-key";

/// Another origin can send a header of its own only if the server allows it in advance, which this one never does.
pub(crate) fn refuse_other_sites(headers: &HeaderMap) -> Result<()> {
    if headers.contains_key(KEY) && headers.get("sec-fetch-site").is_none_or(|site| site == "same-origin") {
        return Ok(());
    }
    Err(Error::new(Code::PermissionDenied, "Only the console's own pages may make this request."))
}

pub(crate) async fn open(sessions: &Sessions, request: Request<Body>) -> Result<Response<Body>> {
    let (head, _) = request.into_parts();
    let Session { cookie, key } = sessions.sign_in(&key(&head.headers)).await?;
    let lifetime = Session::LIFETIME.try_into().map_err(Error::internal)?;
    let cookie = set_cookie(&Request::from_parts(head, Body::empty()), cookie, lifetime);
    Ok(([cookie], Json(json!({"key": key}))).into_response())
}

pub(crate) fn closed(request: &Request<Body>) -> Response<Body> {
    ([set_cookie(request, String::new(), Duration::ZERO)], Json(json!({}))).into_response()
}

pub(crate) fn shown_by(request: &Request<Body>) -> Session {
    let (name, lines) = (cookie_name(request), request.headers().get_all(COOKIE));
    // Other programs on the host may have left cookies that are not ASCII.
    let cookies = lines.iter().flat_map(|line| Cookie::split_parse(String::from_utf8_lossy(line.as_bytes())));
    let cookie = cookies.flatten().find(|cookie| cookie.name() == name).map(|cookie| cookie.value().to_owned());
    Session { cookie: cookie.unwrap_or_default(), key: key(request.headers()) }
}

fn key(headers: &HeaderMap) -> String {
    headers.get(KEY).and_then(|value| value.to_str().ok()).unwrap_or_default().to_owned()
}

/// A host's ports share their cookies, and each may be another server.
fn cookie_name(request: &Request<Body>) -> String {
    format!("hearth-console-{}", authority(request).and_then(|authority| authority.port_u16()).unwrap_or_default())
}

fn set_cookie(request: &Request<Body>, value: String, lifetime: Duration) -> (HeaderName, String) {
    // A reverse proxy may have ended the TLS.
    let is_secure = request.extensions().get::<Tls>().is_some()
        || request.headers().get(ORIGIN).is_some_and(|origin| origin.as_bytes().starts_with(b"https:"));
    let cookie = Cookie::build((cookie_name(request), value)).path(ROOT).max_age(lifetime);
    (SET_COOKIE, cookie.http_only(true).same_site(SameSite::Strict).secure(is_secure).to_string())
}
