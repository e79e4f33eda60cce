//! Puts the service together from its places.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use hearth_store::Store;
use tokio_util::task::AbortOnDropHandle;

use crate::blobs::{self, Blobs};
use crate::catalog::Catalog;
use crate::mount::Mount;
use crate::remote::{self, Remote, Variables};
use crate::{Error, MountedBucket, Place, Result, Storage};

/// Where bytes are, beyond the server's own folder.
#[derive(Clone, Debug, Default)]
pub struct Places {
    /// For the bytes of all ordinary buckets. Several servers of one database may share it.
    pub objects: Option<Place>,
    pub buckets: Vec<MountedBucket>,
}

impl Storage {
    /// Keeps the bytes in a folder that no other server uses, and creates it if it is absent.
    pub async fn open(store: Store, folder: &Path) -> Result<Self, Error> {
        Self::open_with(store, folder, &Places::default()).await
    }

    /// Credentials for remote places come from this process's variables. Refuses a place that is not the database's.
    pub async fn open_with(store: Store, folder: &Path, places: &Places) -> Result<Self, Error> {
        let variables: Variables = &|name| std::env::var(name).ok();
        let (place, blobs) = match places.objects.clone().unwrap_or_else(|| Place::Folder(folder.into())) {
            Place::Folder(folder) => {
                let blobs = Blobs::in_folder(&folder).await?;
                (Place::Folder(tokio::fs::canonicalize(folder).await?), blobs)
            }
            ref place @ Place::Remote { service, ref bucket, ref prefix } => {
                let client = remote::connect(service, bucket, variables)?;
                let remote = Remote::new(client.objects, prefix, &place.to_string(), client.secrets);
                (place.clone(), Blobs::in_remote(remote))
            }
        };
        let catalog = Catalog::new(store, blobs);
        let mut mounts = BTreeMap::new();
        for bucket in &places.buckets {
            let refusal = |why: &str| Error::invalid(format!("--bucket {}: {why}", bucket.name));
            let mount = Mount::open(bucket, variables).await.map_err(|error| refusal(&error.to_string()))?;
            if mount.place.overlaps(&place) {
                return Err(refusal(&format!("it overlaps {place}, which has the bytes of every other bucket")));
            }
            if catalog.find_bucket(&bucket.name).await?.is_some() {
                return Err(refusal("the database has a bucket of this name; delete it, or choose another name"));
            }
            if mounts.insert(bucket.name.clone(), mount).is_some() {
                return Err(refusal("it is given twice"));
            }
        }
        let uploads = match places.objects {
            None => Some(blobs::create_folder(folder, "uploads").await?),
            Some(_) => None,
        };
        Self::start(catalog, &place.to_string(), uploads, mounts).await
    }

    pub(crate) async fn start(
        catalog: Catalog,
        place: &str,
        uploads: Option<Arc<Path>>,
        mounts: BTreeMap<String, Mount>,
    ) -> Result<Self> {
        catalog.claim(place, uploads.is_none()).await?;
        catalog.join_branch(uploads.as_deref()).await?;
        catalog.read_horizon().await?;
        let (own_store, mounts) = (catalog.store.clone(), Arc::new(mounts));
        let storage = Self { catalog, own_store, uploads, mounts, upload_turns: Arc::default(), _housekeeper: None };
        let housekeeper = AbortOnDropHandle::new(tokio::spawn(storage.clone().keep_house()));
        Ok(Self { _housekeeper: Some(Arc::new(housekeeper)), ..storage })
    }
}
