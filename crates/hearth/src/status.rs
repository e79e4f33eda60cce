//! `hearth status`.

use std::io::{Write, stdout};
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result};
use hearth_client::Client;
use hearth_runtime::Runtime;
use jiff::Timestamp;
use reqwest::Method;
use serde_json::Value;

use crate::admin::{answer, items, text};
use crate::down;
use crate::folders::Folders;
use crate::table::table;

/// What `systemctl status` and init scripts give for a service that is not running.
const NOT_RUNNING: u8 = 3;

pub async fn run(folders: &Folders) -> Result<ExitCode> {
    let mut out = stdout();
    if folders.other_server().await?.is_none() && folders.find_server(Duration::ZERO).await?.is_none() {
        writeln!(out, "No server is using {}. Start one with `hearth serve`.", folders.data.display())?;
        writeln!(out, "`hearth logs --list` and `hearth console` show past work without one.")?;
        let left = down::runtime(folders)?.live().await?.len();
        if left > 0 {
            writeln!(out, "Its clusters and jobs still have {left} processes, which `hearth down` stops.")?;
        }
        return Ok(NOT_RUNNING.into());
    }
    let (endpoint, token) = folders.running_server().await?;
    let running = answer(Client::new(&endpoint, &token)?.own_route(Method::GET, &["overview", "running"])).await;
    let running = running.with_context(|| format!("{endpoint} (start it, or unset HEARTH_ENDPOINT)"))?;
    writeln!(out, "Hearth {} is serving {endpoint}", text(&running["version"]))?;
    let rows: Vec<_> = items(&running["resources"]).map(row).collect();
    if rows.is_empty() {
        writeln!(out, "Nothing is running. `hearth run FILE` runs a workflow, and `hearth console` shows past ones.")?;
    } else {
        write!(out, "\n{}", table(["KIND", "ID", "STATE", "FOR", "PROJECT", "REGION"], rows))?;
    }
    if running["partial"] == true {
        writeln!(out, "There are more. `hearth get KIND` lists those of one project and region.")?;
    }
    Ok(ExitCode::SUCCESS)
}

fn row(resource: &Value) -> [String; 6] {
    let name = text(&resource["name"]);
    let part = |index| name.split('/').nth(index).unwrap_or_default().to_owned();
    let since = text(&resource["since"]).parse::<Timestamp>();
    let seconds = since.map_or(0, |since| Timestamp::now().duration_since(since).as_secs().max(0));
    let age =
        format!("{:#}", jiff::SignedDuration::from_secs(if seconds < 3600 { seconds } else { seconds / 60 * 60 }));
    [text(&resource["kind"]), short_id(&name), text(&resource["state"]), age, part(1), part(3)]
}

/// What follows the location, without the collections' names: `NAME` or `PARENT/NAME`.
pub fn short_id(name: &str) -> String {
    name.split('/').skip(5).step_by(2).collect::<Vec<_>>().join("/")
}
