//! The `hearth` command.

mod admin;
mod browse;
mod connection;
mod declare;
mod doctor;
mod down;
mod engines;
mod env;
mod folders;
mod java;
mod log;
mod logs;
mod node_config;
mod run;
mod serve;
mod server;
mod signals;
mod span;
mod status;
mod table;

use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use clap::{Args, CommandFactory, Parser, Subcommand};
use console::style;
use hearth_aip::location::Location;
use hearth_client::declarative::Kind;

use crate::folders::Folders;

const EXAMPLES: &str = "Examples:
  hearth run workflow.yaml              Run a workflow
  hearth console                        See what has run, in a browser
  hearth serve & eval \"$(hearth env)\"   Point gcloud and Terraform at a server
  hearth down                           Stop everything";

/// Google Cloud Dataproc on your own machines
#[derive(Parser)]
#[command(name = "hearth", bin_name = "hearth", version, after_help = EXAMPLES)]
struct Cli {
    #[command(flatten)]
    folders: folders::Options,
    #[command(flatten)]
    log: log::Options,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run a workflow template to its end, on the running server or on one started for it
    #[command(after_help = "Example:\n  hearth run workflow.yaml -p DAY=2030-01-31")]
    Run(run::Options),
    /// Serve the Dataproc and Cloud Storage APIs, and the console
    #[command(
        after_help = "Examples:\n  hearth serve\n  hearth serve --listen 0.0.0.0:7470 --advertise https://hearth.example:7470"
    )]
    Serve(serve::Options),
    /// Open the console in a browser, signed in. With no server running, serve it until Ctrl-C
    #[command(after_help = "Examples:\n  hearth console\n  hearth console --print --project sales")]
    Console(browse::Options),
    /// Show the server, its clusters and the work that is running, in every project
    #[command(after_help = "Example:\n  hearth status")]
    Status,
    /// Print the driver output of a job, a workflow's step, a whole workflow, a batch or a GDC application
    #[command(
        after_help = "Examples:\n  hearth logs            The latest job\n  hearth logs --list     The latest jobs, and how each ended\n  hearth logs -f count   The latest run of the step `count`, until it ends"
    )]
    Logs(logs::Options),
    /// Cancel all work, and stop the clusters and the server. Nothing is deleted but workflows' managed clusters
    #[command(after_help = "Example:\n  hearth down")]
    Down,
    /// Print the variables that point gcloud, Terraform and hearth at the running server
    #[command(after_help = "Example:\n  eval \"$(hearth env)\"")]
    Env(env::Options),
    /// Show what applying manifests would change
    #[command(after_help = "Example:\n  hearth plan -f resources/ --detailed-exitcode")]
    Plan(declare::PlanOptions),
    /// Create, update and replace resources until they are as their manifests say
    #[command(after_help = "Example:\n  hearth apply -f resources/")]
    Apply(declare::ApplyOptions),
    /// Delete the resources of manifests, or those of a kind
    #[command(after_help = "Examples:\n  hearth delete -f resources/\n  hearth delete jobs --all")]
    Delete(declare::DeleteOptions),
    /// Show resources and their states
    #[command(after_help = "Example:\n  hearth get cluster demo -o yaml")]
    Get(declare::GetOptions),
    /// Print the manifest of a resource that exists
    #[command(after_help = "Example:\n  hearth import cluster demo > demo.yaml")]
    Import(declare::ImportOptions),
    /// Print the JSON Schema of manifests, for an editor
    #[command(after_help = "Example:\n  hearth schema > hearth.schema.json")]
    Schema {
        /// Only these kinds
        #[arg(value_parser = Kind::named)]
        kinds: Vec<&'static Kind>,
    },
    /// Print a shell's completions for hearth
    #[command(after_help = "Example:\n  source <(hearth completions bash)")]
    Completions { shell: clap_complete::Shell },
    /// Show and pre-fetch engines
    #[command(subcommand, after_help = "Examples:\n  hearth engines list\n  hearth engines install spark-3.5 hadoop")]
    Engines(engines::Command),
    /// Write the files that a kubelet joins a node pool with, and print its command
    #[command(after_help = "Example:\n  hearth node-config workers --cluster demo --output /etc/hearth-node")]
    NodeConfig(node_config::Options),
    /// Make, list and revoke named tokens
    #[command(subcommand, after_help = "Example:\n  hearth tokens create ana@example.com --role sales=editor")]
    Tokens(admin::tokens::Command),
    /// Print the audit log, newest first, with a line of JSON for each change and refusal
    #[command(after_help = "Example:\n  hearth audit --caller ana@example.com --limit 20")]
    Audit(admin::audit::Options),
    /// Show and forget the servers that share a PostgreSQL database
    #[command(subcommand, after_help = "Example:\n  hearth servers list")]
    Servers(admin::servers::Command),
    /// Write the running server's resources, objects and keys to a file, as of one instant
    #[command(after_help = "Example:\n  hearth backup hearth.tar")]
    Backup { file: PathBuf },
    /// Make a new state folder from a backup
    #[command(after_help = "Example:\n  hearth restore hearth.tar --data-dir /srv/hearth")]
    Restore(admin::backup::RestoreOptions),
    /// Check this host, and say what to fix
    #[command(after_help = "Example:\n  hearth doctor")]
    Doctor(doctor::Options),
    /// Supervise one process for the server
    #[command(hide = true)]
    Shim { folder: PathBuf },
    /// Run a driver or an executor, in a warm JVM if one fits
    #[command(hide = true)]
    Java(java::Options),
}

