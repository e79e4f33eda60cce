//! Builds `crates/api/src/generated` from the pinned npm package of Google's API definitions, and Hearth's own protos.

mod descriptors;
mod methods;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, ensure};
use prost::Message;
use prost_reflect::DescriptorPool;
use sha2::{Digest, Sha256};

const PACKAGE: &str = "google-proto-files@5.0.3";
const ARCHIVE: &str = "google-proto-files-5.0.3.tgz";
const ARCHIVE_SHA256: &str = "73a90e656be2ef3ba03fabc82bbb3b5213d29bd4ceb41e25364250d25606200c";

pub fn run() -> Result<()> {
    let scratch = tempfile::tempdir()?;
    let api = crate::workspace_root().join("crates/api");
    let source = compile(&fetch(scratch.path())?, &api)?;
    let files = descriptors::merged(&source)?;

    let output = api.join("src/generated");
    fs::create_dir_all(&output)?;
    fs::write(output.join("descriptors.bin"), files.encode_to_vec())?;
    fs::write(output.join("methods.rs"), methods::table(&source)?)?;
    fs::write(output.join("output_only.rs"), descriptors::fields_with(&source, descriptors::OUTPUT_ONLY))?;
    fs::write(output.join("required.rs"), descriptors::fields_with(&source, descriptors::REQUIRED))?;
    prost_build::Config::new()
        .out_dir(&output)
        .btree_map(["."])
        .enable_type_names()
        .type_name_domain(["."], "type.googleapis.com")
        .include_file("packages.rs")
        .compile_fds(files)?;
    Ok(())
}

fn fetch(scratch: &Path) -> Result<PathBuf> {
    crate::run(Command::new("npm").args(["pack", "--silent", PACKAGE]).current_dir(scratch))?;
    let digest = hex::encode(Sha256::digest(fs::read(scratch.join(ARCHIVE))?));
    ensure!(digest == ARCHIVE_SHA256, "{ARCHIVE} has the hash {digest}, not the pinned one");
    crate::run(Command::new("tar").args(["xzf", ARCHIVE]).current_dir(scratch))?;
    // The package's descriptor.proto is newer than protox can read. Without the folder, protox uses its own.
    fs::remove_dir_all(scratch.join("package/google/protobuf"))?;
    Ok(scratch.join("package"))
}

fn compile(protos: &Path, api: &Path) -> Result<DescriptorPool> {
    let mut files: Vec<PathBuf> =
        fs::read_dir(protos.join("google/cloud/dataproc/v1"))?.map(|entry| Ok(entry?.path())).collect::<Result<_>>()?;
    files.sort();
    files.extend(
        ["iam/v1/iam_policy.proto", "cloud/gkemulticloud/v1/azure_service.proto"]
            .map(|file| protos.join("google").join(file)),
    );
    files.extend(["rest_only.proto", "gdc.proto"].map(|file| api.join(file)));
    Ok(protox::Compiler::new([protos, api])?.include_imports(true).open_files(files)?.descriptor_pool())
}
