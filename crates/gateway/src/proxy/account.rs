//! The installation's service account: its key file, and the JSON Web Tokens that the key signs.

use std::time::{SystemTime, UNIX_EPOCH};

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD as BASE64;
use hearth_aip::{Code, Error, Result};
use http::Uri;
use rcgen::{KeyPair, PKCS_RSA_SHA256, SigningKey};
use serde_json::{Value, json};

use crate::hosts::{HostNames, OAUTH};

/// Under a reserved name, so that it can be nobody's real account.
const EMAIL: &str = "owner@hearth.invalid";
/// The seconds for which a token is good, which is also the most that Google allows an assertion.
pub(crate) const LIFETIME: u64 = 3600;
/// How many seconds a client's clock may be ahead.
const SKEW: u64 = 300;
const MAX_TOKEN_BYTES: usize = 8 << 10;

#[derive(Clone, Copy, Debug)]
pub(crate) enum Purpose<'a> {
    /// An assertion, for the token endpoint.
    Exchange,
    /// A bearer token, for an API.
    Call(&'a [HostNames]),
}

pub(crate) struct Account(pub(crate) KeyPair);

impl Account {
    /// In the format of Google's service-account keys.
    pub(crate) fn key_file(&self, project: &str, token_uri: &str) -> String {
        let file = json!({
            "type": "service_account",
            "project_id": project,
            "private_key_id": super::fingerprint(self.0.public_key_raw()),
            "private_key": self.0.serialize_pem(),
            "client_email": EMAIL,
            "client_id": "0",
            "token_uri": token_uri,
        });
        format!("{file:#}\n")
    }

    pub(crate) fn generate() -> std::result::Result<KeyPair, rcgen::Error> {
        KeyPair::generate_for(&PKCS_RSA_SHA256)
    }

    /// The same kind of token that a client signs for itself, so the server has nothing to remember.
    pub(crate) fn access_token(&self, now: SystemTime) -> Result<String> {
        let (now, scope) = (seconds(now), "https://www.googleapis.com/auth/cloud-platform");
        let claims = json!({"iss": EMAIL, "sub": EMAIL, "scope": scope, "iat": now, "exp": now + LIFETIME});
        self.sign(&json!({"alg": "RS256", "typ": "JWT"}), &claims)
    }

    fn sign(&self, header: &Value, claims: &Value) -> Result<String> {
        let signed = format!("{}.{}", BASE64.encode(header.to_string()), BASE64.encode(claims.to_string()));
        let signature = self.0.sign(signed.as_bytes()).map_err(Error::internal)?;
        Ok(format!("{signed}.{}", BASE64.encode(signature)))
    }

    pub(crate) fn verify(&self, token: &str, purpose: Purpose, now: SystemTime) -> Result<()> {
        require(token.len() <= MAX_TOKEN_BYTES, &format!("is longer than {MAX_TOKEN_BYTES} bytes"))?;
        let malformed = || refusal("is not a JSON Web Token");
        let (signed, signature) = token.rsplit_once('.').ok_or_else(malformed)?;
        let (header, claims) = signed.split_once('.').ok_or_else(malformed)?;
        // Older releases of google-auth pad each part.
        let decode = |part: &str| BASE64.decode(part.trim_end_matches('=')).map_err(|_| malformed());
        let parse = |part| serde_json::from_slice::<Value>(&decode(part)?).map_err(|_| malformed());

        require(parse(header)?["alg"] == "RS256", "must have the algorithm RS256")?;
        let key = aws_lc_rs::signature::UnparsedPublicKey::new(
            &aws_lc_rs::signature::RSA_PKCS1_2048_8192_SHA256,
            self.0.public_key_raw(),
        );
        let genuine = key.verify(signed.as_bytes(), &decode(signature)?).is_ok();
        require(genuine, "has a signature that is not from this server's key")?;

        let (claims, now) = (parse(claims)?, seconds(now));
        require(claims["iss"] == EMAIL, &format!("must have the issuer {EMAIL}"))?;
        let expiry = claims["exp"].as_u64().ok_or_else(|| refusal("has no expiry"))?;
        require(now < expiry, "has expired")?;
        require(expiry <= now + LIFETIME + SKEW, "must expire within an hour")?;
        let begun =
            |name: &str| claims.get(name).is_none_or(|time| time.as_u64().is_some_and(|time| time <= now + SKEW));
        require(begun("iat") && begun("nbf"), "is not valid yet")?;

        let audience = claims["aud"].as_str().filter(|audience| !audience.is_empty()).map(str::parse::<Uri>);
        let for_us = match (purpose, audience) {
            (Purpose::Exchange, Some(Ok(audience))) => audience.path() == crate::token::PATH,
            (Purpose::Call(hosts), Some(Ok(audience))) => {
                audience.host().and_then(|host| HostNames::find(hosts, host)).is_some_and(|names| names != OAUTH)
            }
            (Purpose::Call(_), None) => claims["scope"].is_string(),
            _ => false,
        };
        require(for_us, "has another service as its audience")
    }
}

