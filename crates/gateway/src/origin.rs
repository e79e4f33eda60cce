//! The address that a request comes from, which is not its connection's when a proxy has relayed it.

use std::net::{IpAddr, Ipv4Addr};

use http::header::HOST;
use http::uri::Authority;
use http::{Method, Request, Version};
use ipnet::IpNet;

/// The address of every client whose proxy does not name it.
const UNKNOWN: IpAddr = IpAddr::V4(Ipv4Addr::UNSPECIFIED);
const FORWARDED_FOR: &str = "x-forwarded-for";
const PROXY_HEADERS: [&str; 6] =
    [FORWARDED_FOR, "forwarded", "via", "x-real-ip", "x-forwarded-host", "x-forwarded-proto"];

/// It is a loopback address only for a client of this host. `peer` is the connection's.
pub(crate) fn client_address<B>(request: &Request<B>, peer: IpAddr, is_tls: bool, proxies: &[IpNet]) -> IpAddr {
    let is_proxy = |address: &IpAddr| proxies.iter().any(|range| range.contains(address));
    let is_relayed = if peer.is_loopback() { is_tls || !looks_local(request) } else { is_proxy(&peer) };
    if !is_relayed {
        return peer;
    }
    // Each proxy appends the address that it saw, so whatever stands before the first stranger is the client's own word.
    let lists = request.headers().get_all(FORWARDED_FOR).iter().map(|list| list.to_str().unwrap_or_default());
    let hops = lists.flat_map(|list| list.split(',')).map(|hop| hop.trim().parse().unwrap_or(UNKNOWN).to_canonical());
    hops.rev().find(|hop| !hop.is_loopback() && !is_proxy(hop)).unwrap_or(UNKNOWN)
}

/// nginx adds no header unless it is told to, but then it speaks HTTP/1.0, which no client library does.
fn looks_local<B>(request: &Request<B>) -> bool {
    let headers = request.headers();
    let host = headers.get(HOST).and_then(|host| Authority::try_from(host.as_bytes()).ok());
    let names_loopback = host.as_ref().or(request.uri().authority()).is_some_and(|it| is_loopback_name(it.host()));
    (names_loopback || request.method() == Method::CONNECT)
        && (request.version() > Version::HTTP_10 || request.method() == Method::CONNECT)
        && !PROXY_HEADERS.iter().any(|name| headers.contains_key(*name))
}

fn is_loopback_name(host: &str) -> bool {
    let host = host.trim_matches(['[', ']']).to_ascii_lowercase();
    host == "localhost" || host.ends_with(".localhost") || host.parse().is_ok_and(|it: IpAddr| it.is_loopback())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    fn address(peer: &str, headers: &[(&str, &str)]) -> String {
        let request = headers.iter().fold(Request::builder(), |request, (name, value)| request.header(*name, *value));
        let balancers = ["10.1.0.0/16".parse().unwrap()];
        client_address(&request.body(()).unwrap(), peer.parse().unwrap(), false, &balancers).to_string()
    }

    #[test]
    fn only_a_plain_request_for_a_loopback_name_is_local() {
        for host in ["127.0.0.1:7470", "LocalHost", "[::1]:1", "hearth-console.localhost:1"] {
            assert_eq!(address("127.0.0.1", &[("host", host)]), "127.0.0.1");
            for name in PROXY_HEADERS {
                assert_eq!(address("127.0.0.1", &[("host", host), (name, "127.0.0.1")]), "0.0.0.0");
            }
        }
        assert_eq!(address("127.0.0.1", &[("host", "hearth.example")]), "0.0.0.0");
        let local = |version| Request::builder().version(version).header("host", "localhost").body(()).unwrap();
        for (version, is_tls) in [(Version::HTTP_10, false), (Version::HTTP_11, true)] {
            assert_eq!(client_address(&local(version), Ipv4Addr::LOCALHOST.into(), is_tls, &[]), UNKNOWN);
        }
    }

    #[test]
    fn only_a_known_proxy_may_name_the_client() {
        let chain = [(FORWARDED_FOR, "192.0.2.9, 192.0.2.1, 10.1.0.7")];
        assert_eq!(address("10.1.0.3", &chain), "192.0.2.1");
        assert_eq!(address("127.0.0.1", &chain), "192.0.2.1");
        assert_eq!(address("10.2.0.3", &chain), "10.2.0.3");
        assert_eq!(address("10.1.0.3", &[]), "0.0.0.0");
    }

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

        #[test]
        fn nothing_that_a_client_adds_changes_what_its_proxy_saw(said in "(127\\.0\\.0\\.1|::1|[0-9a-f.:, ]){0,20}") {
            let chain = format!("{said}, 192.0.2.1");
            prop_assert_eq!(address("127.0.0.1", &[("host", "localhost"), (FORWARDED_FOR, &chain)]), "192.0.2.1");
            prop_assert!(!address("10.1.0.3", &[(FORWARDED_FOR, &said)]).parse::<IpAddr>().unwrap().is_loopback());
        }
    }
}
