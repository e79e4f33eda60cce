//! The routes for server admins: tokens, the audit log, servers, backups and stopping.

use std::collections::HashMap;

use axum::Json;
use axum::body::Body;
use axum::response::IntoResponse;
use hearth_aip::{Error, Result};
use hearth_gateway::{error_response, unserved};
use http::header::CACHE_CONTROL;
use http::{Request, Response};
use percent_encoding::percent_decode_str;
use serde_json::json;

use crate::identity::tokens;
use crate::upkeep::{backup, wind_down};
use crate::{Authorizer, Endpoint, RequestContext, audit, servers};

const ROOT: &str = "/hearth/admin/";
const MAX_BODY_BYTES: usize = 256 << 10;

pub(crate) struct AdminEndpoint;

#[async_trait::async_trait]
impl Endpoint for AdminEndpoint {
    fn serves(&self, request: &Request<Body>) -> bool {
        request.uri().path().starts_with(ROOT)
    }

    async fn handle(&self, authorizer: Authorizer, request: Request<Body>) -> Result<Response<Body>> {
        let answer = async { answer(authorizer.require_token()?, request).await };
        Ok(([(CACHE_CONTROL, "no-store")], answer.await.unwrap_or_else(|error| error_response(&error))).into_response())
    }
}

async fn answer(ctx: RequestContext, request: Request<Body>) -> Result<Response<Body>> {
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
    let ctx = &ctx.audited(method, &path);
    if let Err(refusal) = ctx.require_admin(&format!("call {method}")) {
        ctx.note_refusal().await;
        return Err(refusal);
    }
    let answer = match method {
        "CreateToken" => {
            let body = axum::body::to_bytes(body, MAX_BODY_BYTES).await.map_err(|error| {
                Error::invalid(format!("Could not read the request, whose limit is {MAX_BODY_BYTES} bytes: {error}"))
            })?;
            tokens::create(ctx, serde_json::from_slice(&body).map_err(|it| Error::invalid(it.to_string()))?).await
        }
        "ListTokens" => tokens::list(ctx).await,
        "RevokeToken" => tokens::revoke(ctx, id).await,
        "ListAuditEntries" => {
            let query: HashMap<_, _> =
                form_urlencoded::parse(head.uri.query().unwrap_or_default().as_bytes()).collect();
            let given = |name: &str| query.get(name).map_or("", |value| value.as_ref());
            let size = query.get("pageSize").map_or(Ok(0), |size| size.parse());
            let size = size.map_err(|_| Error::invalid("pageSize must be a whole number"))?;
            audit::page(ctx, given("caller"), given("since"), (size, given("pageToken"))).await
        }
        "ListServers" => servers::list(ctx).await,
        "ForgetServer" => servers::forget(ctx, id).await,
        "WindDown" => wind_down::step(ctx).await,
        "Exit" => {
            // A server whose store is out of reach must still stop.
            let _ = ctx.note("OK").await;
            ctx.kernel.closing.cancel();
            Ok(json!({}))
        }
        _ => return backup::answer(ctx).await,
    };
    Ok(Json(answer?).into_response())
}
