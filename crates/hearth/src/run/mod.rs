//! `hearth run`.

pub mod follow;
pub mod note;
mod outage;
mod staging;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use clap::Args;
use hearth_aip::location::Location;
use hearth_api::dataproc::workflow_template_placement::Placement;
use hearth_api::dataproc::{InstantiateInlineWorkflowTemplateRequest, WorkflowTemplate};
use hearth_api::longrunning::CancelOperationRequest;
use hearth_api::methods::{CancelOperation, InstantiateInlineWorkflowTemplate};
use hearth_client::Client;
use hearth_engines::ToWorkload;
use hearth_images::Bars;
use hearth_model::{image, workflow};
use tokio::sync::OnceCell;

use self::note::Note;
use self::outage::{is_unanswered, until_answered};
use self::staging::Staging;
use crate::connection::Connection;
use crate::folders::Folders;
use crate::serve::warm;
use crate::signals::Interrupts;
use crate::{LocationOptions, say};

/// What a shell reports for a command that Ctrl-C ended.
const INTERRUPTED: u8 = 130;

#[derive(Args)]
pub struct Options {
    /// A workflow template in gcloud's YAML or JSON. Files that it names by a relative path are staged
    file: PathBuf,
    /// The value of one of the template's parameters
    #[arg(short, long = "parameter", value_name = "NAME=VALUE", value_parser = parameter)]
    parameters: Vec<(String, String)>,
    #[command(flatten)]
    location: LocationOptions,
    #[command(flatten)]
    warm: warm::Options,
}

/// The error of a second Ctrl-C.
#[derive(Debug)]
struct Left;

impl std::fmt::Display for Left {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str("left before the clean-up ended; the server finishes it when it runs")
    }
}

fn parameter(text: &str) -> Result<(String, String)> {
    text.split_once('=').map(|(name, value)| (name.to_owned(), value.to_owned())).context("expected NAME=VALUE")
}

pub async fn run(folders: &Folders, options: Options) -> Result<ExitCode> {
    let (location, id) = (options.location.location()?, uuid::Uuid::new_v4().to_string());
    let mut template = read(&options)?;
    let staging = Staging::plan(&mut template, options.file.parent().unwrap_or(Path::new("")), &location, &id)
        .with_context(|| options.file.display().to_string())?;
    let mut connection = Connection::open(folders, options.warm).await?;
    let (client, is_on_this_host) = (connection.client.clone(), connection.is_on_this_host());
    if is_on_this_host {
        connection.standing_by(install_engines(folders, &template)).await?;
    }

    let mut interrupts = Interrupts::catch()?;
    let note = is_on_this_host.then(|| Note::write(folders, &id, &location, &staging.bucket)).transpose()?;
    let work = async {
        tokio::select! {
            uploaded = staging.upload(&client) => uploaded?,
            () = interrupts.next() => return Ok(ExitCode::from(INTERRUPTED)),
        }
        instantiate(&client, &location, template, &id, &mut interrupts).await.map_err(|error| {
            let fate = match is_on_this_host {
                true => "the state folder's next server cancels the workflow",
                false => "the workflow may still run there, which `hearth status` shows",
            };
            if is_unanswered(&error) { error.context(format!("gave up on the server; {fate}")) } else { error }
        })
    };
    let outcome = connection.standing_by(work).await;
    if outcome.as_ref().is_err_and(|error| error.is::<Left>() && is_on_this_host) {
        return outcome;
    }
    staging.remove(&client).await;
    // After any other end, the server sees to it that the workflow has ended too.
    if let Some(note) = note.filter(|_| matches!(outcome, Ok(ExitCode::SUCCESS))) {
        note.remove();
    }
    tokio::select! {
        closed = connection.close() => closed?,
        () = interrupts.next() => {}
    }
    outcome
}

/// The template with its parameters filled in. What can be refused without a server is refused here.
fn read(options: &Options) -> Result<WorkflowTemplate> {
    let is_misnamed = options.file.extension().is_none_or(|end| end != "yaml" && end != "yml" && end != "json");
    let template = match hearth_client::document::read(&options.file) {
        Err(error) if is_misnamed => {
            bail!("{error}\nFILE is a workflow template in YAML or JSON, whose steps name your scripts.")
        }
        template => template?,
    };
    let mut values = BTreeMap::new();
    for (name, value) in &options.parameters {
        ensure!(values.insert(name.clone(), value.clone()).is_none(), "parameter {name} is given twice");
    }
    let in_file = || options.file.display().to_string();
    workflow::check(&template).with_context(in_file)?;
    let template = workflow::substitute(&template, &values).context("parameters (-p NAME=VALUE)")?;
    for step in &template.jobs {
        hearth_engines::check_job(&workflow::step_job(step))
            .with_context(|| format!("{}: step '{}'", in_file(), step.step_id))?;
    }
    Ok(template)
}

/// The server would do this too, but its progress bars are not on this terminal. A selected cluster's image is not
/// known here.
async fn install_engines(folders: &Folders, template: &WorkflowTemplate) -> Result<()> {
    let placement = template.placement.clone().and_then(|placement| placement.placement);
    let Some(Placement::ManagedCluster(cluster)) = placement else { return Ok(()) };
    let version = cluster.config.and_then(|config| config.software_config).unwrap_or_default().image_version;
    let engine = hearth_engines::engine_of(image::spark_of_image(&image::resolve(&version)?.version));
    let install = folders.cache.ensure(engine, Arc::new(Bars::default())).await?;
    for step in &template.jobs {
        let addon = hearth_engines::addon(&workflow::step_job(step).workload()?);
        if let Some(addon) = addon.filter(|addon| !install.addon(*addon).is_installed()) {
            folders.cache.ensure_addon(engine, addon, Arc::new(Bars::default())).await?;
        }
    }
    Ok(())
}

async fn instantiate(
    client: &Client,
    location: &Location,
    template: WorkflowTemplate,
    id: &str,
    interrupts: &mut Interrupts,
) -> Result<ExitCode> {
    let request = &InstantiateInlineWorkflowTemplateRequest {
        parent: location.to_string(),
        template: Some(template),
        request_id: id.to_owned(),
    };
    let start = || until_answered(|| async { Ok(client.call(InstantiateInlineWorkflowTemplate, request).await?.name) });
    let name = OnceCell::new();
    let mut following =
        std::pin::pin!(async { follow::follow(client, location, name.get_or_try_init(start).await?).await });
    tokio::select! {
        result = &mut following => return result.map(|()| ExitCode::SUCCESS),
        () = interrupts.next() => say("Cancelling. Press Ctrl-C again to leave without waiting."),
    }
    let cancel = async {
        if let Ok(name) = name.get_or_try_init(start).await {
            let request = &CancelOperationRequest { name: name.clone() };
            // The only refusal is that the workflow has just ended, which following it will show.
            let _ = until_answered(|| async { Ok(client.call(CancelOperation, request).await?) }).await;
        }
        std::future::pending().await
    };
    tokio::select! {
        result = &mut following => Ok(result.map_or_else(|error| { say(error); INTERRUPTED.into() }, |()| ExitCode::SUCCESS)),
        never = cancel => never,
        () = interrupts.next() => bail!(Left),
    }
}
