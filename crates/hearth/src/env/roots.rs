//! Bundles of trust roots. Each variable replaces a client's roots, so each gets the user's own and Hearth's authority.

use std::{env, fs};

use anyhow::{Context, Result};
use hearth_gateway::Keys;
use pem::{EncodeConfig, LineEnding, Pem};

pub(super) const BUNDLE_STEM: &str = "hearth-trust-roots";

/// Each variable, and those that name the user's roots when it is unset. The last resort is the system's.
pub(super) const BUNDLES: [(&str, &[&str]); 6] = [
    ("SSL_CERT_FILE", &[]),
    ("CURL_CA_BUNDLE", &[]),
    // gcloud prefers this one to its own property.
    ("REQUESTS_CA_BUNDLE", &["CURL_CA_BUNDLE", "CLOUDSDK_CORE_CUSTOM_CA_CERTS_FILE"]),
    ("CLOUDSDK_CORE_CUSTOM_CA_CERTS_FILE", &[]),
    ("GRPC_DEFAULT_SSL_ROOTS_FILE_PATH", &[]),
    ("HTTPLIB2_CA_CERTS", &[]),
];

pub(super) fn variables(keys: &Keys) -> Result<Vec<(String, String)>> {
    let authority = keys.ensure_authority().context("could not make the certificate authority")?;
    let system = system_roots();
    let bundle = |(name, fallbacks): (&str, &[&str])| {
        let named = |name: &&str| Some((name.to_string(), env::var(name).ok().filter(|path| !path.is_empty())?));
        let own = match [name].iter().chain(fallbacks).find_map(named) {
            Some((name, path)) => {
                fs::read(&path).with_context(|| format!("could not read {path}, which {name} names"))?
            }
            None => system.clone().into_bytes(),
        };
        let path = keys.publish(BUNDLE_STEM, "pem", &format!("{}\n{authority}", String::from_utf8_lossy(&own)))?;
        Ok((name.to_owned(), path.display().to_string()))
    };
    BUNDLES.into_iter().map(bundle).collect()
}

fn system_roots() -> String {
    let roots = rustls_native_certs::load_native_certs().certs;
    let mut roots: Vec<_> = roots.iter().map(|root| Pem::new("CERTIFICATE", root.to_vec())).collect();
    roots.sort_by(|a, b| a.contents().cmp(b.contents()));
    pem::encode_many_config(&roots, EncodeConfig::new().set_line_ending(LineEnding::LF))
}
