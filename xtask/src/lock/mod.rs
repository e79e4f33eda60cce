//! Solves the requests in `xtask/requests` again, and rewrites their locks.

mod conda;
mod maven;

use std::fs;

use anyhow::{Result, ensure};

use crate::workspace_root;

/// The requests for what only the tests and the linters use.
const CLIENTS: [&str; 6] = ["clients", "java", "javascript", "kubectl", "postgresql", "seaweedfs"];

/// Every request, unless `names` has some.
pub fn run(names: &[String]) -> Result<()> {
    let mut solved = Vec::new();
    for entry in fs::read_dir(workspace_root().join("xtask/requests"))? {
        let request = entry?.path();
        let name = request.file_stem().unwrap_or_default().to_string_lossy().into_owned();
        if !names.is_empty() && !names.contains(&name) {
            continue;
        }
        let folder = if CLIENTS.contains(&name.as_str()) { "xtask/locks" } else { "crates/images/locks" };
        let write = if request.extension().is_some_and(|kind| kind == "xml") { maven::write } else { conda::write };
        write(&name, &request, &workspace_root().join(folder))?;
        solved.push(name);
    }
    for name in names {
        ensure!(solved.contains(name), "xtask/requests has neither {name}.conda nor {name}.xml");
    }
    Ok(())
}
