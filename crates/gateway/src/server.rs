//! Connections: TLS, HTTP/1.1 and HTTP/2, told apart by their first bytes.

use std::convert::Infallible;
use std::io::Write;
use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use axum::body::Body;
use futures::FutureExt;
use futures::future::BoxFuture;
use hearth_aip::{Code, Error};
use http::{Method, Request, Response};
use hyper_util::rt::{TokioExecutor, TokioIo};
use hyper_util::server::conn::auto::Builder;
use ipnet::IpNet;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use crate::origin::client_address;
use crate::proxy::connect::connect;
use crate::timeouts::{Activity, Metered, Outgoing};
use crate::tls::HANDSHAKE_LIMIT;
use crate::{Gateway, HostNames, Identity, Tls, error_response};

/// The pause after a failed `accept`, which is most often a lack of file descriptors.
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);
/// How long a client may stall once its connection is to be closed.
const FAREWELL: Duration = Duration::from_secs(2);
/// The first byte of a TLS handshake, which starts no HTTP request.
const TLS_HANDSHAKE: u8 = 0x16;

/// What a port accepts. The default is plain HTTP from loopback alone.
#[derive(Clone, Default)]
pub struct Transport {
    /// With this the port takes TLS as well.
    pub identity: Option<Identity>,
    /// Whether other hosts may use plain HTTP too.
    pub allow_plaintext: bool,
    /// The proxies on other hosts that relay clients' requests.
    pub proxies: Vec<IpNet>,
}

/// What clients may take of a server.
#[derive(Clone, Copy)]
pub struct Limits {
    pub connections: u32,
    /// The longest that a client may keep the server waiting.
    pub client_timeout: Duration,
}

impl Default for Limits {
    fn default() -> Self {
        Self { connections: 4096, client_timeout: Duration::from_secs(60) }
    }
}

pub(crate) struct Connections {
    pub limits: Limits,
    room: Arc<Semaphore>,
    closing: CancellationToken,
}

impl Connections {
    pub fn new(limits: Limits) -> Self {
        Self { limits, room: Arc::new(Semaphore::new(limits.connections as usize)), closing: CancellationToken::new() }
    }

    fn admit(&self) -> Option<OwnedSemaphorePermit> {
        Arc::clone(&self.room).try_acquire_owned().ok()
    }

    /// Without reading or waiting, so that a refusal holds nothing.
    fn turn_away(&self, stream: TcpStream) {
        let why = format!("The server has its --max-connections of {} open. Try again.", self.limits.connections);
        let body = Error::new(Code::Unavailable, why).to_envelope().to_string();
        let head = "HTTP/1.1 503 Service Unavailable\r\nconnection: close\r\ncontent-type: application/json";
        let answer = format!("{head}\r\ncontent-length: {}\r\n\r\n{body}", body.len());
        let _ = stream.into_std().and_then(|mut stream| stream.write_all(answer.as_bytes()));
    }
}

pub(crate) trait Stream: AsyncRead + AsyncWrite + Unpin + Send + 'static {}

impl<T: AsyncRead + AsyncWrite + Unpin + Send + 'static> Stream for T {}

