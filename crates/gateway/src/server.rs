//! Connections: HTTP/1.1 and HTTP/2, told apart by their first bytes.

use std::convert::Infallible;
use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use axum::body::Body;
use http::{Method, Request, Response};
use hyper_util::rt::{TokioExecutor, TokioIo};
use hyper_util::server::conn::auto::Builder;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpStream};

use crate::{Gateway, Service};

/// The pause after a failed `accept`, which is most often a lack of file descriptors.
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);

pub(crate) trait Stream: AsyncRead + AsyncWrite + Unpin + Send + 'static {}

impl<T: AsyncRead + AsyncWrite + Unpin + Send + 'static> Stream for T {}

impl Gateway {
    /// Accepts connections until the future is dropped.
    pub async fn serve(self: Arc<Self>, listener: TcpListener) {
        loop {
            match listener.accept().await {
                Ok((stream, peer)) => drop(tokio::spawn(Arc::clone(&self).converse(stream, peer.ip().to_canonical()))),
                Err(error) => {
                    tracing::warn!("could not accept a connection: {error}");
                    tokio::time::sleep(ACCEPT_PAUSE).await;
                }
            }
        }
    }

    async fn converse(self: Arc<Self>, stream: TcpStream, peer: IpAddr) {
        let _ = stream.set_nodelay(true);
        let answer = move |request: Request<Body>| {
            let gateway = Arc::clone(&self);
            async move {
                if request.method() == Method::CONNECT {
                    gateway.connect(peer, request).await
                } else {
                    gateway.handle(peer, request).await
                }
            }
        };
        speak_http(stream, peer, answer).await;
    }

    /// Answers as one of Google's hosts, inside TLS that the proxy has ended.
    pub(crate) async fn converse_as(self: Arc<Self>, service: Service, stream: impl Stream, peer: IpAddr) {
        let answer = move |request| {
            let gateway = Arc::clone(&self);
            async move { gateway.handle_as(service, peer, request).await }
        };
        speak_http(stream, peer, answer).await;
    }
}

async fn speak_http<F>(stream: impl Stream, peer: IpAddr, answer: impl Fn(Request<Body>) -> F + Send + 'static)
where
    F: Future<Output = Response<Body>> + Send + 'static,
{
    let service = hyper::service::service_fn(move |request: Request<hyper::body::Incoming>| {
        let response = answer(request.map(Body::new));
        async move { Ok::<_, Infallible>(response.await) }
    });
    let builder = Builder::new(TokioExecutor::new());
    if let Err(error) = builder.serve_connection_with_upgrades(TokioIo::new(stream), service).await {
        tracing::debug!("connection from {peer} ended: {error}");
    }
}
