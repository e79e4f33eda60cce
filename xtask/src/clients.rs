//! Installs the clients that the end-to-end tests drive into the engine cache.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;
use std::{env, fs};

use anyhow::{Context, Result};
use hearth_images::{Addon, Bars, Cache, Engine, default_folder, platform};

#[derive(Debug)]
pub struct Clients {
    /// For the front of `PATH`, in this order: `pytest`, `ruff` and `mypy`, then `gcloud` and `tofu`, `kubectl`, `postgres`
    /// and `weed`.
    pub bin_dirs: Vec<PathBuf>,
    /// Has the packages of `tests/requirements.txt`.
    pub python: PathBuf,
    /// A filesystem mirror that holds the Google provider, under the host name of Terraform's default registry.
    pub terraform_plugins: PathBuf,
}

#[tokio::main(flavor = "current_thread")]
pub async fn install() -> Result<Clients> {
    let (cache, prefix) = programs().await?;
    let venv = virtual_environment(&cache, &prefix, "test-python", "requirements.txt").await?;
    let mut bin_dirs = vec![venv.join("bin"), prefix.join("bin")];
    for name in ["kubectl", "postgresql", "seaweedfs"] {
        bin_dirs.push(environment(&cache, name).await?.join("bin"));
    }
    Ok(Clients { bin_dirs, python: venv.join("bin/python"), terraform_plugins: prefix.join("plugins") })
}

/// The `airflow` command. Its packages are many, and their versions need not suit the tests' own.
#[tokio::main(flavor = "current_thread")]
pub async fn install_airflow() -> Result<PathBuf> {
    let (cache, prefix) = programs().await?;
    Ok(virtual_environment(&cache, &prefix, "airflow", "requirements-airflow.txt").await?.join("bin/airflow"))
}

/// The generator of TPC-H's data, which only the benchmark needs.
#[tokio::main(flavor = "current_thread")]
pub async fn install_tpchgen() -> Result<PathBuf> {
    let (cache, prefix) = programs().await?;
    Ok(virtual_environment(&cache, &prefix, "tpchgen", "bench/requirements.txt").await?.join("bin/tpchgen-cli"))
}

/// The prefix of one of `xtask/locks`.
#[tokio::main(flavor = "current_thread")]
pub async fn install_environment(name: &str) -> Result<PathBuf> {
    environment(&cache()?, name).await
}

/// A program of a prefix. Its script expects the prefix to be active.
pub fn program(prefix: &Path, name: &str) -> Result<Command> {
    let (bin, inherited) = (prefix.join("bin"), env::var_os("PATH").unwrap_or_default());
    let mut command = Command::new(bin.join(name));
    command.env("PATH", env::join_paths([bin].into_iter().chain(env::split_paths(&inherited)))?);
    command.env("CONDA_PREFIX", prefix);
    Ok(command)
}

/// The engines that most tests use, with their class-data archives. A server makes those only in idle time, which a
/// test run does not leave, and every JVM starts more slowly meanwhile. The other engines install on first use.
#[tokio::main(flavor = "current_thread")]
pub async fn install_engines(full: bool) -> Result<()> {
    let (cache, progress) = (cache()?, Arc::new(Bars::default()));
    cache.ensure(Engine::Spark35, progress.clone()).await?;
    if full {
        for addon in [Addon::Hadoop, Addon::Trino] {
            cache.ensure_addon(Engine::Spark35, addon, progress.clone()).await?;
        }
    }
    Ok(cache.ensure_archives(Engine::Spark35, progress).await?)
}

fn cache() -> Result<Cache> {
    let folder = env::var_os("HEARTH_CACHE_DIR").map(PathBuf::from).or_else(default_folder);
    Ok(Cache::new(std::path::absolute(folder.context("there is no home folder; set HEARTH_CACHE_DIR")?)?))
}

/// The cache, and the prefix in it that has gcloud, OpenTofu and Python.
async fn programs() -> Result<(Cache, PathBuf)> {
    let cache = cache()?;
    let prefix = environment(&cache, "clients").await?;
    Ok((cache, prefix))
}

async fn environment(cache: &Cache, name: &str) -> Result<PathBuf> {
    let lock = fs::read_to_string(crate::workspace_root().join(format!("xtask/locks/{name}.{}.lock", platform())))
        .with_context(|| format!("{name} has no lock for {}; `cargo xtask lock` writes one", platform()))?;
    Ok(cache.ensure_environment(name, &lock, Arc::new(Bars::default())).await?)
}

/// Packages go here, so that gcloud's own Python stays as it was published.
async fn virtual_environment(cache: &Cache, prefix: &Path, name: &str, requirements: &str) -> Result<PathBuf> {
    let requirements = crate::workspace_root().join("tests").join(requirements);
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
        // Most modules are never imported, and compiling them all is most of an install's time.
        install.args(["install", "--no-deps", "--no-compile", "--only-binary=:all:", "--requirement"]);
        install.arg(&requirements);
        check.arg("check");
        vec![create, install, check]
    };
    Ok(cache.ensure_folder(name, &inputs, commands, Arc::new(Bars::default())).await?)
}
