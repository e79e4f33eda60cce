//! `hearth plan`, `apply`, `delete`, `get`, `import` and `schema`.

mod change;
mod read;
mod show;

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use clap::Args;
use hearth_client::Client;
use hearth_client::declarative::{Manifests, Resources, Scope};

pub use self::change::{ApplyOptions, DeleteOptions, PlanOptions, apply, delete, plan};
pub use self::read::{GetOptions, ImportOptions, get, import, schema};
use crate::folders::Folders;
use crate::{LocationOptions, say};

/// Which server, and where in it.
#[derive(Args)]
pub struct ServerOptions {
    /// The server, or https://dataproc.googleapis.com for Google's [default: HEARTH_ENDPOINT, or the running one]
    #[arg(long, value_name = "URL")]
    endpoint: Option<String>,
    /// A file with the token for --endpoint [default: the variable HEARTH_TOKEN]
    #[arg(long, value_name = "FILE", requires = "endpoint")]
    token_file: Option<PathBuf>,
    #[command(flatten)]
    location: LocationOptions,
}

impl ServerOptions {
    fn scope(&self) -> Scope {
        Scope::new(&self.location.project, &self.location.region)
    }

    async fn connect(&self, folders: &Folders) -> Result<Resources> {
        let (endpoint, token) = match &self.endpoint {
            Some(endpoint) => (endpoint.clone(), self.token(folders, endpoint).await?),
            None => folders.running_server().await?,
        };
        ensure!(endpoint.contains("://"), "--endpoint must be a URL, such as https://{endpoint}");
        Ok(Resources::new(Client::new(&endpoint, &token)?))
    }

    async fn token(&self, folders: &Folders, endpoint: &str) -> Result<String> {
        if let Some(file) = &self.token_file {
            return crate::env::read_token(file);
        }
        let is_endpoint = |other: &str| other.trim_end_matches('/') == endpoint.trim_end_matches('/');
        if folders.find_server(Duration::ZERO).await?.is_some_and(|own| is_endpoint(&own)) {
            return folders.token();
        }
        // After `hearth env`, the variable holds another server's token, which this one must not be shown.
        let is_anothers = std::env::var("HEARTH_ENDPOINT").is_ok_and(|named| !named.is_empty() && !is_endpoint(&named));
        ensure!(
            !is_anothers,
            "HEARTH_TOKEN is for HEARTH_ENDPOINT, not {endpoint}; give --token-file, or unset HEARTH_ENDPOINT"
        );
        std::env::var("HEARTH_TOKEN").context("--endpoint needs a token, in --token-file or HEARTH_TOKEN")
    }

    fn read(&self, paths: &[PathBuf]) -> Result<Manifests> {
        let manifests = Manifests::read(paths, &self.scope())?;
        manifests.notices().iter().for_each(|notice| say(format_args!("notice: {notice}")));
        ensure!(!manifests.all().is_empty(), "the files have no document of a kind that Hearth manages");
        Ok(manifests)
    }
}
