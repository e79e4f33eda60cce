//! Lets root run tests as an ordinary user, who need not be able to read the repository.

use std::fs;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

use anyhow::Result;

use crate::{run, workspace_root};

/// The user and the group `nobody`.
const NOBODY: u32 = 65534;

/// Runs `pytest` in a home folder that has copies of the repository and of `hearth`. The user reads the clients and the
/// engines in root's cache, and cannot write there.
pub fn run_tests(pytest: &mut Command, hearth: &Path) -> Result<()> {
    let folder = tempfile::tempdir()?;
    let home = folder.path();
    let archive = home.join("copy.tar");
    let excluded = [".*_cache", ".git", "__pycache__", "target"].map(|name| format!("--exclude={name}"));
    run(Command::new("tar").arg("-cf").arg(&archive).args(excluded).arg(".").current_dir(workspace_root()))?;
    run(Command::new("tar").arg("-xf").arg(&archive).current_dir(home))?;
    fs::copy(hearth, home.join("hearth"))?;
    run(Command::new("chown").args(["-R", &format!("{NOBODY}:{NOBODY}")]).arg(home))?;
    pytest.uid(NOBODY).gid(NOBODY).current_dir(home).env("HOME", home).env("TEST_HEARTH", home.join("hearth"));
    run(pytest.envs([("USER", "nobody"), ("LOGNAME", "nobody")]).arg("--basetemp").arg(home.join("tmp")))
}
