//! `hearth env`.

pub mod outer;
mod proxy;
mod roots;

use std::io::Write;
use std::time::Duration;

use anyhow::{Context, Result};
use clap::Args;

use crate::LocationOptions;
use crate::folders::Folders;

/// Long enough for `hearth serve & eval "$(hearth env)"`.
const PATIENCE: Duration = Duration::from_secs(3);
/// Nothing listens here, so a probe for Google's metadata server fails at once and never leaves the host.
const REFUSING: &str = "127.0.0.1:1";

#[derive(Args)]
pub struct Options {
    #[command(flatten)]
    location: LocationOptions,
    /// Also reach clients that have Google's host names built in, such as Airflow and the client libraries
    #[arg(long)]
    proxy: bool,
}

pub async fn run(folders: &Folders, options: Options) -> Result<()> {
    let location = options.location.location()?;
    let endpoint = folders.find_server(PATIENCE).await?;
    let endpoint = endpoint
        .with_context(|| format!("no server is using {}; start one with `hearth serve`", folders.data.display()))?;
    let token = folders.token()?;
    let at = |path: &str| format!("{endpoint}{path}");

    let mut variables = Vec::new();
    let mut set = |names: &'static str, value: &str| {
        variables.extend(names.split(' ').map(|name| (name.to_owned(), value.to_owned())))
    };
    set("HEARTH_ENDPOINT", &endpoint);
    set("HEARTH_TOKEN CLOUDSDK_AUTH_ACCESS_TOKEN", &token);
    set("CLOUDSDK_CORE_ACCOUNT", hearth_control::OWNER);
    set("GOOGLE_OAUTH_ACCESS_TOKEN", &hearth_control::loopback_token(&token));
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
