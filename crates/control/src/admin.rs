//! The routes for server admins: tokens, the audit log, servers, backups and stopping.

use std::collections::HashMap;

use axum::Json;
use axum::body::Body;
use axum::response::IntoResponse;
use hearth_aip::{Error, Result};
use hearth_gateway::{Caller, Mount, error_response, unserved};
use http::header::CACHE_CONTROL;
use http::{Request, Response};
use percent_encoding::percent_decode_str;
use serde_json::json;

use crate::audit::Deed;
use crate::{Control, backup, rights, team, tokens, wind_down};

const ROOT: &str = "/hearth/admin/";
const MAX_BODY_BYTES: usize = 256 << 10;

pub(crate) struct AdminMount(pub Control);

#[async_trait::async_trait]
impl Mount for AdminMount {
    fn serves(&self, request: &Request<Body>) -> bool {
        request.uri().path().starts_with(ROOT)
    }

    async fn handle(&self, caller: Result<Caller>, request: Request<Body>) -> Response<Body> {
        let answer = async { answer(&self.0, caller?, request).await };
        ([(CACHE_CONTROL, "no-store")], answer.await.unwrap_or_else(|error| error_response(&error))).into_response()
    }
}

async fn answer(control: &Control, caller: Caller, request: Request<Body>) -> Result<Response<Body>> {
    let (head, body) = request.into_parts();
    let path = percent_decode_str(head.uri.path().trim_start_matches(ROOT)).decode_utf8_lossy();
    let (verb, (collection, id)) = (head.method.as_str(), path.split_once('/').unwrap_or((&path, "")));
    let method = match (verb, collection, id.is_empty()) {
        ("POST", "tokens", true) => "CreateToken",
        ("GET", "tokens", true) => "ListTokens",
        ("DELETE", "tokens", false) => "RevokeToken",
        ("GET", "audit", true) => "ListAuditEntries",
        ("GET", "servers", true) => "ListServers",
        ("DELETE", "servers", false) => "ForgetServer",
        ("GET", "backup", true) => "BackUp",
        ("POST", "wind-down", true) => "WindDown",
        ("POST", "exit", true) => "Exit",
        _ => return Err(unserved(verb, head.uri.path())),
    };
    let deed = Deed::new(Some(&caller), method, &path);
    if let Err(refusal) = rights::require_admin(&caller, &format!("call {method}")) {
        control.note_refusal(&deed).await;
        return Err(refusal);
    }
    let control = &control.for_caller(caller, Some(deed.clone()));
    let answer = match method {
        "CreateToken" => {
            let body = axum::body::to_bytes(body, MAX_BODY_BYTES).await.map_err(|error| {
                Error::invalid(format!("Could not read the request, whose limit is {MAX_BODY_BYTES} bytes: {error}"))
            })?;
            tokens::create(control, serde_json::from_slice(&body).map_err(|it| Error::invalid(it.to_string()))?).await
        }
        "ListTokens" => tokens::list(control).await,
        "RevokeToken" => tokens::revoke(control, id).await,
        "ListAuditEntries" => {
            let query: HashMap<_, _> =
                form_urlencoded::parse(head.uri.query().unwrap_or_default().as_bytes()).collect();
            let given = |name: &str| query.get(name).map_or("", |value| value.as_ref());
            let size = query.get("pageSize").map_or(Ok(0), |size| size.parse());
            let size = size.map_err(|_| Error::invalid("pageSize must be a whole number"))?;
            control.audit_page(given("caller"), given("since"), (size, given("pageToken"))).await
        }
        "ListServers" => team::list(control).await,
        "ForgetServer" => team::forget(control, id).await,
        "WindDown" => wind_down::pass(control).await,
        "Exit" => {
            // A server whose store is out of reach must still stop.
            let _ = control.note(&deed, "OK").await;
            control.close();
            Ok(json!({}))
        }
        _ => return backup::answer(control, &deed).await,
    };
    Ok(Json(answer?).into_response())
}
