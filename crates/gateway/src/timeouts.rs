//! How long the server waits for a client. The time that the server itself takes never counts.

use std::io::{self, IoSlice};
use std::pin::Pin;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::task::{Context, Poll, ready};
use std::time::Duration;

use axum::body::{Body, HttpBody};
use bytes::Bytes;
use http::Request;
use hyper::body::{Frame, SizeHint};
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::time::{Instant, Sleep, sleep, sleep_until};

type Polled = Poll<Option<Result<Frame<Bytes>, axum::Error>>>;

/// Which side of one connection is waiting for the other.
#[derive(Clone)]
pub(crate) struct Activity(Arc<Mutex<State>>);

struct State {
    /// How many of its requests are waiting for the server.
    busy: usize,
    last_ended: Instant,
}

/// While this lives, the client is waiting for the server.
pub(crate) struct Busy(Activity);

impl Activity {
    pub fn new() -> Self {
        Self(Arc::new(Mutex::new(State { busy: 0, last_ended: Instant::now() })))
    }

    pub fn begin_work(&self) -> Busy {
        self.state().busy += 1;
        Busy(self.clone())
    }

    pub fn start_anew(&self) {
        self.state().last_ended = Instant::now();
    }

    /// Returns once the client has for this long neither finished a request's head nor taken more of an answer.
    pub async fn stalled_for(&self, limit: Duration) {
        loop {
            let deadline = match *self.state() {
                State { busy: 0, last_ended } => last_ended + limit,
                _ => Instant::now() + limit,
            };
            if deadline <= Instant::now() {
                return;
            }
            sleep_until(deadline).await;
        }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Drop for Busy {
    fn drop(&mut self) {
        let mut state = self.0.state();
        *state = State { busy: state.busy - 1, last_ended: Instant::now() };
    }
}

/// An answer's body. The server is busy whenever the next part has been asked for and is not ready.
pub(crate) struct Outgoing {
    pub body: Body,
    pub activity: Activity,
    pub busy: Option<Busy>,
}

impl HttpBody for Outgoing {
    type Data = Bytes;
    type Error = axum::Error;

    fn poll_frame(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Polled {
        let busy = self.activity.begin_work();
        let frame = Pin::new(&mut self.body).poll_frame(context);
        self.busy = frame.is_pending().then_some(busy);
        frame
    }

    fn is_end_stream(&self) -> bool {
        self.body.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}

/// A connection on which each write that goes through gives the client more time. One part of an answer can be large.
pub(crate) struct Metered<S>(pub S, pub Activity);

impl<S: AsyncRead + Unpin> AsyncRead for Metered<S> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0).poll_read(context, buffer)
    }
}

impl<S: AsyncWrite + Unpin> AsyncWrite for Metered<S> {
    fn poll_write(self: Pin<&mut Self>, context: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        self.poll_write_vectored(context, &[IoSlice::new(bytes)])
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        parts: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        let written = ready!(Pin::new(&mut self.0).poll_write_vectored(context, parts));
        self.1.start_anew();
        Poll::Ready(written)
    }

    fn is_write_vectored(&self) -> bool {
        self.0.is_write_vectored()
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0).poll_shutdown(context)
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Allowance {
    WholeBody,
    /// For a body of any length.
    EachSilence,
}

/// The same request, whose body fails if it comes too slowly.
pub(crate) fn timed(request: Request<Body>, allowance: Allowance, limit: Duration) -> Request<Body> {
    request.map(
        |body| if body.is_end_stream() { body } else { Body::new(Incoming { body, allowance, limit, timer: None }) },
    )
}

struct Incoming {
    body: Body,
    allowance: Allowance,
    limit: Duration,
    timer: Option<Pin<Box<Sleep>>>,
}

impl HttpBody for Incoming {
    type Data = Bytes;
    type Error = axum::Error;

    fn poll_frame(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Polled {
        let Self { body, allowance, limit, timer } = &mut *self;
        if let Poll::Ready(frame) = Pin::new(body).poll_frame(context) {
            timer.take_if(|_| *allowance == Allowance::EachSilence);
            return Poll::Ready(frame);
        }
        ready!(timer.get_or_insert_with(|| Box::pin(sleep(*limit))).as_mut().poll(context));
        let why = format!("the client kept the server waiting past its --client-timeout of {} s", limit.as_secs());
        Poll::Ready(Some(Err(axum::Error::new(why))))
    }

    fn is_end_stream(&self) -> bool {
        self.body.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}
