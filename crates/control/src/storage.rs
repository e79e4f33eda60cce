//! Cloud Storage on the server's port: which requests are its, and what each caller may do with it.

use axum::body::Body;
use hearth_aip::{Code, Error, Result};
use hearth_gateway::{Caller, Mount, Role, Service, error_response, is_grpc, unserved};
use hearth_storage::{Access, Storage};
use http::header::{AUTHORIZATION, HOST};
use http::{Request, Response, StatusCode};

use crate::Control;
use crate::audit::Deed;

/// The XML API's paths have no root of their own, so this mount comes last.
pub(crate) struct StorageMount(pub Control);

#[async_trait::async_trait]
impl Mount for StorageMount {
    fn serves(&self, request: &Request<Body>) -> bool {
        let path = request.uri().path();
        let may_be_xml = match request.extensions().get::<Service>() {
            Some(service) => *service == Service::Storage,
            None => !path.starts_with("/v1/") && path.strip_prefix("/v1alpha1/").is_none_or(|it| !it.contains('/')),
        };
        Storage::serves(path) || (may_be_xml && !is_grpc(request))
    }

    fn area<'a>(&self, path: &'a str) -> &'a str {
        if Storage::serves(path) { path.split('/').nth(1).unwrap_or_default() } else { "xml" }
    }

    fn service(&self) -> Option<Service> {
        Some(Service::Storage)
    }

    async fn handle(&self, caller: Result<Caller>, mut request: Request<Body>) -> Response<Body> {
        if request.extensions().get::<hearth_gateway::Tls>().is_some() {
            request.extensions_mut().insert(hearth_storage::Tls);
        }
        let access = match &caller {
            Ok(caller) => access(caller),
            Err(error) if error.code != Code::Unauthenticated => return error_response(error),
            Err(_) if Storage::is_upload_session(request.uri()) => Access::UploadSession,
            Err(_) if is_signed(&request) => {
                let why = "Hearth does not support signed URLs or HMAC keys. Send a bearer token.";
                return error_response(&Error::new(Code::Unauthenticated, why));
            }
            Err(error) => return error_response(error),
        };
        let (control, storage) = (&self.0, &self.0.config.storage);
        let otherwise = may_be_another_api(&request).then(|| unserved(request.method().as_str(), request.uri().path()));
        let response = if request.method().is_safe() {
            storage.handle(access, request).await
        } else {
            let deed = Deed::new(caller.as_ref().ok(), "storage", request.uri().path());
            let response = storage.on(control.audited(deed.clone())).handle(access, request).await;
            if response.status() == StatusCode::FORBIDDEN && caller.is_ok() {
                control.note_refusal(&deed).await;
            }
            response
        };
        match (otherwise, response.status()) {
            (Some(unserved), StatusCode::BAD_REQUEST | StatusCode::NOT_FOUND) => error_response(&unserved),
            _ => response,
        }
    }
}

fn access(caller: &Caller) -> Access {
    match caller {
        Caller::Workload { project, .. } => Access::Project(project.clone()),
        Caller::User(user) if !user.server_admin => {
            let having =
                |least| user.roles.iter().filter(|(_, role)| **role >= least).map(|(it, _)| it.clone()).collect();
            Access::Projects { read: having(Role::Viewer), write: having(Role::Editor) }
        }
        _ => Access::All,
    }
}

fn is_signed(request: &Request<Body>) -> bool {
    let scheme = request.headers().get(AUTHORIZATION).map(|value| value.as_bytes()).unwrap_or_default();
    let query = request.uri().query().unwrap_or_default().to_ascii_lowercase();
    scheme.starts_with(b"GOOG") || scheme.starts_with(b"AWS") || query.contains("signature=")
}

/// Whether a path such as `/compute/v1/projects/p` may be meant for an API that is not served. Unless it does name an
/// object, it is then refused as such, and not called absent. Google's libraries escape the slashes in an object's name,
/// so their paths have two segments and are never in doubt.
fn may_be_another_api(request: &Request<Body>) -> bool {
    let host = request.uri().host().or_else(|| request.headers().get(HOST)?.to_str().ok()).unwrap_or_default();
    let path = request.uri().path();
    if Storage::serves(path) || host.starts_with("storage.googleapis.com") {
        return false;
    }
    let is_version = |segment: &str| {
        matches!(segment.as_bytes(), [b'v', b'0'..=b'9', ..]) || matches!(segment, "alpha" | "beta" | "projects")
    };
    match path.splitn(4, '/').collect::<Vec<_>>()[..] {
        [_, first, second, _] => matches!(first, "hearth" | "gateway") || is_version(first) || is_version(second),
        _ => false,
    }
}
