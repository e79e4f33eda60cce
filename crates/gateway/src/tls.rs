//! The server's side of TLS.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::timeout;
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::client::danger::ServerCertVerifier;
use tokio_rustls::rustls::client::{WebPkiServerVerifier, verify_server_name};
use tokio_rustls::rustls::crypto::aws_lc_rs::default_provider;
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use tokio_rustls::rustls::server::ParsedCertificate;
use tokio_rustls::rustls::{CertificateError, Error, RootCertStore, ServerConfig};

use crate::server::Stream;

/// For a client's first byte, and then for its handshake.
pub(crate) const HANDSHAKE_LIMIT: Duration = Duration::from_secs(30);

/// A chain of certificates, the server's first, with its key.
#[derive(Clone)]
pub struct Identity {
    chain: Vec<CertificateDer<'static>>,
    acceptor: TlsAcceptor,
}

/// What is wrong with a certificate and its key.
#[derive(Debug, thiserror::Error)]
pub enum IdentityError {
    #[error("it holds no valid certificate in PEM")]
    Certificate,
    #[error("it holds no unencrypted RSA, ECDSA or Ed25519 private key in PEM")]
    Key,
    #[error("it is not the key of the first certificate")]
    Mismatch,
}

impl Identity {
    pub fn from_pem(chain: &[u8], key: &[u8]) -> Result<Self, IdentityError> {
        let chain: Result<_, _> = CertificateDer::pem_slice_iter(chain).collect();
        let chain = chain.map_err(|_| IdentityError::Certificate)?;
        let key = PrivateKeyDer::from_pem_slice(key).map_err(|_| IdentityError::Key)?;
        Self::new(chain, key).map_err(|error| match error {
            Error::InconsistentKeys(_) => IdentityError::Mismatch,
            Error::InvalidCertificate(_) | Error::NoCertificatesPresented => IdentityError::Certificate,
            _ => IdentityError::Key,
        })
    }

    pub(crate) fn new(chain: Vec<CertificateDer<'static>>, key: PrivateKeyDer<'static>) -> Result<Self, Error> {
        let mut config = ServerConfig::builder_with_provider(Arc::new(default_provider()))
            .with_safe_default_protocol_versions()?
            .with_no_client_auth()
            .with_single_cert(chain.clone(), key)?;
        config.alpn_protocols = vec![b"h2".into(), b"http/1.1".into()];
        Ok(Self { chain, acceptor: Arc::new(config).into() })
    }

    /// Whether the certificate is for this name or address.
    pub fn covers(&self, host: &str) -> bool {
        let leaf = self.chain.first().and_then(|leaf| ParsedCertificate::try_from(leaf).ok());
        leaf.zip(ServerName::try_from(host).ok()).is_some_and(|(leaf, name)| verify_server_name(&leaf, &name).is_ok())
    }

    /// Whether the chain leads to none of these authorities, each in DER. Its other faults are for clients to judge,
    /// since they disagree: most accept a self-signed authority as a server's certificate, and rustls does not.
    pub fn is_foreign_to<'a>(&self, authorities: impl IntoIterator<Item = &'a [u8]>) -> bool {
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(authorities.into_iter().map(CertificateDer::from));
        let verifier = WebPkiServerVerifier::builder_with_provider(roots.into(), default_provider().into()).build();
        let (Ok(verifier), Some((leaf, rest))) = (verifier, self.chain.split_first()) else { return true };
        let any_name = ServerName::from(std::net::Ipv4Addr::LOCALHOST);
        matches!(
            verifier.verify_server_cert(leaf, rest, &any_name, &[], UnixTime::now()),
            Err(Error::InvalidCertificate(CertificateError::UnknownIssuer | CertificateError::BadSignature))
        )
    }

    pub(crate) async fn handshake<S: Stream>(&self, stream: S) -> Option<impl Stream + use<S>> {
        let outcome = timeout(HANDSHAKE_LIMIT, self.acceptor.accept(stream)).await;
        let outcome = outcome.unwrap_or_else(|elapsed| Err(elapsed.into()));
        outcome.inspect_err(|error| tracing::debug!("a TLS handshake failed: {error}")).ok()
    }
}
