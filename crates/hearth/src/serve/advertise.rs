//! The URL of `--advertise`.

use std::net::IpAddr;

use anyhow::{Context, Result, ensure};
use url::{Host, Url};

const MAX_URL_BYTES: usize = 300;
const MAX_NAME_BYTES: usize = 253;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Address {
    url: Url,
    /// Without brackets.
    pub host: String,
}

impl Address {
    pub fn parse(text: &str) -> Result<Self> {
        ensure!(text.len() <= MAX_URL_BYTES, "it is longer than {MAX_URL_BYTES} bytes");
        ensure!(
            text.starts_with("https://") || text.starts_with("http://"),
            "it must start with https:// or http://, as in https://hearth.example:7470"
        );
        let url = Url::parse(text)?;
        ensure!(
            url.as_str() == format!("{}/", url.origin().ascii_serialization()),
            "it must have a host and a port alone: no user, path, query or fragment"
        );
        let host = match url.host().context("it has no host")? {
            Host::Ipv4(address) => address.to_string(),
            Host::Ipv6(address) => address.to_string(),
            Host::Domain(name) => {
                ensure!(name.len() <= MAX_NAME_BYTES && name.split('.').all(is_label), "{name} is not a host name");
                name.to_owned()
            }
        };
        ensure!(
            !host.parse().is_ok_and(|address: IpAddr| address.is_unspecified()),
            "{host} is for --listen; name an address that other hosts can connect to"
        );
        Ok(Self { url, host })
    }

    pub fn is_https(&self) -> bool {
        self.url.scheme() == "https"
    }

    pub fn is_loopback(&self) -> bool {
        self.host == "localhost" || self.host.parse().is_ok_and(|address: IpAddr| address.is_loopback())
    }

    /// With no final slash. Port 0 stands for the one that the server listens on.
    pub fn url(&self, listening: u16) -> String {
        let mut url = self.url.clone();
        if url.port() == Some(0) {
            // This fails only for a URL without a host.
            let _ = url.set_port(Some(listening));
        }
        url.origin().ascii_serialization()
    }
}

/// One label of a host name, in lower case, which is also the rule for a Kubernetes namespace.
pub fn is_label(text: &str) -> bool {
    hearth_aip::names::NAMESPACE.check(text).is_ok()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::Address;

    #[test]
    fn a_url_is_put_in_its_usual_form() {
        for (text, url, host, is_loopback) in [
            ("https://Hearth.Example:7470/", "https://hearth.example:7470", "hearth.example", false),
            ("https://hearth.example:443", "https://hearth.example", "hearth.example", false),
            ("http://[::1]:0", "http://[::1]:99", "::1", true),
            ("https://192.0.2.1:0", "https://192.0.2.1:99", "192.0.2.1", false),
            ("http://localhost", "http://localhost", "localhost", true),
        ] {
            let address = Address::parse(text).unwrap();
            assert_eq!((&*address.url(99), &*address.host, address.is_loopback()), (url, host, is_loopback));
        }
        for rest in ["", "a:b@c", "a/b", "a?b", "a#b", "a:65536", "0.0.0.0", "[::]", "a$b", "a..b", "-a", "*.a"] {
            assert!(Address::parse(&format!("https://{rest}")).is_err(), "{rest}");
        }
    }

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

        #[test]
        fn what_is_accepted_reads_back_the_same(text in r"https?://[a-cA1.\-:/@$é]{1,6}(:[1-9]{1,5})?/?") {
            if let Ok(address) = Address::parse(&text) {
                prop_assert_eq!(Address::parse(&address.url(0)).unwrap(), address);
            }
        }
    }
}
