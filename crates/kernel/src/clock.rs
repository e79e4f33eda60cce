//! The one source of the time of day. Tests move it forward, so that Google's limits need not be shortened.

use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, SystemTime};

use axum::body::Body;
use hearth_aip::{Error, Result};
use http::{Method, Request, Response};

use crate::{Authorizer, Endpoint};

pub(crate) struct Clock {
    source: fn() -> SystemTime,
    seconds_ahead: AtomicU64,
}

impl Clock {
    pub fn new(source: fn() -> SystemTime) -> Self {
        Self { source, seconds_ahead: AtomicU64::new(0) }
    }

    pub fn now(&self) -> SystemTime {
        (self.source)() + Duration::from_secs(self.seconds_ahead.load(Ordering::Relaxed))
    }
}

/// `POST /hearth/clock:advance?seconds=N`, on a server that was started with a movable clock.
pub(crate) struct ClockEndpoint;

#[async_trait::async_trait]
impl Endpoint for ClockEndpoint {
    fn serves(&self, request: &Request<Body>) -> bool {
        request.method() == Method::POST && request.uri().path() == "/hearth/clock:advance"
    }

    async fn handle(&self, authorizer: Authorizer, request: Request<Body>) -> Result<Response<Body>> {
        let ctx = authorizer.require_admin("move its clock")?;
        let seconds = request.uri().query().and_then(|query| query.strip_prefix("seconds=")?.parse::<u32>().ok());
        let seconds = seconds.ok_or_else(|| Error::invalid("The query must be seconds=N"))?;
        ctx.kernel.clock.seconds_ahead.fetch_add(seconds.into(), Ordering::Relaxed);
        ctx.kernel.queue.look_again();
        Ok(Response::default())
    }
}
