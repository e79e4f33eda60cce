use std::net::Ipv4Addr;

use hearth_api::dataproc::{Job, JobReference, JobStatus, ListJobsRequest, ListJobsResponse};
use hearth_api::methods::{self, ListJobs};
use serde_json::{Value, json};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio_rustls::rustls::pki_types::CertificateDer;
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::{TlsConnector, rustls};

use super::*;

struct Tokens;

#[async_trait::async_trait]
impl Authenticator for Tokens {
    async fn identify(&self, token: &str, _: IpAddr) -> Result<Option<Caller>> {
        Ok(match token {
            "admin" => Some(Caller::Admin),
            "job" => Some(Caller::Workload { project: "p".into(), resource: "j".into() }),
            _ => None,
        })
    }

    async fn exchange(&self, token: &str, peer: IpAddr) -> Result<Option<String>> {
        Ok((token == "job").then(|| format!("job at {peer}")))
    }
}

async fn echo(_: Caller, request: ListJobsRequest) -> Result<ListJobsResponse> {
    let job = Job {
        reference: Some(JobReference { project_id: request.project_id, job_id: request.cluster_name }),
        status: Some(JobStatus { state: request.job_state_matcher, ..JobStatus::default() }),
        ..Job::default()
    };
    Ok(ListJobsResponse { jobs: vec![job], ..ListJobsResponse::default() })
}

fn proxy(folder: &std::path::Path) -> Proxy {
    Proxy { keys: Keys(folder.into()), credential: proxy_credential("admin"), tunnel: false }
}

async fn send(request: http::request::Builder, token: &str) -> Response<Body> {
    let mut handlers = Handlers::default();
    handlers.add::<ListJobs, _>(Audience::Users, echo);
    let request = request.header("authorization", format!("Bearer {token}")).body(Body::empty()).unwrap();
    Gateway::new(handlers, Arc::new(Tokens), Vec::new(), proxy("absent".as_ref()))
        .handle(Ipv4Addr::LOCALHOST.into(), request)
        .await
}

async fn rest(verb: &str, uri: &str, token: &str) -> (u16, Value) {
    let response = send(Request::builder().method(verb).uri(uri), token).await;
    let status = response.status().as_u16();
    (status, serde_json::from_slice(&axum::body::to_bytes(response.into_body(), 1 << 20).await.unwrap()).unwrap())
}

#[tokio::test]
async fn the_path_and_query_fill_the_request() {
    let uri = "/v1/projects/p%3Aq/regions/r/jobs?cluster_name=a+b&jobStateMatcher=ACTIVE";
    let job =
        |state| json!({"jobs": [{"reference": {"projectId": "p:q", "jobId": "a b"}, "status": {"state": state}}]});
    assert_eq!(rest("GET", uri, "admin").await, (200, job(json!("PENDING"))));
    let numbers = format!("{uri}&%24alt=json%3Benum-encoding%3Dint");
    assert_eq!(rest("GET", &numbers, "admin").await, (200, job(json!(1))));

    let (status, body) = rest("GET", &format!("{uri}&pageSize=many"), "admin").await;
    assert_eq!(status, 400);
    assert!(body["error"]["message"].as_str().unwrap().contains("'pageSize'"));
}

#[tokio::test]
async fn an_answer_in_json_reaches_each_kind_of_caller_as_a_typed_one_does() {
    let (mut typed, mut stored) = (Handlers::default(), Handlers::default());
    typed.add::<ListJobs, _>(Audience::Users, echo);
    stored.add_json::<ListJobs, _>(Audience::Users, |_, request| async {
        hearth_aip::json::to_string(&echo(Caller::Admin, request).await?)
    });
    let request = ListJobsRequest { cluster_name: "a \"b\"".into(), job_state_matcher: 1, ..Default::default() };
    let encodings = async |handlers: Handlers| {
        let admitted = handlers.admit(Ok(Caller::Admin), <ListJobs as methods::Method>::PATH);
        let Ok((_, handlers::Handler::Unary(handler))) = admitted else { panic!("it is not admitted") };
        let answer = async || handler(Caller::Admin, prost::Message::encode_to_vec(&request).into()).await.unwrap();
        let (names, numbers) = (answer().await.into_json(false).unwrap(), answer().await.into_json(true).unwrap());
        (names, numbers, answer().await.into_protobuf().unwrap())
    };
    assert_eq!(encodings(stored).await, encodings(typed).await);
}

#[tokio::test]
async fn every_route_needs_the_owners_token_and_is_refused_by_name_without_a_handler() {
    for method in methods::ALL.iter().filter(|method| !method.path.ends_with("/ListJobs")) {
        for route in method.routes {
            let path = hearth_aip::template::Template::parse(route.template).expand(|field| {
                let pattern =
                    route.template.split_once(&format!("{{{field}=")).and_then(|(_, rest)| rest.split_once('}'));
                Some(pattern.map_or("x".to_owned(), |(pattern, _)| pattern.replace('*', "x")))
            });
            let path = path.unwrap();
            assert_eq!(rest(route.verb, &path, "wrong").await.0, 401, "{path}");
            assert_eq!(rest(route.verb, &path, "job").await.0, 403, "{path}");
            let (status, body) = rest(route.verb, &path, "admin").await;
            assert_eq!((status, &body["error"]["status"]), (501, &json!("UNIMPLEMENTED")), "{path}");
            assert!(body["error"]["message"].as_str().unwrap().contains(method.path.rsplit('/').next().unwrap()));
        }
        for (token, code) in [("wrong", "16"), ("job", "7"), ("admin", "12")] {
            let response = send(Request::post(method.path).header("content-type", "application/grpc"), token).await;
            assert_eq!(response.headers()["grpc-status"], code, "{}", method.path);
        }
    }
}

