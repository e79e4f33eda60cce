//! `hearth env`.

pub mod outer;
mod proxy;
mod roots;

use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use clap::Args;
use hearth_client::Client;

use crate::LocationOptions;
use crate::folders::Folders;
use crate::serve::advertise::Address;

/// Long enough for `hearth serve & eval "$(hearth env)"`.
const SERVER_TIMEOUT: Duration = Duration::from_secs(3);
/// Nothing listens here, so a probe for Google's metadata server fails at once and never leaves the host.
const REFUSING: &str = "127.0.0.1:1";

#[derive(Args)]
pub struct Options {
    #[command(flatten)]
    location: LocationOptions,
    /// Also reach clients that have Google's host names built in, such as Airflow and the client libraries
    #[arg(long)]
    proxy: bool,
    /// Point them at this server, which may be on another host
    #[arg(long, value_name = "URL", requires = "token_file", conflicts_with = "proxy", value_parser = Address::parse)]
    endpoint: Option<Address>,
    /// A file with a named token, to use in place of the owner's
    #[arg(long, value_name = "FILE", conflicts_with = "proxy")]
    token_file: Option<PathBuf>,
}

pub async fn run(folders: &Folders, options: Options) -> Result<()> {
    let location = options.location.location()?;
    let endpoint = match &options.endpoint {
        Some(address) => address.url(0),
        None => (folders.find_server(SERVER_TIMEOUT).await?)
            .with_context(|| format!("no server is using {}; start one with `hearth serve`", folders.data.display()))?,
    };
    let token = options.token_file.as_deref().map_or_else(|| folders.token(), read_token)?;
    // Terraform shows its token to Google, and so does any group of gcloud's that is not pointed at Hearth.
    let bound_token = match options.token_file {
        None => hearth_kernel::loopback_token(&token),
        Some(_) => Client::new(&endpoint, &token)?.bound_token().await.with_context(|| {
            format!("{endpoint} gave no token for this host (for a private authority, set SSL_CERT_FILE first)")
        })?,
    };
    let at = |path: &str| format!("{endpoint}{path}");

    let mut variables = Vec::new();
    let mut set = |names: &'static str, value: &str| {
        variables.extend(names.split(' ').map(|name| (name.to_owned(), value.to_owned())))
    };
    set("HEARTH_ENDPOINT", &endpoint);
    set("HEARTH_TOKEN", &token);
    set("CLOUDSDK_AUTH_ACCESS_TOKEN GOOGLE_OAUTH_ACCESS_TOKEN", &bound_token);
    set("CLOUDSDK_CORE_ACCOUNT", hearth_kernel::OWNER);
    set("HEARTH_PROJECT CLOUDSDK_CORE_PROJECT GOOGLE_PROJECT GOOGLE_CLOUD_PROJECT", &location.project);
    set("HEARTH_REGION CLOUDSDK_DATAPROC_REGION CLOUDSDK_CONTAINER_AZURE_LOCATION GOOGLE_REGION", &location.region);
    set("CLOUDSDK_API_ENDPOINT_OVERRIDES_DATAPROC CLOUDSDK_API_ENDPOINT_OVERRIDES_GKEMULTICLOUD", &at("/"));
    set("CLOUDSDK_API_ENDPOINT_OVERRIDES_DATAPROCGDC", &at("/"));
    // `gcloud dataproc clusters gke create` asks the Container API about the cluster that it is given.
    set("CLOUDSDK_API_ENDPOINT_OVERRIDES_CONTAINER", &at("/container/"));
    set("CLOUDSDK_API_ENDPOINT_OVERRIDES_STORAGE GOOGLE_STORAGE_CUSTOM_ENDPOINT", &at("/storage/v1/"));
    // Hearth has no Compute API. A refusal from it is better than its token reaching Google's.
    set("CLOUDSDK_API_ENDPOINT_OVERRIDES_COMPUTE GOOGLE_COMPUTE_CUSTOM_ENDPOINT", &at("/compute/v1/"));
    set("GOOGLE_DATAPROC_CUSTOM_ENDPOINT GOOGLE_CONTAINER_AZURE_CUSTOM_ENDPOINT", &at("/v1/"));
    set("GOOGLE_DATAPROC_GDC_CUSTOM_ENDPOINT", &at("/v1/"));
    set("CLOUDSDK_CORE_DISABLE_USAGE_REPORTING CLOUDSDK_COMPONENT_MANAGER_DISABLE_UPDATE_CHECK", "true");
    set("GCE_METADATA_ROOT GCE_METADATA_HOST GCE_METADATA_IP", REFUSING);
    if options.proxy {
        variables.extend(proxy::variables(folders, &endpoint, &location.project)?);
    }

    let mut stdout = std::io::stdout().lock();
    for (name, value) in variables {
        writeln!(stdout, "export {name}='{}'", value.replace('\'', r"'\''"))?;
    }
    Ok(())
}

pub fn read_token(file: &Path) -> Result<String> {
    let text = hearth_client::document::read_text(file).map_err(anyhow::Error::msg);
    let token = text.with_context(|| file.display().to_string())?.trim_start_matches('\u{feff}').trim().to_owned();
    ensure!(!token.is_empty(), "{} is empty", file.display());
    let is_one_word = token.bytes().all(|byte| byte.is_ascii_graphic());
    ensure!(is_one_word, "{} must hold a token and nothing else", file.display());
    Ok(token)
}
