//! `GET /metrics`, in Prometheus' text format.

mod server;
mod sheet;

use axum::body::Body;
use axum::response::IntoResponse;
use hearth_aip::{Error, Result};

use http::header::CONTENT_TYPE;
use http::{Method, Request, Response};
use prometheus::{TEXT_FORMAT, TextEncoder};

use crate::{Authorizer, Endpoint};
pub(crate) use server::record_pass;
pub use sheet::Sheet;

pub(crate) struct MetricsEndpoint;

#[async_trait::async_trait]
impl Endpoint for MetricsEndpoint {
    fn serves(&self, request: &Request<Body>) -> bool {
        request.method() == Method::GET && request.uri().path() == "/metrics"
    }

    async fn handle(&self, authorizer: Authorizer, _: Request<Body>) -> Result<Response<Body>> {
        let (ctx, mut sheet) = (authorizer.require_admin("read the server's metrics")?, Sheet::default());
        server::add(&ctx, &mut sheet).await?;
        for kind in &ctx.kernel.registered.kinds {
            kind.hooks.add_metrics(&ctx, &mut sheet).await?;
        }
        let text = TextEncoder::new().encode_to_string(&[prometheus::gather(), sheet.finish()?].concat());
        Ok(([(CONTENT_TYPE, TEXT_FORMAT)], text.map_err(Error::internal)?).into_response())
    }
}