#[tokio::test]
async fn a_refresh_token_is_exchanged_for_the_callers_address() {
    let gateway = Gateway::new(Handlers::default(), Arc::new(Tokens), Vec::new(), proxy("absent".as_ref()));
    let too_long = format!("grant_type=refresh_token&refresh_token=job&x={}", "x".repeat(16 << 10));
    for (form, status, field, value) in [
        ("grant_type=refresh_token&refresh_token=job", 200, "access_token", "job at 127.0.0.1"),
        ("grant_type=refresh_token&refresh_token=admin", 400, "error", "invalid_grant"),
        ("grant_type=refresh_token&refresh_token=wrong", 400, "error", "invalid_grant"),
        ("grant_type=refresh_token", 400, "error", "invalid_request"),
        ("grant_type=password", 400, "error", "unsupported_grant_type"),
        (&too_long, 400, "error", "invalid_request"),
    ] {
        let request = Request::post("/token").header("authorization", "Basic YTpi").body(Body::from(form.to_owned()));
        let response = gateway.handle(Ipv4Addr::LOCALHOST.into(), request.unwrap()).await;
        assert_eq!(response.status(), status, "{form}");
        let body = axum::body::to_bytes(response.into_body(), 1 << 20).await.unwrap();
        assert_eq!(serde_json::from_slice::<Value>(&body).unwrap()[field], value, "{form}");
    }
}

#[tokio::test]
async fn the_service_accounts_tokens_work_only_from_loopback() {
    let folder = tempfile::tempdir().unwrap();
    let proxy = proxy(folder.path());
    proxy.keys.ensure_key_file("p", "http://127.0.0.1:1").unwrap();
    let key = rcgen::KeyPair::from_pem(&std::fs::read_to_string(folder.path().join("account.key")).unwrap()).unwrap();
    let token = proxy::account::Account(key).access_token(std::time::SystemTime::now()).unwrap();
    let gateway = Gateway::new(Handlers::default(), Arc::new(Tokens), Vec::new(), proxy);
    let headers = [(http::header::AUTHORIZATION, format!("Bearer {token}").parse().unwrap())].into_iter().collect();

    assert_eq!(auth::identify(&gateway, &headers, Ipv4Addr::LOCALHOST.into()).await.unwrap(), Caller::Admin);
    let refusal = auth::identify(&gateway, &headers, Ipv4Addr::new(192, 0, 2, 1).into()).await.unwrap_err();
    assert!(refusal.message.contains("only from loopback"));
}

/// A connection over loopback, which the gateway is told is from `peer`.
async fn connection_from(peer: [u8; 4], transport: Transport) -> TcpStream {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let client = TcpStream::connect(listener.local_addr().unwrap()).await.unwrap();
    let gateway = Gateway::new(Handlers::default(), Arc::new(Tokens), Vec::new(), proxy("absent".as_ref()));
    tokio::spawn(Arc::new(gateway).greet(listener.accept().await.unwrap().0, peer.into(), transport.into()));
    client
}

async fn answer_to(line: &str, mut stream: impl server::Stream) -> String {
    stream.write_all(format!("{line} HTTP/1.1\r\nhost: h\r\nconnection: close\r\n\r\n").as_bytes()).await.unwrap();
    let mut answer = String::new();
    stream.read_to_string(&mut answer).await.unwrap();
    answer
}

#[tokio::test]
async fn another_host_needs_tls_unless_plain_http_is_allowed() {
    let (here, elsewhere, health) = ([127, 0, 0, 1], [192, 0, 2, 1], "GET /healthz");
    let folder = tempfile::tempdir().unwrap();
    let (identity, authority) = Keys(folder.path().into()).certify_server("hearth.example").unwrap();
    let strict = Transport { identity: Some(identity), ..Transport::default() };
    let lax = Transport { allow_plaintext: true, ..strict.clone() };

    assert!(answer_to(health, connection_from(here, strict.clone()).await).await.ends_with("ok\n"));
    assert!(answer_to(health, connection_from(elsewhere, lax).await).await.ends_with("ok\n"));
    for line in [health, "POST /token", "CONNECT 127.0.0.1:1"] {
        for transport in [strict.clone(), Transport::default()] {
            let answer = answer_to(line, connection_from(elsewhere, transport).await).await;
            assert!(answer.starts_with("HTTP/1.1 403") && answer.contains("Use https://"), "{answer}");
        }
    }

    let mut roots = rustls::RootCertStore::empty();
    roots.add(CertificateDer::from_pem_file(authority).unwrap()).unwrap();
    let client = rustls::ClientConfig::builder_with_provider(rustls::crypto::aws_lc_rs::default_provider().into());
    let client = Arc::new(
        client.with_safe_default_protocol_versions().unwrap().with_root_certificates(roots).with_no_client_auth(),
    );
    let stream = connection_from(elsewhere, strict).await;
    let stream = TlsConnector::from(client).connect("hearth.example".try_into().unwrap(), stream).await.unwrap();
    assert!(answer_to(health, stream).await.ends_with("ok\n"));
}
