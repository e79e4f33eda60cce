//! The project's lints and tests, with everything that they need installed first.

use std::env;
use std::ffi::OsString;
use std::num::NonZeroU32;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::thread;

use anyhow::{Result, anyhow};

use crate::clients::{self, Clients};
use crate::{ordinary_user, run, workspace_root};

/// Its name, and its folder under the target folder.
type Profile = (&'static str, &'static str);
const DEBUG: Profile = ("dev", "debug");
const RELEASE: Profile = ("release", "release");

pub fn lint() -> Result<()> {
    run(cargo().args(["fmt", "--all", "--check"]))?;
    run(cargo().args(["clippy", "--locked", "--workspace", "--all-targets", "--", "-D", "warnings"]))?;
    let clients = clients::install()?;
    for tool in [&["ruff", "check"][..], &["ruff", "format", "--check"], &["mypy"]] {
        run(python(&clients)?.args(tool))?;
    }
    crate::java::lint()?;
    crate::javascript::lint()
}

/// With `pytest_args`, only the end-to-end tests that they select are run.
pub fn test(full: bool, as_ordinary_user: bool, pytest_args: &[String]) -> Result<()> {
    let clients = clients::install()?;
    if pytest_args.is_empty() {
        // Side by side, since neither keeps two cores busy throughout.
        thread::scope(|scope| {
            let installing = scope.spawn(|| install_for_end_to_end_tests(full));
            unit_tests(&clients).and(installing.join().map_err(|_| anyhow!("an install panicked"))?)
        })?;
    } else if as_ordinary_user {
        // That user cannot install them.
        clients::install_engines(false)?;
    }
    let marks = if full { "not matrix" } else { "not matrix and not full" };
    let own = if as_ordinary_user { format!("{marks} and not ordinary_user") } else { marks.to_owned() };
    let mut tests = pytest(&clients, &own, pytest_args)?;
    if full {
        tests.env("TEST_AIRFLOW", clients::install_airflow()?);
    }
    if !as_ordinary_user {
        return run(&mut tests);
    }
    let mut theirs = with_hearth(&clients)?;
    theirs.args(["pytest", "-m", &format!("{marks} and ordinary_user")]).args(pytest_args);
    let theirs = ordinary_user::Tests::start(&mut theirs, &binary(DEBUG))?;
    run(&mut tests).and(theirs.finish())
}

/// The further cases of the end-to-end tests, which `test` leaves out.
pub fn matrix(pytest_args: &[String]) -> Result<()> {
    run(pytest(&clients::install()?, "matrix", pytest_args)?.env("TEST_AIRFLOW", clients::install_airflow()?))
}

fn unit_tests(clients: &Clients) -> Result<()> {
    // The tests need PostgreSQL on their path. The build must not find the clients' programs on its own.
    let runner = format!("target.'cfg(all())'.runner = {:?}", ["env", &format!("PATH={}", path(clients)?.display())]);
    run(cargo().args(["build", "--locked", "--workspace", "--all-targets"]))?;
    run(cargo().args(["test", "--locked", "--workspace", "--config", &runner]))?;
    crate::java::test()
}

fn install_for_end_to_end_tests(full: bool) -> Result<()> {
    clients::install_engines(full)?;
    if full { clients::install_airflow().map(drop) } else { Ok(()) }
}

fn pytest(clients: &Clients, marks: &str, args: &[String]) -> Result<Command> {
    let mut pytest = with_hearth(clients)?;
    pytest.args(["pytest", "-m", marks]).args(args);
    if args.is_empty() {
        // A test spends half of its time waiting on one core or none. The tests of a file share clusters.
        pytest.args(["--numprocesses=3", "--dist=loadfile", "--no-loadscope-reorder"]);
    }
    Ok(pytest)
}

/// Gives every file of a corpus to gcloud or to `hearth apply`, and compares the outcome with the corpus's index.
pub fn corpus(folder: &Path) -> Result<()> {
    let folder = std::path::absolute(folder)?;
    let clients = clients::install()?;
    let imported = run(with_hearth(&clients)?.arg("tests.corpus.imports").arg(&folder));
    imported.and(run(with_hearth(&clients)?.arg("tests.corpus.manifests").arg(&folder)))
}

