//! The variables that `--proxy` adds.

use std::collections::BTreeSet;
use std::env;

use anyhow::{Context, Result};
use hearth_gateway::proxy_credential;

use super::{outer, roots};
use crate::folders::Folders;
use crate::say;
use crate::server::services;

/// Clients disagree on which of these comes first, so all are set.
pub(super) const PROXIES: [&str; 3] = ["HTTPS_PROXY", "https_proxy", "grpc_proxy"];
const EXEMPTIONS: [&str; 3] = ["NO_PROXY", "no_proxy", "no_grpc_proxy"];

pub(super) fn variables(folders: &Folders, endpoint: &str, project: &str) -> Result<Vec<(String, String)>> {
    let keys = folders.proxy_keys()?;
    let key_file = keys.ensure_key_file(project, endpoint).context("could not make the service account's key")?;
    let url = endpoint.replacen("://", &format!("://{}@", proxy_credential(&folders.token()?)), 1);
    let exempt = exemptions(&EXEMPTIONS.map(|name| env::var(name).unwrap_or_default()).join(","));

    let mut variables = vec![
        ("GOOGLE_APPLICATION_CREDENTIALS".to_owned(), key_file.display().to_string()),
        ("AIRFLOW_CONN_GOOGLE_CLOUD_DEFAULT".to_owned(), "google-cloud-platform://".to_owned()),
    ];
    // gcsfs, with which pandas and Dask read gs://, takes the key but not the proxy.
    variables.extend(["FSSPEC_GS_ENDPOINT_URL", "FSSPEC_GCS_ENDPOINT_URL"].map(|name| (name.into(), endpoint.into())));
    variables.extend(PROXIES.map(|name| (name.to_owned(), url.clone())));
    variables.extend(EXEMPTIONS.map(|name| (name.to_owned(), exempt.clone())));
    variables.extend(roots::variables(&keys)?);
    variables.extend(outer::saved());
    Ok(variables)
}

/// The user's hosts that skip the proxy, with loopback, and without any that would send Hearth's calls to Google.
fn exemptions(own: &str) -> String {
    let entries = own.split([',', ' ']).filter(|entry| !entry.is_empty()).chain(["localhost", "127.0.0.1", "::1"]);
    let (dropped, kept): (Vec<_>, Vec<_>) = BTreeSet::from_iter(entries).into_iter().partition(|entry| {
        let name = entry.trim_start_matches(['*', '.']).trim_end_matches(":443").to_ascii_lowercase();
        ["", "com", "googleapis.com"].contains(&name.as_str()) || services::is_served(&name)
    });
    for entry in dropped {
        say(format_args!("Left '{entry}' out of NO_PROXY, as it covers hosts that Hearth serves."));
    }
    kept.join(",")
}

#[cfg(test)]
mod tests {
    use super::exemptions;

    #[test]
    fn no_exemption_covers_a_served_host() {
        let own =
            "*, .googleapis.com,*.GoogleAPIs.com,storage.googleapis.com:443,bigquery.googleapis.com,.corp,localhost";
        let kept = exemptions(own);
        assert_eq!(kept, ".corp,127.0.0.1,::1,bigquery.googleapis.com,localhost");
        assert_eq!(exemptions(&kept), kept);
    }
}
