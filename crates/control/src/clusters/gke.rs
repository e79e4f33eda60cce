//! The one call to GKE's API that `gcloud dataproc clusters gke create` makes: a look at the target cluster.

use axum::Json;
use axum::body::Body;
use axum::response::IntoResponse;
use hearth_aip::Result;
use hearth_gateway::{Caller, Mount, Role, error_response, unserved};
use hearth_model::location::Location;
use http::{Method, Request, Response};
use serde_json::{Value, json};

use crate::Control;

const ROOT: &str = "/container/v1/";

pub(crate) struct GkeMount(pub Control);

impl GkeMount {
    async fn describe(&self, caller: Caller, method: &Method, path: &str) -> Result<Value> {
        let name = path.strip_prefix(ROOT).filter(|_| method == Method::GET).unwrap_or_default();
        let (location, id) = Location::parse_member(&name.replace("/zones/", "/locations/"), "clusters")
            .map(|(location, id)| (location, id.to_owned()))
            .map_err(|_| unserved(method.as_str(), path))?;
        self.0.require_role(&caller, Role::Viewer, &location.to_string()).await?;
        self.0.find_target(&location, &id).await?;
        // gcloud insists on a pool, which is how GKE's pods would reach storage. Hearth's have a token for that.
        let pool = format!("{}.svc.id.goog", location.project);
        Ok(json!({"name": id, "location": location.region, "workloadIdentityConfig": {"workloadPool": pool}}))
    }
}

#[async_trait::async_trait]
impl Mount for GkeMount {
    fn serves(&self, request: &Request<Body>) -> bool {
        request.uri().path().starts_with(ROOT)
    }

    async fn handle(&self, caller: Result<Caller>, request: Request<Body>) -> Response<Body> {
        let (parts, _) = request.into_parts();
        match async { self.describe(caller?, &parts.method, parts.uri.path()).await }.await {
            Ok(cluster) => Json(cluster).into_response(),
            Err(error) => error_response(&error),
        }
    }
}
