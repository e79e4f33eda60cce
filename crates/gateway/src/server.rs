//! Connections: TLS, HTTP/1.1 and HTTP/2, told apart by their first bytes.

use std::convert::Infallible;
use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use axum::body::Body;
use hearth_aip::{Code, Error};
use http::{Method, Request, Response};
use hyper_util::rt::{TokioExecutor, TokioIo};
use hyper_util::server::conn::auto::Builder;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpStream};
use tokio::time::timeout;

use crate::tls::HANDSHAKE_LIMIT;
use crate::{Gateway, Identity, Service, Tls, error_response};

/// The pause after a failed `accept`, which is most often a lack of file descriptors.
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);
/// The first byte of a TLS handshake, which starts no HTTP request.
const TLS_HANDSHAKE: u8 = 0x16;

/// What a port accepts. The default is plain HTTP from loopback alone.
#[derive(Clone, Default)]
pub struct Transport {
    /// With this the port takes TLS as well.
    pub identity: Option<Identity>,
    /// Whether other hosts may use plain HTTP too.
    pub allow_plaintext: bool,
}

pub(crate) trait Stream: AsyncRead + AsyncWrite + Unpin + Send + 'static {}

impl<T: AsyncRead + AsyncWrite + Unpin + Send + 'static> Stream for T {}

impl Gateway {
    /// Accepts connections until the future is dropped.
    pub async fn serve(self: Arc<Self>, listener: TcpListener, transport: Transport) {
        let transport = Arc::new(transport);
        loop {
            match listener.accept().await {
                Ok((stream, peer)) => {
                    tokio::spawn(Arc::clone(&self).greet(stream, peer.ip().to_canonical(), Arc::clone(&transport)));
                }
                Err(error) => {
                    tracing::warn!("could not accept a connection: {error}");
                    tokio::time::sleep(ACCEPT_PAUSE).await;
                }
            }
        }
    }

    pub(crate) async fn greet(self: Arc<Self>, stream: TcpStream, peer: IpAddr, transport: Arc<Transport>) {
        let _ = stream.set_nodelay(true);
        let mut first = [0];
        let Ok(Ok(1)) = timeout(HANDSHAKE_LIMIT, stream.peek(&mut first)).await else { return };
        match &transport.identity {
            Some(identity) if first == [TLS_HANDSHAKE] => {
                if let Some(stream) = identity.handshake(stream).await {
                    self.converse(stream, peer, Some(Tls)).await;
                }
            }
            _ if peer.is_loopback() || transport.allow_plaintext => self.converse(stream, peer, None).await,
            _ => {
                let why = "Hearth answers plain HTTP on loopback alone. Use https://.";
                let refuse = move |_| async move { error_response(&Error::new(Code::PermissionDenied, why)) };
                speak_http(stream, peer, refuse).await;
            }
        }
    }

    async fn converse(self: Arc<Self>, stream: impl Stream, peer: IpAddr, tls: Option<Tls>) {
        let answer = move |mut request: Request<Body>| {
            if let Some(tls) = tls {
                request.extensions_mut().insert(tls);
            }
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
