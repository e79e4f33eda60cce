//! Puts the repository together from its places.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use hearth_store::Store;

use crate::backend::blobs::Blobs;
use crate::backend::files;
use crate::backend::remote::{self, Remote, Variables};
use crate::backend::uri::{MountedBucket, StorageUri};
use crate::catalog::{Catalog, ownership, watermark};
use crate::error::{Error, Result};
use crate::mount::Mount;
use crate::repository::Repository;

/// Where bytes are, beyond the server's own folder.
#[derive(Clone, Debug, Default)]
pub struct StorageOptions {
    /// For the bytes of all ordinary buckets. Several servers of one database may share it.
    pub objects: Option<StorageUri>,
    pub buckets: Vec<MountedBucket>,
}

pub(crate) async fn open(store: Store, folder: &Path, options: &StorageOptions) -> Result<Repository> {
    let variables: Variables = &|name| std::env::var(name).ok();
    let (place, blobs) = match options.objects.clone().unwrap_or_else(|| StorageUri::Folder(folder.into())) {
        StorageUri::Folder(folder) => {
            let blobs = Blobs::in_folder(&folder).await?;
            (StorageUri::Folder(tokio::fs::canonicalize(folder).await?), blobs)
        }
        ref place @ StorageUri::Remote { provider, ref bucket, ref prefix } => {
            let client = remote::connect(provider, bucket, variables)?;
            let remote = Remote::new(client.objects, prefix, &place.to_string(), client.secrets);
            (place.clone(), Blobs::in_remote(remote))
        }
    };
    let catalog = Catalog::new(store, blobs);
    let mut mounts = BTreeMap::new();
    for bucket in &options.buckets {
        let refusal = |why: &str| Error::invalid(format!("--bucket {}: {why}", bucket.name));
        let mount = Mount::open(bucket, variables).await.map_err(|error| refusal(&error.to_string()))?;
        if mount.uri.overlaps(&place) {
            return Err(refusal(&format!("it overlaps {place}, which has the bytes of every other bucket")));
        }
        if catalog.find_bucket(&bucket.name).await?.is_some() {
            return Err(refusal("the database has a bucket of this name; delete it, or choose another name"));
        }
        if mounts.insert(bucket.name.clone(), mount).is_some() {
            return Err(refusal("it is given twice"));
        }
    }
    let uploads = match options.objects {
        None => Some(files::create_folder(folder, "uploads").await?),
        Some(_) => None,
    };
    start(catalog, &place.to_string(), uploads, mounts).await
}

pub(crate) async fn start(
    catalog: Catalog,
    place: &str,
    uploads: Option<Arc<Path>>,
    mounts: BTreeMap<String, Mount>,
) -> Result<Repository> {
    ownership::establish(&catalog, place, uploads.is_none()).await?;
    catalog.branch.join(uploads.as_deref()).await?;
    watermark::refresh(&catalog.store, &catalog.blobs.tracker).await?;
    let (own_store, mounts) = (catalog.store.clone(), Arc::new(mounts));
    Ok(Repository { catalog, own_store, uploads, mounts, locks: Arc::default() })
}
