//! Solves the conda environments again and rewrites their locks.

use std::fs;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use hearth_images::Lock;
use serde::Deserialize;

/// Every environment must solve for this platform. The others are locked where the channel allows.
const REQUIRED_PLATFORM: &str = "linux-64";
const PLATFORMS: [&str; 4] = [REQUIRED_PLATFORM, "linux-aarch64", "osx-arm64", "osx-64"];

/// The oldest systems to support. Without these the solver would assume the maintainer's own.
const OLDEST_SYSTEMS: [(&str, &str); 3] =
    [("CONDA_OVERRIDE_GLIBC", "2.28"), ("CONDA_OVERRIDE_OSX", "12.0"), ("CONDA_OVERRIDE_CUDA", "")];

struct Environment {
    folder: &'static str,
    name: &'static str,
    request: &'static [&'static str],
}

const ENVIRONMENTS: [Environment; 10] = [
    Environment {
        folder: "crates/images/locks",
        name: "spark-3.5",
        // PySpark 3.5 predates NumPy 2 and pandas 3.
        request: &[
            "pyspark=3.5.5",
            "openjdk=17",
            "python=3.11",
            "pip",
            "pandas=2.2",
            "numpy=1.26",
            "pyarrow",
            "google-cloud-storage",
        ],
    },
    // What the container image adds to the engine, which has the libraries that these need.
    Environment {
        folder: "crates/images/locks",
        name: "image-system",
        request: &[
            "--no-deps",
            "sysroot_linux-64=2.28",
            "bash",
            "coreutils",
            "grep",
            "gzip",
            "procps-ng",
            "sed",
            "tar",
        ],
    },
    // Maven runs on the JDK of the engine that needs it.
    Environment { folder: "crates/images/locks", name: "maven", request: &["--no-deps", "maven=3.9"] },
    Environment { folder: "crates/images/locks", name: "bubblewrap", request: &["bubblewrap"] },
    Environment { folder: "crates/images/locks", name: "micromamba", request: &["--no-deps", "micromamba"] },
    Environment {
        folder: "crates/images/locks",
        name: "kubernetes-1.32.3",
        request: &["kubernetes-server=1.32.3", "etcd"],
    },
    Environment {
        folder: "crates/images/locks",
        name: "kubernetes-1.33.4",
        request: &["kubernetes-server=1.33.4", "etcd"],
    },
    Environment {
        folder: "crates/images/locks",
        name: "kubernetes-1.34.3",
        request: &["kubernetes-server=1.34.3", "etcd"],
    },
    Environment { folder: "xtask/locks", name: "kubectl", request: &["kubernetes-client=1.34"] },
    Environment {
        folder: "xtask/locks",
        name: "clients",
        request: &["google-cloud-sdk=588", "opentofu", "terraform-provider-google=7.33.0", "python=3.12"],
    },
];

#[derive(Deserialize)]
struct Solution {
    actions: Actions,
}

#[derive(Deserialize)]
struct Actions {
    #[serde(rename = "LINK")]
    link: Vec<Record>,
}

#[derive(Deserialize)]
struct Record {
    name: String,
    subdir: String,
    #[serde(rename = "fn")]
    file: String,
    size: u64,
    sha256: String,
}

pub fn run() -> Result<()> {
    for environment in &ENVIRONMENTS {
        for platform in PLATFORMS {
            let file = format!("{}/{}.{platform}.lock", environment.folder, environment.name);
            match solve(environment, platform) {
                Ok(lock) => {
                    let text =
                        format!("# Written by `cargo xtask lock` from: {}\n{lock}", environment.request.join(" "));
                    fs::write(crate::workspace_root().join(&file), text).with_context(|| format!("writing {file}"))?;
                    println!("{file}: {} packages, {} MB", lock.packages().len(), lock.download_bytes() / 1_000_000);
                }
                Err(error) if platform == REQUIRED_PLATFORM => return Err(error.context(format!("solving {file}"))),
                Err(error) => eprintln!("{file}: not written: {error:#}"),
            }
        }
    }
    Ok(())
}

fn solve(environment: &Environment, platform: &str) -> Result<Lock> {
    let scratch = tempfile::tempdir()?;
    let output = Command::new("micromamba")
        .args(["create", "--dry-run", "--json", "--yes", "--override-channels", "--channel", "conda-forge"])
        .args(["--platform", platform, "--prefix"])
        .arg(scratch.path().join("prefix"))
        .args(environment.request)
        .envs(OLDEST_SYSTEMS)
        .output()
        .context("could not start micromamba, which solving needs")?;
    if !output.status.success() {
        let report: serde_json::Value = serde_json::from_slice(&output.stdout).unwrap_or_default();
        let reason = report["log_history"][0]["message"].as_str().map(str::to_owned);
        anyhow::bail!(reason.unwrap_or_else(|| String::from_utf8_lossy(&output.stderr).into_owned()));
    }
    let solution: Solution = serde_json::from_slice(&output.stdout).context("reading micromamba's solution")?;
    let mut records = solution.actions.link;
    ensure!(!records.is_empty(), "micromamba's solution has no package");
    records.sort_by(|left, right| left.name.cmp(&right.name));
    let lines: String =
        records.iter().map(|it| format!("{}/{} {} {}\n", it.subdir, it.file, it.size, it.sha256)).collect();
    Ok(lines.parse()?)
}
