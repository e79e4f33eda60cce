//! The commands that compare files with the server, and change it.

use std::io::{IsTerminal, Write, stderr, stdin};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, ensure};
use clap::Args;
use hearth_client::declarative::{Action, Id, Kind};

use super::ServerOptions;
use super::show::{self, Progress};
use crate::folders::Folders;
use crate::say;

const HAS_CHANGES: u8 = 2;

#[derive(Args)]
pub struct Files {
    /// A file of manifests, a folder of them, or - for the standard input
    #[arg(short, long = "file", value_name = "PATH", required = true, num_args = 1..)]
    files: Vec<PathBuf>,
    #[command(flatten)]
    server: ServerOptions,
}

#[derive(Args)]
pub struct PlanOptions {
    #[command(flatten)]
    input: Files,
    /// Exit with 2 if there are changes
    #[arg(long)]
    detailed_exitcode: bool,
}

#[derive(Args)]
pub struct ApplyOptions {
    #[command(flatten)]
    input: Files,
    /// Replace resources without asking
    #[arg(short, long)]
    yes: bool,
}

#[derive(Args)]
pub struct DeleteOptions {
    /// Such as cluster, job or bucket
    #[arg(required_unless_present = "files", conflicts_with = "files", value_parser = Kind::named)]
    kind: Option<&'static Kind>,
    /// Long or short names
    #[arg(value_name = "ID", required_unless_present_any = ["files", "all"])]
    ids: Vec<String>,
    /// Every one of the kind in the project and region
    #[arg(long, requires = "kind", conflicts_with = "ids")]
    all: bool,
    /// Cancel work that is running, and delete buckets' objects. Files say so with forceDelete and forceDestroy
    #[arg(long, conflicts_with = "files")]
    force: bool,
    /// The resources of a file of manifests, a folder of them, or - for the standard input
    #[arg(short, long = "file", value_name = "PATH", num_args = 1..)]
    files: Vec<PathBuf>,
    #[command(flatten)]
    server: ServerOptions,
}

pub async fn plan(folders: &Folders, options: PlanOptions) -> Result<ExitCode> {
    let Files { files, server } = &options.input;
    let manifests = server.read(files)?;
    let plan = server.connect(folders).await?.plan(&manifests).await?;
    show::plan(&plan)?;
    Ok(if options.detailed_exitcode && plan.has_changes() { HAS_CHANGES.into() } else { ExitCode::SUCCESS })
}

pub async fn apply(folders: &Folders, options: ApplyOptions) -> Result<()> {
    let Files { files, server } = &options.input;
    let (manifests, resources) = (server.read(files)?, server.connect(folders).await?);
    let plan = resources.plan(&manifests).await?;
    show::plan(&plan)?;
    if plan.count(Action::Replace) > 0 && !options.yes {
        confirm()?;
    }
    let progress = Progress::default();
    Ok(resources.apply(&plan, &|id, event| progress.show(id, event)).await?)
}

fn confirm() -> Result<()> {
    ensure!(stdin().is_terminal(), "a replacement deletes a resource, and there is no terminal to ask on; give --yes");
    write!(stderr(), "A replacement deletes the resource, with what it holds. Go on? [y/N] ")?;
    let mut answer = String::new();
    stdin().read_line(&mut answer)?;
    ensure!(["y", "yes"].contains(&answer.trim().to_lowercase().as_str()), "nothing was changed");
    Ok(())
}

pub async fn delete(folders: &Folders, options: DeleteOptions) -> Result<()> {
    let DeleteOptions { kind, ids, all, force, files, server } = options;
    let (progress, scope) = (Progress::default(), server.scope());
    let show = |id: &Id, event| progress.show(id, event);
    let Some(kind) = kind else {
        let (manifests, resources) = (server.read(&files)?, server.connect(folders).await?);
        let plan = resources.plan_deletion(&manifests).await?;
        show::plan(&plan)?;
        return Ok(resources.apply(&plan, &show).await?);
    };
    let resources = server.connect(folders).await?;
    if all {
        let count = resources.delete_all(kind, &scope, force, &show).await?;
        say(format_args!("Deleted {count}."));
        return Ok(());
    }
    let found = super::read::named(&resources, kind, &ids, &scope).await?;
    let ids: Vec<Id> = found.into_iter().map(|resource| resource.id).collect();
    Ok(resources.delete_each(&ids, force, &show).await?)
}
