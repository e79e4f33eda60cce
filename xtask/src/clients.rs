//! Installs the clients that the end-to-end tests drive into the engine cache.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;
use std::{env, fs};

use anyhow::{Context, Result};
use hearth_images::{Bars, Cache, default_folder, platform};

#[derive(Debug)]
pub struct Clients {
    /// For the front of `PATH`, in this order: `pytest`, `ruff` and `mypy`, then `gcloud` and `tofu`.
    pub bin_dirs: Vec<PathBuf>,
    /// Has the packages of `tests/requirements.txt`.
    pub python: PathBuf,
    /// A filesystem mirror that holds the Google provider, under the host name of Terraform's default registry.
    pub terraform_plugins: PathBuf,
}

#[tokio::main(flavor = "current_thread")]
pub async fn install() -> Result<Clients> {
    let folder = env::var_os("HEARTH_CACHE_DIR").map(PathBuf::from).or_else(default_folder);
    let cache = Cache::new(std::path::absolute(folder.context("there is no home folder; set HEARTH_CACHE_DIR")?)?);
    let root = crate::workspace_root();
    let lock = fs::read_to_string(root.join(format!("xtask/locks/clients.{}.lock", platform())))
        .with_context(|| format!("the test clients have no lock for {}; `cargo xtask lock` writes one", platform()))?;
    let progress = Arc::new(Bars::default());
    let prefix = cache.ensure_environment("clients", &lock, progress.clone()).await?;

    // A virtual environment, so that gcloud's own Python stays as it was published.
    let requirements = root.join("tests/requirements.txt");
    let pins = fs::read(&requirements).with_context(|| format!("reading {}", requirements.display()))?;
    let inputs = [prefix.as_os_str().as_encoded_bytes(), &pins];
    let commands = |venv: &Path| {
        let mut create = Command::new(prefix.join("bin/python"));
        create.args(["-I", "-m", "venv"]).arg(venv);
        let pip = || {
            let mut pip = Command::new(venv.join("bin/python"));
            pip.args(["-I", "-m", "pip", "--disable-pip-version-check"]);
            pip
        };
        let (mut install, mut check) = (pip(), pip());
        install.args(["install", "--no-deps", "--only-binary=:all:", "--requirement"]).arg(&requirements);
        check.arg("check");
        vec![create, install, check]
    };
    let venv = cache.ensure_folder("test-python", &inputs, commands, progress).await?;

    Ok(Clients {
        bin_dirs: vec![venv.join("bin"), prefix.join("bin")],
        python: venv.join("bin/python"),
        terraform_plugins: prefix.join("plugins"),
    })
}