/// With no `names`, every benchmark is run.
pub fn bench(names: &[String], runs: Option<NonZeroU32>, scale: Option<f64>, cold: bool, debug: bool) -> Result<()> {
    let mut bench = with_build(&clients::install()?, if debug { DEBUG } else { RELEASE })?;
    bench.arg("tests.bench").args(names);
    bench.args(runs.map(|runs| format!("--runs={runs}")));
    bench.args(scale.map(|scale| format!("--scale={scale}")));
    bench.args(cold.then_some("--cold"));
    if names.is_empty() || names.iter().any(|name| name == "tpch") {
        bench.env("TEST_TPCHGEN", clients::install_tpchgen()?);
    }
    run(&mut bench)
}

pub fn soak(jobs: u32, workers: u32, debug: bool) -> Result<()> {
    let mut soak = with_build(&clients::install()?, if debug { DEBUG } else { RELEASE })?;
    run(soak.args(["tests.bench.soak", &format!("--jobs={jobs}"), &format!("--workers={workers}")]))
}

pub fn chaos(kills: u32, writes: u32, seed: u64) -> Result<()> {
    let clients = clients::install()?;
    for (module, flag, count) in [("tests.chaos.workflows", "kills", kills), ("tests.chaos.commits", "writes", writes)]
    {
        if count > 0 {
            run(with_hearth(&clients)?.args([module, &format!("--{flag}={count}"), &format!("--seed={seed}")]))?;
        }
    }
    Ok(())
}

pub fn screenshots(folder: &Path) -> Result<()> {
    run(with_hearth(&clients::install()?)?.arg("tests.console.screenshots").arg(std::path::absolute(folder)?))
}

pub fn bench_pods() -> Result<()> {
    run(with_hearth(&clients::install()?)?.arg("tests.bench.pods"))
}

pub fn bench_plan(release: bool) -> Result<()> {
    let profile = if release { RELEASE } else { DEBUG };
    run(with_build(&clients::install()?, profile)?.arg("tests.bench.plan"))
}

pub fn cargo() -> Command {
    let mut cargo = Command::new(env::var_os("CARGO").unwrap_or_else(|| "cargo".into()));
    // Build scripts watch the variables that `cargo run` gave this program, and would run again on each change.
    for (name, _) in env::vars_os() {
        if ["CARGO_PKG_", "CARGO_MANIFEST_"].iter().any(|prefix| name.to_string_lossy().starts_with(prefix)) {
            cargo.env_remove(name);
        }
    }
    cargo.current_dir(workspace_root());
    cargo
}

fn path(clients: &Clients) -> Result<OsString> {
    let inherited = env::var_os("PATH").unwrap_or_default();
    Ok(env::join_paths(clients.bin_dirs.iter().cloned().chain(env::split_paths(&inherited)))?)
}

/// `python -m`, with the clients on its path.
fn python(clients: &Clients) -> Result<Command> {
    let mut python = Command::new(&clients.python);
    python
        .arg("-m")
        // The clients are installed without bytecode, and would compile their sources at each of their many starts.
        .env_remove("PYTHONDONTWRITEBYTECODE")
        .env("PATH", path(clients)?)
        .env("TEST_TERRAFORM_PLUGINS", &clients.terraform_plugins)
        .current_dir(workspace_root());
    Ok(python)
}

fn with_hearth(clients: &Clients) -> Result<Command> {
    with_build(clients, DEBUG)
}

fn with_build(clients: &Clients, profile: Profile) -> Result<Command> {
    run(cargo().args(["build", "--locked", "--workspace", "--profile", profile.0]))?;
    let mut python = python(clients)?;
    python.env("TEST_HEARTH", binary(profile));
    Ok(python)
}

fn binary((_, folder): Profile) -> PathBuf {
    let target = env::var_os("CARGO_TARGET_DIR").map_or_else(|| PathBuf::from("target"), PathBuf::from);
    workspace_root().join(target).join(folder).join("hearth")
}
