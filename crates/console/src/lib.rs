//! The web console: scripts that call the server's own APIs with the rights of whoever signed in.
//!
//! The component gateway serves users' jobs' pages at the server's usual names, and browsers keep scripts apart only by
//! origin. So the console has host names of its own, and nothing else is served at them.

mod assets;
mod search;
mod session;

use axum::Json;
use axum::body::Body;
use axum::response::{IntoResponse, Redirect};
use hearth_aip::{Error, Result};
use hearth_gateway::{Caller, Gateway, WebApp, bearer_token, error_response};
use hearth_kernel::Sessions;
use http::header::HOST;
use http::uri::Authority;
use http::{HeaderValue, Request, Response, StatusCode};
use serde_json::json;

/// Browsers take every name under `localhost` for loopback.
pub const LOOPBACK_HOST: &str = "hearth-console.localhost";
pub const ROOT: &str = "/console/";
/// Where a token buys a one-time link. It is at the server's usual names.
const LINKS: &str = "/hearth/console/links";
/// A session can make no token and no backup, which would outlast it, and cannot reach jobs' pages.
const RELAYED: [&str; 3] = ["/v1/", "/storage/v1/", "/hearth/overview/"];

const HEADERS: [(&str, &str); 6] = [
    (
        "content-security-policy",
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
         base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'",
    ),
    ("cross-origin-opener-policy", "same-origin"),
    ("cross-origin-resource-policy", "same-origin"),
    ("x-content-type-options", "nosniff"),
    ("referrer-policy", "no-referrer"),
    ("cache-control", "no-store"),
];

pub struct Console {
    sessions: Sessions,
    /// In lower case, a name for browsers on other hosts.
    host: Option<String>,
}

impl Console {
    pub fn new(sessions: Sessions, host: Option<String>) -> Self {
        Self { sessions, host }
    }

    fn is_at_own_host(&self, request: &Request<Body>) -> bool {
        let mut own = self.host.as_deref().into_iter().chain([LOOPBACK_HOST]);
        authority(request).is_some_and(|asked| own.any(|host| asked.host().eq_ignore_ascii_case(host)))
    }

    async fn at_usual_host(&self, caller: Result<Caller>, request: Request<Body>) -> Result<Response<Body>> {
        if (request.method().as_str(), request.uri().path()) != ("POST", LINKS) {
            let advice = "This is a Hearth server. Run `hearth console` to open its console.\n";
            return Ok((StatusCode::NOT_IMPLEMENTED, advice).into_response());
        }
        caller?;
        let token = bearer_token(request.headers()).unwrap_or_default().to_owned();
        let code = self.sessions.new_sign_in_code(&token).await?;
        Ok(Json(json!({"code": code, "host": self.host})).into_response())
    }

    async fn at_own_host(&self, gateway: &Gateway, mut request: Request<Body>) -> Result<Response<Body>> {
        let (verb, uri) = (request.method().clone(), request.uri().clone());
        let unserved = || Error::unimplemented(format!("The console has no route for {verb} {}", uri.path()));
        let path = match uri.path().strip_prefix(ROOT) {
            Some(path) => path,
            None if is_front_door(uri.path()) => return Ok(Redirect::temporary(ROOT).into_response()),
            None => return Err(unserved()),
        };
        if let Some(asset) = assets::named(path).filter(|_| verb.is_safe()) {
            return Ok(asset);
        }
        session::refuse_other_sites(request.headers())?;
        if (verb.as_str(), path) == ("POST", "session") {
            return session::open(&self.sessions, request).await;
        }
        let shown = session::shown_by(&request);
        if (verb.as_str(), path) == ("DELETE", "session") {
            return self.sessions.sign_out(&shown).await.map(|()| session::closed(&request));
        }
        let caller = self.sessions.session_holder(&shown).await?;
        if (verb.as_str(), path) == ("GET", "search") {
            return search::answer(gateway, &caller, &uri).await;
        }
        let target = uri.path_and_query().and_then(|whole| whole.as_str().strip_prefix("/console/api"));
        let target = target.filter(|target| RELAYED.iter().any(|start| target.starts_with(start)));
        *request.uri_mut() = target.and_then(|target| target.parse().ok()).ok_or_else(unserved)?;
        Ok(gateway.answer_for(caller, request).await)
    }
}

#[async_trait::async_trait]
impl WebApp for Console {
    fn name(&self) -> &'static str {
        "console"
    }

    fn serves(&self, request: &Request<Body>) -> bool {
        let path = request.uri().path();
        path == LINKS || is_front_door(path) || self.is_at_own_host(request)
    }

    async fn handle(&self, gateway: &Gateway, caller: Result<Caller>, request: Request<Body>) -> Response<Body> {
        let answer = match self.is_at_own_host(&request) {
            true => self.at_own_host(gateway, request).await,
            false => self.at_usual_host(caller, request).await,
        };
        let mut response = answer.unwrap_or_else(|error| error_response(&error));
        for (name, value) in HEADERS {
            response.headers_mut().insert(name, HeaderValue::from_static(value));
        }
        response
    }
}

/// Where someone would look for the console.
fn is_front_door(path: &str) -> bool {
    matches!(path, "/" | "/console" | ROOT)
}

fn authority(request: &Request<Body>) -> Option<Authority> {
    request.uri().authority().cloned().or_else(|| request.headers().get(HOST)?.as_bytes().try_into().ok())
}
