//! The host names of Google's that the proxy answers for.

const MAX_LABEL_BYTES: usize = 63;

/// One service's names under `googleapis.com`. A request that came through the proxy has its own as an extension.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct HostNames {
    pub service: &'static str,
    /// Such as `storage`. In `*-dataproc`, the star stands for any region.
    pub labels: &'static [&'static str],
    /// Whether every path at these hosts is the service's own, as where the first segment is a bucket's name.
    pub is_exclusive: bool,
}

/// The gateway's own, for the token endpoint.
pub(crate) const OAUTH: HostNames = HostNames { service: "oauth2", labels: &["oauth2"], is_exclusive: false };

impl HostNames {
    /// Those that have the host, among the services' and the gateway's own.
    pub fn find(services: &[Self], host: &str) -> Option<Self> {
        let host = host.to_ascii_lowercase();
        let label = host.strip_suffix(".googleapis.com").filter(|label| label.len() <= MAX_LABEL_BYTES)?;
        let is_region = |text: &str| !text.is_empty() && text.bytes().all(|c| c.is_ascii_alphanumeric() || c == b'-');
        let matches = |pattern: &&str| match pattern.strip_prefix('*') {
            Some(end) => label.strip_suffix(end).is_some_and(is_region),
            None => label == *pattern,
        };
        services.iter().chain([&OAUTH]).find(|names| names.labels.iter().any(matches)).copied()
    }
}

#[cfg(test)]
pub(crate) const EXAMPLE: &[HostNames] =
    &[HostNames { service: "dataproc", labels: &["dataproc", "*-dataproc"], is_exclusive: false }];

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_whole_host_names_are_served() {
        let service = |host: &str| HostNames::find(EXAMPLE, host).map(|names| names.service);
        for (label, expected) in [("US-central1-dataproc", "dataproc"), ("dataproc", "dataproc"), ("oauth2", "oauth2")]
        {
            assert_eq!(service(&format!("{label}.googleapis.com")), Some(expected), "{label}");
        }
        for label in ["bigquery", "-dataproc", "a.b-dataproc", "*-dataproc", "a.dataproc", "dataproc.googleapis.com.x"]
        {
            assert_eq!(service(&format!("{label}.googleapis.com")), None, "{label}");
        }
        assert_eq!(service("dataproc.googleapis.com.invalid"), None);
    }
}
