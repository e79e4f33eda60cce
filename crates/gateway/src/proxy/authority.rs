//! The installation's certificate authority, and the certificates that it signs for Google's host names.

use std::sync::Arc;

use rcgen::{
    BasicConstraints, CertificateParams, CidrSubnet, DnType, ExtendedKeyUsagePurpose, GeneralSubtree, IsCa, Issuer,
    KeyPair, KeyUsagePurpose, NameConstraints,
};
use time::{Duration, OffsetDateTime};
use tokio_rustls::rustls::ServerConfig;
use tokio_rustls::rustls::crypto::aws_lc_rs::default_provider;
use tokio_rustls::rustls::pki_types::PrivatePkcs8KeyDer;

/// A constraint can only name whole labels, and each region has a label of its own directly under this one.
const DOMAIN: &str = "googleapis.com";

pub(super) struct Authority(pub(super) KeyPair);

impl Authority {
    pub(super) fn certificate(&self) -> Result<String, rcgen::Error> {
        Ok(self.params().self_signed(&self.0)?.pem())
    }

    fn params(&self) -> CertificateParams {
        // The name differs between installations, so that one bundle can hold several.
        let name = format!("Hearth authority {}", super::fingerprint(self.0.public_key_raw()));
        let mut params = server_params(&name, Duration::days(20 * 365));
        params.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
        params.key_usages = vec![KeyUsagePurpose::KeyCertSign];
        let every_address = [CidrSubnet::V4([0; 4], [0; 4]), CidrSubnet::V6([0; 16], [0; 16])];
        params.name_constraints = Some(NameConstraints {
            permitted_subtrees: vec![GeneralSubtree::DnsName(DOMAIN.into())],
            excluded_subtrees: every_address.map(GeneralSubtree::IpAddress).into(),
        });
        params
    }

    /// For one connection. A P-256 key and its certificate cost no more than the handshake, so none is kept.
    pub(super) fn tls_for(self, host: &str) -> Result<ServerConfig, Box<dyn std::error::Error + Send + Sync>> {
        let mut params = server_params("Hearth", Duration::days(7));
        params.subject_alt_names = vec![rcgen::SanType::DnsName(host.try_into()?)];
        params.is_ca = IsCa::ExplicitNoCa;
        params.key_usages = vec![KeyUsagePurpose::DigitalSignature];
        // OpenSSL's strict mode, Python's default since 3.13, requires it.
        params.use_authority_key_identifier_extension = true;
        let key = KeyPair::generate()?;
        let leaf = params.signed_by(&key, &Issuer::new(self.params(), self.0))?;

        let mut config = ServerConfig::builder_with_provider(Arc::new(default_provider()))
            .with_safe_default_protocol_versions()?
            .with_no_client_auth()
            .with_single_cert(vec![leaf.into()], PrivatePkcs8KeyDer::from(key.serialize_der()).into())?;
        config.alpn_protocols = vec![b"h2".into(), b"http/1.1".into()];
        Ok(config)
    }
}

fn server_params(name: &str, lifetime: Duration) -> CertificateParams {
    let (mut params, now) = (CertificateParams::default(), OffsetDateTime::now_utc());
    params.distinguished_name.push(DnType::CommonName, name);
    (params.not_before, params.not_after) = (now - Duration::DAY, now + lifetime);
    params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
    params
}
