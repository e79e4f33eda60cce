//! `CONNECT`: a host that Hearth serves gets TLS from Hearth, and any other a refusal or a tunnel.

use std::io::ErrorKind;
use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use axum::body::Body;
use axum::response::IntoResponse;
use http::header::{PROXY_AUTHENTICATE, PROXY_AUTHORIZATION};
use http::uri::Authority;
use http::{HeaderValue, Request, Response, StatusCode};
use hyper::ext::ReasonPhrase;
use hyper_util::rt::TokioIo;
use tokio::net::TcpStream;
use tokio::time::timeout;

use crate::{Gateway, HostNames, log};

/// For reaching the far end of a tunnel.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(30);

type Refusal = (StatusCode, String);

pub(crate) async fn connect(gateway: Arc<Gateway>, peer: IpAddr, request: Request<Body>) -> Response<Body> {
    let outcome = match request.uri().authority().cloned() {
        Some(target) => match (HostNames::find(&gateway.hosts, target.host()), target.port_u16()) {
            (Some(names), Some(443)) => intercept(gateway, names, &target, peer, request).await,
            _ => tunnel(&gateway, &target, request).await,
        },
        None => Err((StatusCode::BAD_REQUEST, "CONNECT needs a host and a port".into())),
    };
    outcome.map_or_else(refuse, |()| Response::default())
}

async fn intercept(
    gateway: Arc<Gateway>,
    names: HostNames,
    target: &Authority,
    peer: IpAddr,
    request: Request<Body>,
) -> Result<(), Refusal> {
    let broken = |why| {
        let error = hearth_aip::Error::internal(format!("Hearth's certificate authority failed: {why}"));
        log::failure(format_args!("CONNECT {target}"), &error);
        (StatusCode::INTERNAL_SERVER_ERROR, error.message)
    };
    let authority = gateway.proxy.keys.authority().await.map_err(|error| match error.kind() {
        ErrorKind::NotFound => {
            (StatusCode::FORBIDDEN, "Hearth has no certificate authority yet; run `hearth env --proxy`".into())
        }
        _ => broken(error.to_string()),
    })?;
    let identity = authority.certify(&[target.host()]).map_err(|error| broken(error.to_string()))?;
    tokio::spawn(async move {
        let Ok(client) = hyper::upgrade::on(request).await else { return };
        if let Some(stream) = identity.handshake(TokioIo::new(client)).await {
            gateway.converse_as(names, stream, peer).await;
        }
    });
    Ok(())
}

async fn tunnel(gateway: &Gateway, target: &Authority, request: Request<Body>) -> Result<(), Refusal> {
    if !gateway.proxy.tunnel {
        let why = format!("Hearth does not serve {target}; add it to NO_PROXY, or use `hearth serve --tunnel`");
        return Err((StatusCode::FORBIDDEN, why));
    }
    if !request.headers().get(PROXY_AUTHORIZATION).is_some_and(|value| gateway.proxy.admits(value)) {
        let why = "Hearth's tunnel needs the credential in the proxy URL of `hearth env --proxy`";
        return Err((StatusCode::PROXY_AUTHENTICATION_REQUIRED, why.into()));
    }
    let far = timeout(CONNECT_TIMEOUT, TcpStream::connect(target.as_str())).await;
    let mut far = far
        .unwrap_or_else(|elapsed| Err(elapsed.into()))
        .map_err(|error| (StatusCode::BAD_GATEWAY, format!("Hearth could not reach {target}: {error}")))?;
    let _ = far.set_nodelay(true);
    tokio::spawn(async move {
        if let Ok(client) = hyper::upgrade::on(request).await {
            let _ = tokio::io::copy_bidirectional(&mut TokioIo::new(client), &mut far).await;
        }
    });
    Ok(())
}

fn refuse((status, why): Refusal) -> Response<Body> {
    let mut response = (status, format!("{why}\n")).into_response();
    // Clients show the status line of a failed CONNECT, and drop its body.
    if let Ok(phrase) = ReasonPhrase::try_from(why) {
        response.extensions_mut().insert(phrase);
    }
    if status == StatusCode::PROXY_AUTHENTICATION_REQUIRED {
        response.headers_mut().insert(PROXY_AUTHENTICATE, HeaderValue::from_static("Basic realm=\"hearth\""));
    }
    response
}
