//! The release archive.

use std::path::PathBuf;
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use sha2::{Digest, Sha256};

use crate::check::cargo;
use crate::{run, workspace_root};

/// What Git tracks of these goes beside the binary.
const CONTENTS: [&str; 6] = ["CHANGELOG.md", "LICENSE", "README.md", "deploy", "docs", "examples"];

pub fn dist() -> Result<()> {
    ensure!(cfg!(target_os = "linux"), "the release archive is for Linux, and must be built there");
    let files = tracked_files()?;
    run(cargo().args(["build", "--locked", "--release", "--package", "hearth"]))?;

    let target = env::var_os("CARGO_TARGET_DIR").map_or_else(|| PathBuf::from("target"), PathBuf::from);
    let target = workspace_root().join(target);
    let name = format!("hearth-{}-{}-linux", env!("CARGO_PKG_VERSION"), env::consts::ARCH);
    let (folder, file) = (target.join("dist"), format!("{name}.tar.gz"));
    let archive = folder.join(&file);
    fs::create_dir_all(&folder).with_context(|| format!("could not create {}", folder.display()))?;

    let mut tar = Command::new("tar");
    tar.current_dir(workspace_root()).args(["--create", "--gzip", "--file"]).arg(&archive);
    // The builder's user and umask stay out of the archive.
    tar.args(["--owner=0", "--group=0", "--numeric-owner", "--mode=u=rwX,go=rX"]);
    tar.arg(format!("--transform=s,^,{name}/,S")).args(files.split_terminator('\0'));
    run(tar.arg("--directory").arg(target.join("release")).arg("hearth"))?;

    let digest = hex::encode(Sha256::digest(fs::read(&archive)?));
    fs::write(folder.join(format!("{file}.sha256")), format!("{digest}  {file}\n"))?;
    println!("{}", archive.display());
    Ok(())
}

/// Each path ends in a NUL.
fn tracked_files() -> Result<String> {
    let mut git = Command::new("git");
    git.current_dir(workspace_root()).args(["ls-files", "-z", "--error-unmatch", "--"]).args(CONTENTS);
    let output = git.output().context("could not start git")?;
    ensure!(output.status.success(), "git ls-files failed: {}", String::from_utf8_lossy(&output.stderr).trim());
    Ok(String::from_utf8(output.stdout)?)
}
