//! `hearth backup` and `hearth restore`.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf, absolute};

use anyhow::{Context, Result, ensure};
use clap::Args;
use hearth_storage::Storage;
use reqwest::Method;

use super::{request, send};
use crate::folders::{Folders, RESTORING};
use crate::say;
use crate::serve::{database, storage};

#[derive(Args)]
pub struct RestoreOptions {
    /// What `hearth backup` wrote
    file: PathBuf,
    #[command(flatten)]
    database: database::Options,
    #[command(flatten)]
    storage: Box<storage::Options>,
}

/// The file appears only once it has been read back whole, and for its owner alone.
pub async fn back_up(folders: &Folders, file: &Path) -> Result<()> {
    let unwritable = || format!("could not write {}", file.display());
    ensure!(!file.exists(), "{} exists; name another file", file.display());
    let mut draft = tempfile::NamedTempFile::new_in(absolute(file)?.with_file_name("")).with_context(unwritable)?;
    let mut response = send(request(folders, Method::GET, &["backup"]).await?).await?;
    while let Some(part) = response.chunk().await.context("the server broke the backup off; its log says why")? {
        draft.write_all(&part).with_context(unwritable)?;
    }
    draft.as_file().sync_all().with_context(unwritable)?;
    let mut files = Storage::check_backup(draft.path()).await?;
    let size = draft.persist_noclobber(file).with_context(unwritable)?.metadata()?.len();
    say(format_args!("Wrote {} ({}). It holds the server's secrets.", file.display(), indicatif::HumanBytes(size)));
    name_what_is_left_out(&mut files);
    Ok(())
}

pub async fn restore(folders: &Folders, options: RestoreOptions) -> Result<()> {
    let (file, folder) = (&options.file, folders.data.display());
    let mut keys = Storage::check_backup(file).await?;
    let is_used = |entry: std::io::Result<fs::DirEntry>| {
        !entry.is_ok_and(|it| ["locks", "lost+found"].iter().any(|name| it.file_name() == *name))
    };
    ensure!(
        !fs::read_dir(&folders.data).is_ok_and(|mut entries| entries.any(is_used)),
        "{folder} is not empty; restore into a new --data-dir"
    );
    let _lock = folders.lock_for_server().await?.with_context(|| format!("a server is using {folder}"))?;
    let database = options.database.resolve(folders)?;
    let store = database.open(folders).await?;
    ensure!(store.snapshot().recv().await.transpose()?.is_none(), "{database} is not empty; restore into a new one");

    let storage = options.storage.open(store.clone(), folders).await?;
    folders.write_private(RESTORING, b"")?;
    let clusters = folders.private_folder("clusters")?;
    storage.restore(file, &clusters).await?;
    hearth_kernel::prepare_restored(&store, &hearth_execution::SERVER_KINDS).await?;
    let server = database.enrol(&store, folders).await?;
    if let Some(server) = &server
        && clusters.read_dir()?.next().is_some()
    {
        hearth_kernel::reserve_restored(&store, server).await?;
    }
    name_what_is_left_out(&mut keys);
    for (name, content) in keys {
        name.rsplit_once('/').map(|(inner, _)| folders.private_folder(inner)).transpose()?;
        folders.write_private(&name, &content)?;
    }
    fs::remove_file(folders.data.join(RESTORING))?;
    say(format_args!(
        "Restored into {folder}. If the backup has unfinished work, that work will fail, and not run again."
    ));
    if server.is_some() && options.storage.is_in_state_folder() {
        say(
            "Objects are in that folder, where a second server cannot reach them. For several, restore with --objects.",
        );
    }
    Ok(())
}

/// Also takes that list out of the backup's small files.
fn name_what_is_left_out(files: &mut Vec<(String, Vec<u8>)>) {
    for (_, list) in files.extract_if(.., |(name, _)| name == hearth_kernel::LEFT_OUT) {
        String::from_utf8_lossy(&list).lines().for_each(|line| say(format_args!("The backup lacks {line}.")));
    }
}
