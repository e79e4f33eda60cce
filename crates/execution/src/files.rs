//! The files of a cluster's folder.

use std::fs::Permissions;
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use hearth_aip::Result;
use hearth_kernel::disk_error;
use tokio::fs;

/// By their paths under `folder`. Those that start with `#!` are programs.
pub async fn write_all(folder: &Path, files: impl IntoIterator<Item = (impl AsRef<Path>, String)>) -> Result<()> {
    for (path, text) in files {
        replace(&folder.join(path), &text).await.map_err(|error| disk_error(error.kind(), error))?;
    }
    Ok(())
}

/// For a file that a running process may be reading or watching.
async fn replace(file: &Path, text: &str) -> io::Result<()> {
    if fs::read_to_string(file).await.is_ok_and(|present| present == text) {
        return Ok(());
    }
    let draft = file.with_extension("draft");
    write(&draft, text.as_bytes()).await?;
    if text.starts_with("#!") {
        fs::set_permissions(&draft, Permissions::from_mode(0o755)).await?;
    }
    fs::rename(draft, file).await
}

pub(crate) async fn write(path: &Path, content: &[u8]) -> io::Result<()> {
    fs::create_dir_all(path.parent().unwrap_or(path)).await?;
    fs::write(path, content).await
}

pub async fn delete(tree: &Path) -> io::Result<()> {
    let tree = tree.to_owned();
    tokio::task::spawn_blocking(move || hearth_runtime::delete_tree(&tree)).await?
}
