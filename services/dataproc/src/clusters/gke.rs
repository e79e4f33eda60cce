//! The one call to GKE's API that `gcloud dataproc clusters gke create` makes: a look at the target cluster.

use axum::Json;
use axum::body::Body;
use axum::response::IntoResponse;
use hearth_aip::Result;
use hearth_aip::location::Location;
use hearth_execution::Execution;
use hearth_gateway::{Role, unserved};
use hearth_kernel::{Authorizer, Endpoint};
use http::{Method, Response};
use serde_json::json;

const ROOT: &str = "/container/v1/";

pub(super) struct GkeEndpoint;

#[async_trait::async_trait]
impl Endpoint<Execution> for GkeEndpoint {
    fn serves(&self, request: &http::Request<Body>) -> bool {
        request.uri().path().starts_with(ROOT)
    }

    async fn handle(&self, authorizer: Authorizer<Execution>, request: http::Request<Body>) -> Result<Response<Body>> {
        let (ctx, (head, _)) = (authorizer.require_token()?, request.into_parts());
        let name = head.uri.path().strip_prefix(ROOT).filter(|_| head.method == Method::GET).unwrap_or_default();
        let name = name.replace("/zones/", "/locations/");
        let (location, id) =
            Location::parse_member(&name, "clusters").map_err(|_| unserved(head.method.as_str(), head.uri.path()))?;
        ctx.require_role(Role::Viewer, &location.to_string()).await?;
        ctx.state.targets.find(&ctx, &location, id).await?;
        // gcloud insists on a pool, which is how GKE's pods would reach storage. Hearth's have a token for that.
        let pool = format!("{}.svc.id.goog", location.project);
        let cluster =
            json!({"name": id, "location": location.region, "workloadIdentityConfig": {"workloadPool": pool}});
        Ok(Json(cluster).into_response())
    }
}
