//! The commands that print resources and schemas.

use std::io::{Write, stdout};

use anyhow::{Context, Result};
use clap::{Args, ValueEnum};
use hearth_client::declarative::{Id, Kind, Resource, Resources, Scope, json_schema, to_yaml};
use serde_json::json;

use super::{ServerOptions, show};
use crate::folders::Folders;

#[derive(Args)]
pub struct GetOptions {
    /// Such as cluster, job or bucket [default: every kind]
    #[arg(value_parser = Kind::named)]
    kind: Option<&'static Kind>,
    /// Long or short names [default: all in the project and region]
    #[arg(value_name = "ID")]
    ids: Vec<String>,
    #[arg(short, long, value_enum, default_value_t = Format::Table)]
    output: Format,
    #[command(flatten)]
    server: ServerOptions,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    Table,
    Yaml,
    Json,
}

#[derive(Args)]
pub struct ImportOptions {
    /// Such as cluster, job or bucket
    #[arg(value_parser = Kind::named)]
    kind: &'static Kind,
    /// The long name, or [[PROJECT/]REGION/][PARENT/]NAME
    #[arg(value_name = "ID", required = true)]
    ids: Vec<String>,
    #[command(flatten)]
    server: ServerOptions,
}

pub async fn get(folders: &Folders, options: GetOptions) -> Result<()> {
    let (resources, scope, mut found) = (options.server.connect(folders).await?, options.server.scope(), Vec::new());
    for kind in Kind::ALL.into_iter().filter(|kind| options.kind.is_none_or(|chosen| chosen == *kind)) {
        found.extend(match options.ids.is_empty() {
            true => resources.list(kind, &scope).await?,
            false => named(&resources, kind, &options.ids, &scope).await?,
        });
    }
    let documents = || found.iter().map(Resource::manifest_with_status).collect::<Vec<_>>();
    let text = match options.output {
        Format::Table => show::table(&found),
        Format::Yaml => to_yaml(&documents())?,
        Format::Json if options.ids.len() == 1 => format!("{:#}\n", found[0].manifest_with_status()),
        Format::Json => format!("{:#}\n", json!({"apiVersion": "v1", "kind": "List", "items": documents()})),
    };
    Ok(stdout().write_all(text.as_bytes())?)
}

pub async fn import(folders: &Folders, options: ImportOptions) -> Result<()> {
    let resources = options.server.connect(folders).await?;
    let found = named(&resources, options.kind, &options.ids, &options.server.scope()).await?;
    Ok(stdout().write_all(to_yaml(&found.iter().map(Resource::manifest).collect::<Vec<_>>())?.as_bytes())?)
}

pub fn schema(kinds: &[&'static Kind]) -> Result<()> {
    Ok(writeln!(stdout(), "{:#}", json_schema(if kinds.is_empty() { &Kind::ALL } else { kinds }))?)
}

/// Each must exist.
pub(super) async fn named(
    resources: &Resources,
    kind: &'static Kind,
    ids: &[String],
    scope: &Scope,
) -> Result<Vec<Resource>> {
    let mut found = Vec::new();
    for id in ids {
        let id = Id::parse(kind, id, scope)?;
        found.push(resources.get(&id).await?.with_context(|| format!("there is no {kind} {id}"))?);
    }
    Ok(found)
}
