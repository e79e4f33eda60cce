//! Who may use a cluster: access tokens, their review for the API server, and the documents that let others check the
//! cluster's own service-account tokens.

use std::collections::BTreeSet;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use aws_lc_rs::hmac;
use axum::Json;
use axum::body::Body;
use axum::response::IntoResponse;
use hearth_aip::{Code, Error, Result};
use hearth_api::multicloud::{
    AzureJsonWebKeys, AzureOpenIdConfig, GenerateAzureAccessTokenRequest, GenerateAzureAccessTokenResponse,
    GetAzureJsonWebKeysRequest, GetAzureOpenIdConfigRequest,
};
use hearth_execution::{Execution, Request};
use hearth_kernel::{Authorizer, Context, Endpoint, OWNER, named_user};
use hearth_record::{Record, digest, tag};

use hearth_model::azure::ControlPlane;
use hearth_model::time;
use hearth_store::Query;
use http::Response;
use serde_json::{Value, json};

use super::{folder, named};
use crate::pki;

const LIFETIME: Duration = Duration::from_secs(3600);
const REVIEWS: &str = "/hearth/token-reviews/";
const MAX_REVIEW_BYTES: usize = 64 << 10;

/// `EXPIRY.SIGNATURE.USER`. It says who the holder is; the cluster's role bindings say what they may do.
fn token(cluster: &ControlPlane, user: &str, expiry: u64) -> String {
    let key = hmac::Key::new(hmac::HMAC_SHA256, cluster.private.signing_key.as_bytes());
    format!("{expiry}.{}.{user}", hex::encode(hmac::sign(&key, format!("{expiry} {user}").as_bytes())))
}

fn holder<'a>(cluster: &ControlPlane, given: &'a str, now: SystemTime) -> Option<&'a str> {
    let [expiry, _, user] = given.splitn(3, '.').collect::<Vec<_>>()[..] else { return None };
    let expiry = expiry.parse().ok().filter(|expiry| seconds(now) < *expiry)?;
    (digest(given) == digest(&token(cluster, user, expiry))).then_some(user)
}

fn seconds(time: SystemTime) -> u64 {
    time.duration_since(UNIX_EPOCH).unwrap_or_default().as_secs()
}

pub(super) async fn generate_token(
    ctx: Request,
    request: GenerateAzureAccessTokenRequest,
) -> Result<GenerateAzureAccessTokenResponse> {
    let cluster = named(&ctx, &request.azure_cluster).await?;
    let expiry = seconds(ctx.now() + LIFETIME);
    let expiration_time = time::stamp(UNIX_EPOCH + Duration::from_secs(expiry));
    Ok(GenerateAzureAccessTokenResponse { access_token: token(&cluster, ctx.caller_name(), expiry), expiration_time })
}

pub(super) async fn openid_config(ctx: Request, request: GetAzureOpenIdConfigRequest) -> Result<AzureOpenIdConfig> {
    let issuer = named(&ctx, &request.azure_cluster)
        .await?
        .record
        .public
        .workload_identity_config
        .unwrap_or_default()
        .issuer_uri;
    let list = |words: &str| words.split(' ').map(str::to_owned).collect();
    Ok(AzureOpenIdConfig {
        jwks_uri: format!("{issuer}/jwks"),
        issuer,
        response_types_supported: list("id_token"),
        subject_types_supported: list("public"),
        id_token_signing_alg_values_supported: list("RS256"),
        claims_supported: list("iss sub kubernetes.io"),
        grant_types: list("urn:kubernetes:grant_type:programmatic_authorization"),
    })
}

pub(super) async fn keys(ctx: Request, request: GetAzureJsonWebKeysRequest) -> Result<AzureJsonWebKeys> {
    let cluster = named(&ctx, &request.azure_cluster).await?;
    ctx.require_here(&cluster).await?;
    let key = cluster.private.ports.map(|_| pki::signing_key(&folder(&ctx.state, &cluster))).transpose();
    Ok(AzureJsonWebKeys { keys: key.map_err(Error::internal)?.into_iter().collect() })
}

/// The URL is the credential, because an API server sends no token over plain HTTP.
pub(super) fn review_url(execution: &Execution, cluster: &ControlPlane) -> String {
    format!("{}{REVIEWS}{}/{}", execution.settings.endpoint, cluster.public.uid, cluster.private.review_secret)
}

async fn review(ctx: &Context, request: http::Request<Body>) -> Result<Value> {
    let (head, body) = request.into_parts();
    let (uid, secret) = head.uri.path().trim_start_matches(REVIEWS).split_once('/').unwrap_or_default();
    let clusters = ctx.all::<ControlPlane>(Query::of(ControlPlane::KIND).tagged(tag::UUID, uid)).await?;
    let cluster = clusters.iter().find(|cluster| digest(&cluster.private.review_secret) == digest(secret));
    let cluster = cluster
        .ok_or_else(|| Error::new(Code::Unauthenticated, "Only a cluster's API server can have tokens reviewed"))?;
    let body = axum::body::to_bytes(body, MAX_REVIEW_BYTES).await.map_err(|error| Error::invalid(error.to_string()))?;
    let review: Value = serde_json::from_slice(&body).map_err(|error| Error::invalid(error.to_string()))?;
    let user = review["spec"]["token"].as_str().and_then(|token| holder(cluster, token, ctx.now()));
    // A named token that is revoked takes these with it.
    let groups = match user {
        Some(OWNER) => Some(BTreeSet::new()),
        Some(name) => named_user(ctx, name).await?.map(|user| user.groups),
        None => None,
    };
    let status = json!({"authenticated": groups.is_some(), "user": {"username": user, "groups": groups}});
    Ok(json!({"apiVersion": "authentication.k8s.io/v1", "kind": "TokenReview", "status": status}))
}

/// Answers an API server's `TokenReview`.
pub(super) struct TokenReviews;

#[async_trait::async_trait]
impl Endpoint<Execution> for TokenReviews {
    fn serves(&self, request: &http::Request<Body>) -> bool {
        request.uri().path().starts_with(REVIEWS)
    }

    fn path_for_log<'a>(&self, _: &'a str) -> &'a str {
        REVIEWS
    }

    async fn handle(&self, authorizer: Authorizer<Execution>, request: http::Request<Body>) -> Result<Response<Body>> {
        Ok(Json(review(&authorizer.anonymous(), request).await?).into_response())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_token_is_for_one_user_one_cluster_and_one_hour() {
        let (mut cluster, at) = (ControlPlane::default(), |seconds| UNIX_EPOCH + Duration::from_secs(seconds));
        let given = token(&cluster, "a@b.c", 100);
        assert_eq!((holder(&cluster, &given, at(99)), holder(&cluster, &given, at(100))), (Some("a@b.c"), None));
        assert_eq!(holder(&cluster, &given.replace("a@b.c", "x@b.c"), at(0)), None);
        assert_eq!(holder(&cluster, &given.replacen("100", "900", 1), at(0)), None);
        cluster.private.signing_key.push('x');
        assert_eq!(holder(&cluster, &given, at(0)), None);
    }
}
