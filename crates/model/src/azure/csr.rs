//! The names that a kubelet's certificate request asks for. Only the shape that kubelets send is accepted, so that the
//! signer cannot find a name which was not checked. The signer checks the signature.

use std::net::IpAddr;

use x509_parser::oid_registry::{OID_X509_COMMON_NAME, OID_X509_ORGANIZATION_NAME};
use x509_parser::prelude::{FromDer, GeneralName, ParsedExtension, X509CertificationRequest};

use super::pool::is_dns_name;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Claim {
    pub node: String,
    /// The host names and addresses that it would serve as.
    pub addresses: Vec<String>,
}

impl Claim {
    /// `None` unless the subject is `O=system:nodes, CN=system:node:NAME`, with no extension but alternative names.
    pub fn read(der: &[u8]) -> Option<Self> {
        let ([], request) = X509CertificationRequest::from_der(der).ok()? else { return None };
        let info = &request.certification_request_info;
        let subject: Vec<_> = info.subject.iter_attributes().collect();
        let text = |oid| subject.iter().find(|part| *part.attr_type() == oid)?.as_str().ok();
        if subject.len() != 2 || text(OID_X509_ORGANIZATION_NAME)? != "system:nodes" {
            return None;
        }
        let node = text(OID_X509_COMMON_NAME)?.strip_prefix("system:node:").filter(|name| is_dns_name(name))?;
        let extensions: Vec<_> = request.requested_extensions().into_iter().flatten().collect();
        let addresses = match (info.attributes().len(), &extensions[..]) {
            (0, _) => Vec::new(),
            (1, [ParsedExtension::SubjectAlternativeName(names)]) => {
                names.general_names.iter().map(address).collect::<Option<_>>()?
            }
            _ => return None,
        };
        Some(Self { node: node.to_owned(), addresses })
    }
}

fn address(name: &GeneralName) -> Option<String> {
    match *name {
        GeneralName::DNSName(name) => Some(name.to_owned()),
        GeneralName::IPAddress(bytes) => {
            let address = <[u8; 4]>::try_from(bytes).map(IpAddr::from);
            Some(address.or_else(|_| <[u8; 16]>::try_from(bytes).map(IpAddr::from)).ok()?.to_string())
        }
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use rcgen::{CertificateParams, DistinguishedName, DnType, KeyPair, KeyUsagePurpose, SanType};

    use super::*;

    fn request(group: &str, claim: &Claim, change: impl FnOnce(&mut CertificateParams)) -> Vec<u8> {
        let mut params = CertificateParams::new(claim.addresses.clone()).unwrap();
        params.distinguished_name = DistinguishedName::new();
        params.distinguished_name.push(DnType::OrganizationName, group);
        params.distinguished_name.push(DnType::CommonName, format!("system:node:{}", claim.node));
        change(&mut params);
        params.serialize_request(&KeyPair::generate().unwrap()).unwrap().der().to_vec()
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn every_name_is_read_or_the_request_is_not(node in "[a-z]{1,250}", address: [u8; 4]) {
            let claim = Claim { addresses: vec![node.clone(), IpAddr::from(address).to_string()], node };
            let read = |group, change: fn(&mut CertificateParams)| Claim::read(&request(group, &claim, change));
            prop_assert_eq!(read("system:nodes", |_| {}), Some(claim.clone()));
            prop_assert_eq!(read("system:masters", |_| {}), None);
            prop_assert_eq!(read("system:nodes", |it| it.distinguished_name.push(DnType::CountryName, "x")), None);
            prop_assert_eq!(read("system:nodes", |it| it.key_usages.push(KeyUsagePurpose::KeyCertSign)), None);
            let with_uri = |it: &mut CertificateParams| it.subject_alt_names.push(SanType::URI("a:b".try_into().unwrap()));
            prop_assert_eq!(read("system:nodes", with_uri), None);
        }
    }
}
