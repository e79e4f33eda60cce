//! Lets root run tests as an ordinary user, who need not be able to read the repository.

use std::fs::{self, File};
use std::io;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command};

use anyhow::{Result, ensure};
use tempfile::TempDir;

use crate::{run, workspace_root};

/// The user and the group `nobody`.
const NOBODY: u32 = 65534;

const OUTPUT: &str = "pytest.log";

/// Tests that run beside root's, and whose output is held back until they end.
pub struct Tests {
    home: TempDir,
    pytest: Child,
}

impl Tests {
    /// Starts `pytest` in a home folder that has copies of the repository and of `hearth`. The user reads the clients
    /// and the engines in root's cache, and cannot write there.
    pub fn start(pytest: &mut Command, hearth: &Path) -> Result<Self> {
        let folder = tempfile::tempdir()?;
        let home = folder.path();
        let archive = home.join("copy.tar");
        let excluded = [".*_cache", ".git", "__pycache__", "target"].map(|name| format!("--exclude={name}"));
        run(Command::new("tar").arg("-cf").arg(&archive).args(excluded).arg(".").current_dir(workspace_root()))?;
        run(Command::new("tar").arg("-xf").arg(&archive).current_dir(home))?;
        fs::copy(hearth, home.join("hearth"))?;
        run(Command::new("chown").args(["-R", &format!("{NOBODY}:{NOBODY}")]).arg(home))?;

        pytest.uid(NOBODY).gid(NOBODY).current_dir(home).env("HOME", home).env("TEST_HEARTH", home.join("hearth"));
        // With nowhere to write bytecode, the clients would compile their sources at each start.
        pytest.envs([("USER", "nobody"), ("LOGNAME", "nobody")]).env("PYTHONPYCACHEPREFIX", home.join("bytecode"));
        let output = File::create(home.join(OUTPUT))?;
        pytest.arg("--basetemp").arg(home.join("tmp")).stdout(output.try_clone()?).stderr(output);
        Ok(Self { pytest: pytest.spawn()?, home: folder })
    }

    pub fn finish(mut self) -> Result<()> {
        let status = self.pytest.wait()?;
        io::copy(&mut File::open(self.home.path().join(OUTPUT))?, &mut io::stdout())?;
        ensure!(status.success(), "the ordinary user's tests failed: {status}");
        Ok(())
    }
}