#[derive(Args)]
struct LocationOptions {
    /// Any project id exists on first use
    #[arg(long, env = "HEARTH_PROJECT", default_value = "local")]
    project: String,
    /// Any region exists on first use
    #[arg(long, env = "HEARTH_REGION", default_value = "us-central1")]
    region: String,
}

impl LocationOptions {
    fn location(&self) -> Result<Location> {
        Ok(Location::new(&self.project, &self.region)?)
    }
}

fn main() -> ExitCode {
    let cli = match Cli::try_parse() {
        Ok(cli) => cli,
        // Clap's own code for a mistake is the one that says that a plan has changes.
        Err(error) if error.use_stderr() && std::env::args_os().any(|word| word == "--detailed-exitcode") => {
            let _ = error.print();
            return ExitCode::FAILURE;
        }
        Err(error) => error.exit(),
    };
    dispatch(cli).unwrap_or_else(|error| {
        say(format_args!("{} {error:#}", style("error:").red().bold().for_stderr()));
        ExitCode::FAILURE
    })
}

fn dispatch(cli: Cli) -> Result<ExitCode> {
    if !matches!(cli.command, Command::Shim { .. } | Command::Java(_)) {
        cli.log.start();
    }
    let folders = || env::outer::restore().and_then(|()| Folders::new(&cli.folders));
    match cli.command {
        Command::Shim { folder } => hearth_runtime::shim::run(&folder)?,
        Command::Java(options) => match java::run(options)? {},
        Command::Run(options) => return block_on(run::run(&folders()?, options)),
        Command::Serve(options) => block_on(serve::run(&folders()?, options))?,
        Command::Console(options) => block_on(browse::run(&folders()?, options))?,
        Command::Status => return block_on(status::run(&folders()?)),
        Command::Logs(options) => block_on(logs::run(&folders()?, options))?,
        Command::Down => block_on(down::run(&folders()?))?,
        // So that `eval "$(hearth env)"` fails too, and a script does not go on to use Google's own service.
        Command::Env(options) => {
            folders().and_then(|folders| block_on(env::run(&folders, options))).inspect_err(|_| {
                let _ = writeln!(std::io::stdout(), "false");
            })?
        }
        Command::Plan(options) => return block_on(declare::plan(&folders()?, options)),
        Command::Apply(options) => block_on(declare::apply(&folders()?, options))?,
        Command::Delete(options) => block_on(declare::delete(&folders()?, options))?,
        Command::Get(options) => block_on(declare::get(&folders()?, options))?,
        Command::Import(options) => block_on(declare::import(&folders()?, options))?,
        Command::Schema { kinds } => declare::schema(&kinds)?,
        Command::Completions { shell } => {
            // The generator panics on a closed pipe.
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "hearth", &mut script);
            std::io::stdout().write_all(&script)?;
        }
        Command::NodeConfig(options) => block_on(node_config::run(&folders()?, options))?,
        Command::Tokens(command) => block_on(admin::tokens::run(&folders()?, command))?,
        Command::Audit(options) => block_on(admin::audit::run(&folders()?, options))?,
        Command::Servers(command) => block_on(admin::servers::run(&folders()?, command))?,
        Command::Backup { file } => block_on(admin::backup::back_up(&folders()?, &file))?,
        Command::Restore(options) => block_on(admin::backup::restore(&folders()?, options))?,
        Command::Doctor(options) => return block_on(doctor::run(&folders()?, options)),
        Command::Engines(command) => block_on(engines::run(&folders()?, command))?,
    }
    Ok(ExitCode::SUCCESS)
}

fn block_on<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    serve::service::raise_open_files();
    // Handlers and passes hold whole resources, and an unoptimised build's frames come near the usual 2 MiB.
    let runtime = tokio::runtime::Builder::new_multi_thread().enable_all().thread_stack_size(8 << 20).build()?;
    let result = runtime.block_on(work);
    // A thread may be waiting for a lock that another process holds.
    runtime.shutdown_background();
    result
}

/// A line on stderr. A closed terminal must not stop a clean-up, so this cannot fail.
fn say(line: impl std::fmt::Display) {
    let _ = writeln!(std::io::stderr(), "{line}");
}
