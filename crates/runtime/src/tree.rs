//! Deletes what a program has left on the disk.

use std::fs::{self, Permissions};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

/// Deletes a tree, if there is one, even where a program left folders read-only. It follows no link.
pub fn delete_tree(tree: &Path) -> io::Result<()> {
    if !tree.try_exists()? {
        return Ok(());
    }
    let mut folders = vec![tree.to_owned()];
    while let Some(folder) = folders.pop() {
        fs::set_permissions(&folder, Permissions::from_mode(0o700))?;
        for entry in fs::read_dir(folder)? {
            let entry = entry?;
            if entry.file_type()?.is_dir() {
                folders.push(entry.path());
            }
        }
    }
    fs::remove_dir_all(tree)
}
