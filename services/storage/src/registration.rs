//! Cloud Storage on the server's port: which requests are its, and what each caller may do with it.

use axum::body::Body;
use hearth_aip::{Code, Error, Result};
use hearth_gateway::{Caller, HostNames, Role, is_grpc, unserved};
use hearth_kernel::{Authorizer, BackupWriter, Endpoint, Registry, Service, StagingFolder};
use http::header::{AUTHORIZATION, HOST};
use http::{Request, Response, StatusCode};

use crate::{Access, Storage};

const HOSTS: HostNames = HostNames { service: "storage", labels: &["storage", "www"], is_exclusive: true };

pub struct CloudStorage;

impl<S: AsRef<Storage> + Clone + Send + Sync + 'static> Service<S> for CloudStorage {
    fn hosts(&self) -> HostNames {
        HOSTS
    }

    fn workload_role(&self) -> Option<Role> {
        Some(Role::Editor)
    }

    fn register(&self, registry: &mut Registry<S>) {
        let storage = registry.state().as_ref().clone();
        register(&mut registry.with_state(()), storage);
    }
}

/// Not generic, so that it is compiled here and not in the binary's crate, which is not optimised.
fn register(registry: &mut Registry, storage: Storage) {
    registry.endpoint(Routes(storage.clone()));
    registry.backup_writer(Routes(storage));
}

struct Routes(Storage);

impl BackupWriter for Routes {
    fn write(&self, files: Vec<(String, Vec<u8>)>, stage: StagingFolder) -> Body {
        Body::from_stream(self.0.back_up(files, stage))
    }
}

#[async_trait::async_trait]
impl Endpoint for Routes {
    /// The XML API's paths have no root of their own.
    const IS_FALLBACK: bool = true;

    fn serves(&self, request: &Request<Body>) -> bool {
        let path = request.uri().path();
        let may_be_xml = match request.extensions().get::<HostNames>() {
            Some(names) => *names == HOSTS,
            None => !path.starts_with("/v1/") && path.strip_prefix("/v1alpha1/").is_none_or(|it| !it.contains('/')),
        };
        Storage::serves(path) || (may_be_xml && !is_grpc(request))
    }

    fn area<'a>(&self, path: &'a str) -> &'a str {
        if Storage::serves(path) { path.split('/').nth(1).unwrap_or_default() } else { "xml" }
    }

    async fn handle(&self, authorizer: Authorizer, mut request: Request<Body>) -> Result<Response<Body>> {
        if request.extensions().get::<hearth_gateway::Tls>().is_some() {
            request.extensions_mut().insert(crate::Tls);
        }
        let ctx = match authorizer.require_token() {
            Err(error) if error.code != Code::Unauthenticated => return Err(error),
            Err(_) if Storage::is_upload_session(request.uri()) => authorizer.anonymous(),
            Err(_) if is_signed(&request) => {
                let why = "Hearth does not support signed URLs or HMAC keys. Send a bearer token.";
                return Err(Error::new(Code::Unauthenticated, why));
            }
            ctx => ctx?,
        };
        let access = access(ctx.caller(), ctx.workload_role());
        let otherwise = may_be_another_api(&request).then(|| unserved(request.method().as_str(), request.uri().path()));
        let response = if request.method().is_safe() {
            self.0.handle(access, request).await
        } else {
            let response = self.0.on(ctx.store().clone()).handle(access, request).await;
            if response.status() == StatusCode::FORBIDDEN && *ctx.caller() != Caller::Anonymous {
                ctx.note_refusal().await;
            }
            response
        };
        match (otherwise, response.status()) {
            (Some(unserved), StatusCode::BAD_REQUEST | StatusCode::NOT_FOUND) => Err(unserved),
            _ => Ok(response),
        }
    }
}

fn access(caller: &Caller, workload_role: Option<Role>) -> Access {
    match caller {
        Caller::Workload { project, .. } if workload_role >= Some(Role::Editor) => Access::Project(project.clone()),
        Caller::Workload { project, .. } => Access::Projects {
            read: workload_role.iter().map(|_| project.clone()).collect(),
            write: Default::default(),
        },
        Caller::User(user) if !user.server_admin => {
            let having =
                |least| user.roles.iter().filter(|(_, role)| **role >= least).map(|(it, _)| it.clone()).collect();
            Access::Projects { read: having(Role::Viewer), write: having(Role::Editor) }
        }
        Caller::Admin | Caller::User(_) => Access::All,
        Caller::Anonymous => Access::UploadSession,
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