impl Gateway {
    /// Accepts connections until the future is dropped.
    /// Boxed, so that it is compiled here and not in the binary's crate, which is not optimised.
    pub fn serve(self: Arc<Self>, listener: TcpListener, transport: Transport) -> BoxFuture<'static, ()> {
        self.accept(listener, transport).boxed()
    }

    async fn accept(self: Arc<Self>, listener: TcpListener, transport: Transport) {
        let transport = Arc::new(transport);
        loop {
            match listener.accept().await {
                Ok((stream, peer)) => match self.connections.admit() {
                    Some(permit) => {
                        let talk = Arc::clone(&self).greet(stream, peer.ip().to_canonical(), Arc::clone(&transport));
                        tokio::spawn(talk.map(|()| drop(permit)));
                    }
                    None => self.connections.turn_away(stream),
                },
                Err(error) => {
                    tracing::warn!("could not accept a connection: {error}");
                    tokio::time::sleep(ACCEPT_PAUSE).await;
                }
            }
        }
    }

    /// Closes each connection once its requests are answered, and returns when none is left.
    pub async fn drain(&self) {
        self.connections.closing.cancel();
        let _ = self.connections.room.acquire_many(self.connections.limits.connections).await;
    }

    pub(crate) async fn greet(self: Arc<Self>, stream: TcpStream, peer: IpAddr, transport: Arc<Transport>) {
        let _ = stream.set_nodelay(true);
        let mut first = [0];
        let peek = timeout(HANDSHAKE_LIMIT.min(self.connections.limits.client_timeout), stream.peek(&mut first));
        let Some(Ok(Ok(1))) = self.connections.closing.run_until_cancelled(peek).await else { return };
        match &transport.identity {
            Some(identity) if first == [TLS_HANDSHAKE] => {
                if let Some(stream) = identity.handshake(stream).await {
                    self.converse(stream, peer, Some(Tls), &transport.proxies).await;
                }
            }
            _ if peer.is_loopback() || transport.allow_plaintext => {
                self.converse(stream, peer, None, &transport.proxies).await
            }
            _ => {
                let why = "Hearth answers plain HTTP on loopback alone. Use https://.";
                let refuse = move |_| async move { error_response(&Error::new(Code::PermissionDenied, why)) };
                speak_http(&self.connections, stream, peer, refuse).await;
            }
        }
    }

    async fn converse(self: Arc<Self>, stream: impl Stream, peer: IpAddr, tls: Option<Tls>, proxies: &[IpNet]) {
        let answer = |mut request: Request<Body>| {
            let peer = client_address(&request, peer, tls.is_some(), proxies);
            if let Some(tls) = tls {
                request.extensions_mut().insert(tls);
            }
            let gateway = Arc::clone(&self);
            async move {
                if request.method() == Method::CONNECT {
                    connect(gateway, peer, request).await
                } else {
                    gateway.handle(peer, request).await
                }
            }
        };
        speak_http(&self.connections, stream, peer, answer).await;
    }

    /// Answers as one of Google's hosts, inside TLS that the proxy has ended.
    pub(crate) async fn converse_as(self: Arc<Self>, names: HostNames, stream: impl Stream, peer: IpAddr) {
        let Some(_permit) = self.connections.admit() else { return };
        let answer = |request| {
            let gateway = Arc::clone(&self);
            async move { gateway.handle_as(names, peer, request).await }
        };
        speak_http(&self.connections, stream, peer, answer).await;
    }
}

async fn speak_http<F>(all: &Connections, stream: impl Stream, peer: IpAddr, answer: impl Fn(Request<Body>) -> F)
where
    F: Future<Output = Response<Body>> + Send + 'static,
{
    let activity = Activity::new();
    let service = hyper::service::service_fn(|request: Request<hyper::body::Incoming>| {
        let (busy, activity, response) = (activity.begin_work(), activity.clone(), answer(request.map(Body::new)));
        async move {
            let response = response.await;
            drop(busy);
            Ok::<_, Infallible>(response.map(|body| Outgoing { body, activity, busy: None }))
        }
    });
    let builder = Builder::new(TokioExecutor::new());
    let mut talk = std::pin::pin!(
        builder.serve_connection_with_upgrades(TokioIo::new(Metered(stream, activity.clone())), service)
    );
    let ended = tokio::select! {
        ended = talk.as_mut() => Some(ended),
        () = activity.stalled_for(all.limits.client_timeout) => None,
        () = all.closing.cancelled() => None,
    };
    let ended = match ended {
        Some(ended) => ended,
        None => {
            // An HTTP/2 client is told, so that it sends its next request on another connection.
            talk.as_mut().graceful_shutdown();
            activity.start_anew();
            tokio::select! {
                ended = talk => ended,
                () = activity.stalled_for(FAREWELL) => Err("the client stalled".into()),
            }
        }
    };
    if let Err(error) = ended {
        tracing::debug!("connection from {peer} ended: {error}");
    }
}
