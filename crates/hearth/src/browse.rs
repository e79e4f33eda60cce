//! `hearth console`.

use std::io::{Write, stdout};

use anyhow::{Context, Result};
use clap::Args;
use hearth_aip::location::Location;
use hearth_client::Client;
use hearth_console::{LOOPBACK_HOST, ROOT};
use reqwest::Method;
use url::Url;

use crate::admin::{answer, text};
use crate::connection::Connection;
use crate::folders::Folders;
use crate::serve::advertise::Address;
use crate::serve::warm;
use crate::signals::Interrupts;
use crate::{LocationOptions, say};

/// In the state folder.
const REDIRECT: &str = "console.html";

#[derive(Args)]
pub struct Options {
    /// Only print the link
    #[arg(long)]
    print: bool,
    #[command(flatten)]
    location: LocationOptions,
    #[command(flatten)]
    warm: warm::Options,
}

pub async fn run(folders: &Folders, options: Options) -> Result<()> {
    let location = options.location.location()?;
    let connection = Connection::open(folders, options.warm).await?;
    let mut interrupts = Interrupts::catch()?;
    let link = link(&connection.client, &location).await?;
    say("This link signs one browser in, within five minutes:");
    writeln!(stdout(), "{link}")?;
    if !options.print
        && let Err(error) = open(folders, &link)
    {
        say(format_args!("Open it yourself, since no browser could be started: {error:#}"));
    }
    if connection.hosts_the_server() {
        say("No server was running, so this command is the server until you press Ctrl-C.");
    }
    connection.host_until(interrupts.next()).await
}

async fn link(client: &Client, location: &Location) -> Result<Url> {
    let mut link: Url = client.endpoint().parse()?;
    let is_loopback = Address::parse(&link.origin().ascii_serialization())?.is_loopback();
    let grant = answer(client.own_route(Method::POST, &["console", "links"])).await?;
    let host = match grant["host"].as_str() {
        _ if is_loopback && link.scheme() == "http" => LOOPBACK_HOST,
        host => host.context(
            "the console needs a host name of its own; start the server with --console-host NAME, or forward its \
             port (ssh -L 7470:127.0.0.1:7470 HOST) and set HEARTH_ENDPOINT=http://127.0.0.1:7470",
        )?,
    };
    link.set_host(Some(host))?;
    link.set_path(ROOT);
    // A fragment is in no request, and so in no proxy's log.
    link.set_fragment(Some(&format!(
        "/{}/{}/workflows?code={}",
        location.project,
        location.region,
        text(&grant["code"])
    )));
    Ok(link)
}

/// Through a private file, since every user of the host can read a browser's arguments.
fn open(folders: &Folders, link: &Url) -> Result<()> {
    folders.private_folder("")?;
    // The link's parts have been checked, and a URL's fragment has its quotation marks and angle brackets encoded.
    let page = format!("<!doctype html><meta http-equiv=\"refresh\" content=\"0;url={link}\"><title>Hearth</title>");
    folders.write_private(REDIRECT, page.as_bytes())?;
    let file = Url::from_file_path(folders.data.join(REDIRECT)).ok().context("the state folder has no URL")?;
    Ok(webbrowser::open(file.as_str())?)
}
