//! An application's `monitoringEndpoint`: its state, and its driver's output so far, as plain text.

use std::future::ready;

use axum::body::Body;
use axum::response::IntoResponse;
use futures::{StreamExt, TryStreamExt, stream};
use hearth_aip::Result;
use hearth_api::gdc::SparkApplication;
use hearth_gateway::{Caller, Mount, Role, error_response};
use hearth_model::gdc::Application;
use hearth_storage::Access;
use http::header::{CONTENT_TYPE, HOST, X_CONTENT_TYPE_OPTIONS};
use http::{Method, Request, Response};

use crate::Control;
use crate::output::{bucket_and_name, chunk_uri};

const PREFIX: &str = "/hearth/monitoring/";

/// The endpoint is not stored, because the server's address can change.
pub(super) fn with_endpoint(control: &Control, application: SparkApplication) -> SparkApplication {
    let server = control.config.advertised.as_ref().map_or(&control.config.endpoint, |advertised| &advertised.url);
    SparkApplication { monitoring_endpoint: format!("{server}{PREFIX}{}", application.name), ..application }
}

pub(super) struct MonitoringMount(pub Control);

#[async_trait::async_trait]
impl Mount for MonitoringMount {
    fn serves(&self, request: &Request<Body>) -> bool {
        let name = request.uri().path().strip_prefix(PREFIX);
        request.method() == Method::GET && name.is_some_and(|name| name.starts_with("projects/"))
    }

    async fn handle(&self, caller: Result<Caller>, request: Request<Body>) -> Response<Body> {
        let name = request.uri().path().trim_start_matches(PREFIX).to_owned();
        page(&self.0, caller, &name).await.unwrap_or_else(|error| error_response(&error))
    }
}

async fn page(control: &Control, caller: Result<Caller>, name: &str) -> Result<Response<Body>> {
    control.require_role(&caller?, Role::Viewer, name).await?;
    let application = control.get::<Application>(name).await?.record.public;
    let state = application.state().as_str_name();
    let head = Body::from(format!("{name}\nState: {state}\n{}\n\nDriver output:\n", application.state_message));
    let control = control.clone();
    let chunks = stream::iter(0..chunk_count(&control, &application.output_uri).await?)
        .then(move |index| chunk(control.clone(), application.output_uri.clone(), index));
    let parts = stream::once(ready(Ok(head))).chain(chunks).map_ok(Body::into_data_stream).try_flatten();
    let headers = [(CONTENT_TYPE, "text/plain; charset=utf-8"), (X_CONTENT_TYPE_OPTIONS, "nosniff")];
    Ok((headers, Body::from_stream(parts)).into_response())
}

/// Counted before any is read, so that all but the last are whole.
async fn chunk_count(control: &Control, output_uri: &str) -> Result<u64> {
    let mut count = 0;
    while control.has_chunk(output_uri, count).await? {
        count += 1;
    }
    Ok(count)
}

async fn chunk(control: Control, output_uri: String, index: u64) -> std::result::Result<Body, axum::Error> {
    let uri = chunk_uri(&output_uri, index);
    let (bucket, name) = bucket_and_name(&uri);
    let request = Request::get(format!("/storage/v1/b/{bucket}/o/{}?alt=media", name.replace('/', "%2F")));
    let request = request.header(HOST, "localhost").body(Body::empty()).map_err(axum::Error::new)?;
    let response = control.config.storage.handle(Access::All, request).await;
    if !response.status().is_success() {
        return Err(axum::Error::new(format!("storage answered {} for {name}", response.status())));
    }
    Ok(response.into_body())
}
