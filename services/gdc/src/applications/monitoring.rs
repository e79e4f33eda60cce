//! An application's `monitoringEndpoint`: its state, and its driver's output so far, as plain text.

use std::future::ready;

use axum::body::Body;
use axum::response::IntoResponse;
use futures::{StreamExt, stream};
use hearth_aip::Result;
use hearth_api::gdc::SparkApplication;
use hearth_execution::drivers::output;
use hearth_execution::{Execution, Request};
use hearth_gateway::Role;
use hearth_kernel::{Authorizer, Endpoint};
use hearth_model::gdc::Application;

use http::header::{CONTENT_TYPE, X_CONTENT_TYPE_OPTIONS};
use http::{Method, Response};

const PREFIX: &str = "/hearth/monitoring/";

/// The endpoint is not stored, because the server's address can change.
pub(super) fn with_endpoint(ctx: &Request, application: SparkApplication) -> SparkApplication {
    let server = ctx.state.settings.public_url();
    SparkApplication { monitoring_endpoint: format!("{server}{PREFIX}{}", application.name), ..application }
}

pub(super) struct MonitoringEndpoint;

#[async_trait::async_trait]
impl Endpoint<Execution> for MonitoringEndpoint {
    fn serves(&self, request: &http::Request<Body>) -> bool {
        let name = request.uri().path().strip_prefix(PREFIX);
        request.method() == Method::GET && name.is_some_and(|name| name.starts_with("projects/"))
    }

    async fn handle(&self, authorizer: Authorizer<Execution>, request: http::Request<Body>) -> Result<Response<Body>> {
        let name = request.uri().path().trim_start_matches(PREFIX).to_owned();
        let ctx = authorizer.require_role(Role::Viewer, &name).await?;
        let application = ctx.get::<Application>(&name).await?.record.public;
        let state = application.state().as_str_name();
        let head = format!("{name}\nState: {state}\n{}\n\nDriver output:\n", application.state_message);
        let parts = stream::once(ready(Ok(head.into_bytes())))
            .chain(output::read(&ctx.state.buckets, application.output_uri).await?);
        let headers = [(CONTENT_TYPE, "text/plain; charset=utf-8"), (X_CONTENT_TYPE_OPTIONS, "nosniff")];
        Ok((headers, Body::from_stream(parts)).into_response())
    }
}
