//! The names that a kubelet's certificate request asks for. Only the shape that kubelets send is read, and nothing is
//! skipped that could hold a name, so that the signer cannot find one which was not checked. It checks the signature.

use std::net::IpAddr;

use super::pool::is_dns_name;

const SEQUENCE: u8 = 0x30;
const SET: u8 = 0x31;
const OID: u8 = 0x06;
const OCTETS: u8 = 0x04;
const UTF8: u8 = 0x0c;
const PRINTABLE: u8 = 0x13;
const ATTRIBUTES: u8 = 0xa0;
const DNS_NAME: u8 = 0x82;
const IP_ADDRESS: u8 = 0x87;
const COMMON_NAME: &[u8] = &[0x55, 4, 3];
const ORGANIZATION: &[u8] = &[0x55, 4, 10];
const ALTERNATIVE_NAMES: &[u8] = &[0x55, 29, 17];
const EXTENSION_REQUEST: &[u8] = &[0x2a, 0x86, 0x48, 0x86, 0xf7, 0x0d, 1, 9, 14];

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Claim {
    pub node: String,
    /// The host names and addresses that it would serve as.
    pub addresses: Vec<String>,
}

impl Claim {
    /// `None` unless the subject is `O=system:nodes, CN=system:node:NAME`, with no extension but alternative names.
    pub fn read(der: &[u8]) -> Option<Self> {
        let [(SEQUENCE, request), _algorithm, _signature] = elements(only(SEQUENCE, der)?)?[..] else { return None };
        let [_version, (SEQUENCE, subject), _key, (ATTRIBUTES, attributes)] = elements(request)?[..] else {
            return None;
        };
        let [(SET, group), (SET, user)] = elements(subject)?[..] else { return None };
        let node = text(COMMON_NAME, user)?.strip_prefix("system:node:").filter(|name| is_dns_name(name))?;
        let addresses = if attributes.is_empty() { Vec::new() } else { addresses(attributes)? };
        (text(ORGANIZATION, group)? == "system:nodes").then(|| Self { node: node.to_owned(), addresses })
    }
}

fn addresses(attributes: &[u8]) -> Option<Vec<String>> {
    let (SET, extensions) = value_of(EXTENSION_REQUEST, attributes)? else { return None };
    let (OCTETS, names) = value_of(ALTERNATIVE_NAMES, only(SEQUENCE, extensions)?)? else { return None };
    let names = elements(only(SEQUENCE, names)?)?.into_iter().map(|name| match name {
        (DNS_NAME, name) => str::from_utf8(name).ok().map(str::to_owned),
        (IP_ADDRESS, bytes) => {
            let address = <[u8; 4]>::try_from(bytes).map(IpAddr::from);
            Some(address.or_else(|_| <[u8; 16]>::try_from(bytes).map(IpAddr::from)).ok()?.to_string())
        }
        _ => None,
    });
    names.collect()
}

fn text<'a>(oid: &[u8], der: &'a [u8]) -> Option<&'a str> {
    let (UTF8 | PRINTABLE, text) = value_of(oid, der)? else { return None };
    str::from_utf8(text).ok()
}

/// Reads one pair of this identifier and a value.
fn value_of<'a>(oid: &[u8], der: &'a [u8]) -> Option<(u8, &'a [u8])> {
    let [(OID, found), value] = elements(only(SEQUENCE, der)?)?[..] else { return None };
    (found == oid).then_some(value)
}

fn only(tag: u8, der: &[u8]) -> Option<&[u8]> {
    let [(found, content)] = elements(der)?[..] else { return None };
    (found == tag).then_some(content)
}

/// The tag and content of each element. None may be longer than 65,535 bytes.
fn elements(mut der: &[u8]) -> Option<Vec<(u8, &[u8])>> {
    let mut found = Vec::new();
    while let [tag, rest @ ..] = der {
        let (length, rest) = match rest {
            _ if tag & 0x1f == 0x1f => return None,
            [length @ ..=0x7f, rest @ ..] | [0x81, length, rest @ ..] => (usize::from(*length), rest),
            [0x82, high, low, rest @ ..] => (usize::from(u16::from_be_bytes([*high, *low])), rest),
            _ => return None,
        };
        let (content, rest) = rest.split_at_checked(length)?;
        found.push((*tag, content));
        der = rest;
    }
    Some(found)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn der(tag: u8, parts: &[&[u8]]) -> Vec<u8> {
        let content = parts.concat();
        let [high, low] = u16::try_from(content.len()).unwrap().to_be_bytes();
        let length = match content.len() {
            ..0x80 => vec![low],
            0x80..0x100 => vec![0x81, low],
            _ => vec![0x82, high, low],
        };
        [vec![tag], length, content].concat()
    }

    fn request(group: &str, node: &str, extensions: &[&[u8]]) -> Vec<u8> {
        let pair = |oid, value: Vec<u8>| der(SEQUENCE, &[&der(OID, &[oid]), &value]);
        let part = |oid, text: &str| der(SET, &[&pair(oid, der(UTF8, &[text.as_bytes()]))]);
        let subject = der(SEQUENCE, &[&part(ORGANIZATION, group), &part(COMMON_NAME, &format!("system:node:{node}"))]);
        let extension = |names: &&[u8]| pair(ALTERNATIVE_NAMES, der(OCTETS, &[&der(SEQUENCE, &[names])]));
        let extensions: Vec<u8> = extensions.iter().flat_map(extension).collect();
        let attributes = der(ATTRIBUTES, &[&pair(EXTENSION_REQUEST, der(SET, &[&der(SEQUENCE, &[&extensions])]))]);
        let empty = der(SEQUENCE, &[]);
        der(SEQUENCE, &[&der(SEQUENCE, &[&[2, 1, 0], &subject, &empty, &attributes]), &empty, &[3, 1, 0]])
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn every_name_is_read_or_the_request_is_not(
            node in "[a-z]{1,250}", address: [u8; 4], place: prop::sample::Index, byte: u8,
        ) {
            let names = [der(DNS_NAME, &[node.as_bytes()]), der(IP_ADDRESS, &[&address])].concat();
            let mut whole = request("system:nodes", &node, &[&names]);
            let addresses = vec![node.clone(), IpAddr::from(address).to_string()];
            prop_assert_eq!(Claim::read(&whole), Some(Claim { node: node.clone(), addresses }));
            prop_assert_eq!(Claim::read(&request("system:masters", &node, &[&names])), None);
            prop_assert_eq!(Claim::read(&request("system:nodes", &node, &[&names, &names])), None);
            prop_assert_eq!(Claim::read(&request("system:nodes", &node, &[&der(0x86, &[b"uri"])])), None);
            let place = place.index(whole.len());
            prop_assert_eq!(Claim::read(&whole[..place]), None);
            whole[place] = byte;
            prop_assert!(Claim::read(&whole).is_none_or(|claim| is_dns_name(&claim.node)));
        }
    }
}
