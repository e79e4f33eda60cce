//! The flags that say where objects' bytes are.

use anyhow::{Context, Result, ensure};
use clap::Args;
use hearth_storage::{MountedBucket, Storage, StorageOptions, StorageUri};
use hearth_store::Store;

use crate::folders::Folders;

// Plain strings, since clap would repeat a value that it cannot parse, and a mistaken one may hold a password.
#[derive(Args, Clone, Default)]
#[group(skip)]
#[command(next_help_heading = "Storage")]
pub struct Options {
    /// Where objects' bytes are: s3://BUCKET/PREFIX, gs://BUCKET/PREFIX or file:///FOLDER [default: the state folder]
    #[arg(long, env = "HEARTH_OBJECTS", hide_env_values = true, value_name = "PLACE")]
    objects: Option<String>,
    /// Serve an existing folder, or an s3:// or gs:// bucket and prefix, as a bucket; may be repeated
    #[arg(long = "bucket", value_name = "NAME=PLACE[,read-only][,project=ID]")]
    buckets: Vec<String>,
}

impl Options {
    pub fn bucket_names(&self) -> impl Iterator<Item = &str> {
        self.buckets.iter().filter_map(|text| Some(text.split_once('=')?.0))
    }

    pub fn is_in_state_folder(&self) -> bool {
        self.objects.as_deref().is_none_or(str::is_empty)
    }

    pub async fn open(&self, store: Store, folders: &Folders) -> Result<Storage> {
        let folder = folders.private_folder("storage")?;
        let objects = self.objects.as_deref().filter(|place| !place.is_empty()).map(str::parse);
        let options = StorageOptions {
            objects: objects.transpose().context("--objects is not valid")?,
            buckets: self.buckets.iter().map(|text| mounted(text, folders)).collect::<Result<_>>()?,
        };
        Ok(Storage::open_with(store, &folder, &options).await?)
    }
}

fn mounted(text: &str, folders: &Folders) -> Result<MountedBucket> {
    let bucket: MountedBucket = text.parse().context("--bucket is not valid")?;
    if let StorageUri::Folder(folder) = &bucket.uri
        && let Ok(folder) = folder.canonicalize()
    {
        let state = folders.data.canonicalize()?;
        ensure!(
            !state.starts_with(&folder) && !folder.starts_with(&state),
            "--bucket {}: it overlaps the state folder {}, which has the server's secrets",
            bucket.name,
            state.display()
        );
    }
    Ok(bucket)
}
