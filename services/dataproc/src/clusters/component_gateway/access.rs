//! Who may see a cluster's pages, and from where.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use hearth_aip::{Code, Error, Result};
use hearth_execution::{Execution, Request};
use hearth_kernel::Authorizer;

use http::HeaderMap;
use http::header::{AUTHORIZATION, HOST, ORIGIN, REFERER, USER_AGENT};
use http::request::Parts;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Intent {
    /// The owner, a program of theirs or one of the gateway's own pages made the request.
    Owners,
    /// The owner's browser added the password to a request that another site may have made.
    Doubtful,
}

/// Browsers use Basic, and not a cookie, because a cookie would go to every port of the host.
pub(super) async fn admit(authorizer: Authorizer<Execution>, request: &Parts) -> Result<(Request, Intent)> {
    let (ctx, intent) = match (authorizer.require_token(), password(&request.headers)) {
        (Ok(ctx), _) => (Some(ctx), Intent::Owners),
        (Err(error), _) if error.code != Code::Unauthenticated => return Err(error),
        // Any but an admin's is a wrong password, for which a browser asks again.
        (_, Some(token)) => (authorizer.with_token(&token).await?.filter(|it| it.caller().is_admin()), intent(request)),
        (_, None) => (None, Intent::Doubtful),
    };
    let advice = "Give the server's token (HEARTH_TOKEN in `hearth env`) as a bearer token, or as any user's password.";
    let ctx = ctx.ok_or_else(|| Error::new(Code::Unauthenticated, advice))?;
    // Through YARN's, code can be run on the host.
    ctx.require_admin("see a cluster's web pages").map(|()| (ctx, intent))
}

fn password(headers: &HeaderMap) -> Option<String> {
    let (scheme, encoded) = headers.get(AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    let pair = BASE64_STANDARD.decode(encoded.trim()).ok().filter(|_| scheme.eq_ignore_ascii_case("basic"))?;
    Some(str::from_utf8(&pair).ok()?.split_once(':')?.1.trim().to_owned())
}

/// The method says nothing: Spark kills a job, and HDFS deletes files, on a GET.
fn intent(request: &Parts) -> Intent {
    let header = |name: &str| request.headers.get(name).map(|value| value.to_str().unwrap_or_default());
    let is_owners = match (header("sec-fetch-site"), header(ORIGIN.as_str()).or(header(REFERER.as_str()))) {
        (Some(site), _) => matches!(site, "same-origin" | "none"),
        // Browsers send no Sec-Fetch-Site over plain HTTP to another host.
        (None, Some(page)) => {
            let host = header(HOST.as_str()).or(request.uri.authority().map(|authority| authority.as_str()));
            host.is_some() && page.split('/').nth(2) == host
        }
        // A page can hide where a request comes from, and cannot hide that a browser made it.
        (None, None) => !header(USER_AGENT.as_str()).is_some_and(|agent| agent.starts_with("Mozilla/")),
    };
    if is_owners { Intent::Owners } else { Intent::Doubtful }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn request(headers: &[(&str, &str)]) -> Parts {
        let start = http::Request::get("/").header(HOST, "hearth.test:7470");
        let request = headers.iter().fold(start, |request, (name, value)| request.header(*name, *value));
        request.body(()).unwrap().into_parts().0
    }

    #[test]
    fn only_the_gateways_own_origin_speaks_for_the_owner() {
        for (header, expected) in [
            (("sec-fetch-site", "same-origin"), Intent::Owners),
            (("sec-fetch-site", "none"), Intent::Owners),
            (("sec-fetch-site", "same-site"), Intent::Doubtful),
            (("sec-fetch-site", "cross-site"), Intent::Doubtful),
            (("referer", "http://hearth.test:7470/gateway/a/"), Intent::Owners),
            (("referer", "http://hearth.test:8080/hearth.test:7470"), Intent::Doubtful),
            (("origin", "http://hearth.test:7470"), Intent::Owners),
            (("origin", "null"), Intent::Doubtful),
            (("user-agent", "curl/8"), Intent::Owners),
            (("user-agent", "Mozilla/5.0"), Intent::Doubtful),
        ] {
            assert_eq!(intent(&request(&[header])), expected, "{header:?}");
        }
    }

    #[test]
    fn the_password_follows_any_user() {
        let given = |value: &str| password(&request(&[("authorization", value)]).headers);
        assert_eq!(given(&format!("basic {}", BASE64_STANDARD.encode(":a:b"))).as_deref(), Some("a:b"));
        assert_eq!(given(&format!("Bearer {}", BASE64_STANDARD.encode("me:a"))), None);
        assert_eq!(given("Basic ?"), None);
    }
}