fn seconds(time: SystemTime) -> u64 {
    time.duration_since(UNIX_EPOCH).unwrap_or_default().as_secs()
}

pub(super) fn refusal(fault: &str) -> Error {
    Error::new(Code::Unauthenticated, format!("The service account's token {fault}."))
}

fn require(holds: bool, fault: &str) -> Result<()> {
    if holds { Ok(()) } else { Err(refusal(fault)) }
}

#[cfg(test)]
mod tests {
    use std::sync::LazyLock;
    use std::time::Duration;

    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;
    use crate::hosts::EXAMPLE;

    static ACCOUNT: LazyLock<Account> = LazyLock::new(|| Account(Account::generate().unwrap()));

    fn at(seconds: u64) -> SystemTime {
        UNIX_EPOCH + Duration::from_secs(seconds)
    }

    #[test]
    fn an_access_token_lasts_an_hour_and_cannot_be_exchanged_for_another() {
        let token = ACCOUNT.access_token(at(1000)).unwrap();
        ACCOUNT.verify(&token, Purpose::Call(EXAMPLE), at(4599)).unwrap();
        assert!(ACCOUNT.verify(&token, Purpose::Call(EXAMPLE), at(4600)).unwrap_err().message.contains("expired"));
        assert!(ACCOUNT.verify(&token, Purpose::Exchange, at(1000)).unwrap_err().message.contains("audience"));
    }

    #[test]
    fn each_claim_is_checked() {
        let verify = |name: &str, value: Value| {
            let mut claims = json!({"iss": EMAIL, "aud": "https://dataproc.googleapis.com/", "exp": 2000});
            claims[name] = value;
            ACCOUNT.verify(&ACCOUNT.sign(&json!({"alg": "RS256"}), &claims).unwrap(), Purpose::Call(EXAMPLE), at(1000))
        };
        verify("iat", json!(1000)).unwrap();
        for (name, value, fault) in [
            ("iss", json!("other@hearth.invalid"), "issuer"),
            ("exp", Value::Null, "no expiry"),
            ("exp", json!(u64::MAX), "within an hour"),
            ("iat", json!(1900), "not valid yet"),
            ("nbf", json!(1900), "not valid yet"),
            ("aud", json!("https://bigquery.googleapis.com/"), "audience"),
            ("aud", json!("https://oauth2.googleapis.com/token"), "audience"),
            ("aud", Value::Null, "audience"),
        ] {
            assert!(verify(name, value).unwrap_err().message.contains(fault), "{name}");
        }
    }

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

        #[test]
        fn no_change_to_a_token_is_accepted(place: prop::sample::Index, text in "[A-Za-z0-9._é-]{0,3}") {
            let token = ACCOUNT.access_token(at(1000)).unwrap();
            let (mut changed, place) = (token.clone(), place.index(token.len()));
            changed.replace_range(place..=place, &text);
            prop_assert_eq!(ACCOUNT.verify(&changed, Purpose::Call(EXAMPLE), at(1000)).is_ok(), changed == token);
        }
    }
}
