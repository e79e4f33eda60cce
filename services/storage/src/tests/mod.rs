mod access;
mod backends;
mod backups;
mod buckets;
mod logging;
mod mounts;
mod objects;
mod parsers;
mod sharing;
mod uploads;

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::Arc;

use axum::body::Body;
use bytes::Bytes;
use hearth_store::Store;
use http::{HeaderMap, Request, StatusCode};
use object_store::memory::InMemory;
use serde_json::{Value, json};

use crate::api::access::Access;
use crate::backend::blobs::Blobs;
use crate::backend::remote::Remote;
use crate::backend::uri::StorageUri;
use crate::catalog::Catalog;
use crate::error::Result;
use crate::model::names;
use crate::repository::opening::{self, StorageOptions};
use crate::service::Storage;

const BUCKET: &str = "/storage/v1/b/data";
const UPLOAD: &str = "/upload/storage/v1/b/data/o";

/// A service with the bucket `data` in the project `one`.
#[derive(Clone)]
struct Fixture {
    folder: Arc<tempfile::TempDir>,
    storage: Storage,
    access: Access,
    setup: Setup,
}

/// Where the blobs are.
#[derive(Clone)]
enum Setup {
    StateFolder,
    SharedFolder,
    ObjectStore(Arc<InMemory>),
}

impl Setup {
    fn all() -> [Self; 3] {
        [Self::StateFolder, Self::SharedFolder, Self::ObjectStore(Arc::default())]
    }

    async fn open(&self, store: Store, folder: &Path) -> Result<Storage> {
        match self {
            Self::StateFolder => Storage::open(store, folder).await,
            Self::SharedFolder => {
                let places =
                    StorageOptions { objects: Some(StorageUri::Folder(folder.join("shared"))), buckets: vec![] };
                Storage::open_with(store, folder, &places).await
            }
            Self::ObjectStore(objects) => {
                let blobs = Blobs::in_remote(Remote::new(objects.clone(), "a/b/", "memory", vec![]));
                opening::start(Catalog::new(store, blobs), "memory", None, BTreeMap::new()).await.map(Storage::start)
            }
        }
    }
}

struct Answer {
    status: u16,
    headers: HeaderMap,
    body: Bytes,
}

impl Answer {
    fn json(&self) -> Value {
        serde_json::from_slice(&self.body).unwrap()
    }

    fn text(&self) -> &str {
        str::from_utf8(&self.body).unwrap()
    }

    fn header(&self, name: &str) -> &str {
        self.headers[name].to_str().unwrap()
    }
}

impl Fixture {
    async fn new() -> Self {
        Self::at(Setup::StateFolder).await
    }

    async fn at(setup: Setup) -> Self {
        let f = Self::empty(setup).await;
        f.storage.ensure_bucket("one", "data", "us-central1").await.unwrap();
        f
    }

    async fn empty(setup: Setup) -> Self {
        let folder = Arc::new(tempfile::tempdir().unwrap());
        let storage = setup.open(Store::open(&folder.path().join("db")).unwrap(), folder.path()).await.unwrap();
        Self { folder, storage, access: Access::All, setup }
    }

    async fn each() -> Vec<Self> {
        futures::future::join_all(Setup::all().map(Self::at)).await
    }

    async fn each_shared() -> Vec<Self> {
        futures::future::join_all(Setup::all().into_iter().skip(1).map(Self::at)).await
    }

    /// A later server, or a second one, with the same database and place.
    async fn another(&self) -> Self {
        let storage = self.setup.open(self.storage.repository.own_store.clone(), self.folder.path()).await.unwrap();
        Self { storage, ..self.clone() }
    }

    fn with(&self, access: Access) -> Self {
        Self { access, ..self.clone() }
    }

    async fn send(&self, method: &str, uri: &str, headers: &[(&str, &str)], body: impl Into<Body>) -> Answer {
        let request = Request::builder().method(method).uri(uri).header("host", "hearth.test:1");
        let request = headers.iter().fold(request, |request, (name, value)| request.header(*name, *value));
        let reply = self.storage.handle(self.access.clone(), request.body(body.into()).unwrap()).await;
        let (head, body) = reply.into_parts();
        let body = axum::body::to_bytes(body, usize::MAX).await.unwrap();
        Answer { status: head.status.as_u16(), headers: head.headers, body }
    }

    async fn call(&self, method: &str, uri: &str, body: Value) -> Answer {
        self.send(method, uri, &[], body.to_string()).await
    }

    async fn get(&self, uri: &str) -> Answer {
        self.send("GET", uri, &[], ()).await
    }

    async fn write(&self, name: &str, content: &str) -> Value {
        let answer =
            self.send("POST", &format!("{UPLOAD}?name={}", names::path_segment(name)), &[], content.to_owned()).await;
        assert_eq!(answer.status, 200, "{}", answer.text());
        answer.json()
    }

    async fn read(&self, name: &str) -> Answer {
        self.get(&format!("{BUCKET}/o/{}?alt=media", names::path_segment(name))).await
    }

    /// An object store's unused blobs are removed by a task of their own.
    async fn wait_for_blobs(&self, expected: usize) {
        let count = async || self.storage.repository.catalog.blobs.ids().await.unwrap().len();
        let settled = async {
            while count().await != expected {
                tokio::task::yield_now().await;
            }
        };
        let _ = tokio::time::timeout(std::time::Duration::from_secs(30), settled).await;
        assert_eq!(count().await, expected);
    }

    async fn start(&self, resource: Value) -> String {
        self.call("POST", &format!("/resumable{UPLOAD}?uploadType=resumable"), resource).await.header("location").into()
    }

    async fn chunk(&self, url: &str, range: &str, body: impl Into<Body>) -> Answer {
        self.with(Access::UploadSession).send("PUT", url, &[("content-range", &format!("bytes {range}"))], body).await
    }

    /// The names of the items, a bar, and the prefixes, over all pages.
    async fn list(&self, query: &str, size: u32) -> String {
        let (mut items, mut prefixes, mut token) = (vec![], vec![], Some(String::new()));
        while let Some(at) = token {
            let page = self.get(&format!("{BUCKET}/o?{query}&maxResults={size}&pageToken={at}")).await.json();
            assert_eq!(page["kind"], "storage#objects", "{page}");
            items.extend(page["items"].as_array().into_iter().flatten().map(|item| item["name"].clone()));
            prefixes.extend(page["prefixes"].as_array().into_iter().flatten().cloned());
            token = page["nextPageToken"].as_str().map(str::to_owned);
        }
        let words = [items, vec![json!("|")], prefixes].concat();
        Vec::from_iter(words.iter().map(|word| word.as_str().unwrap())).join(" ")
    }

    fn files(&self, folder: &str) -> usize {
        std::fs::read_dir(self.folder.path().join(folder)).map_or(0, Iterator::count)
    }
}

fn seeded(cases: u32) -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(7);
    proptest::test_runner::Config { cases, rng_seed, failure_persistence: None, ..Default::default() }
}

fn block_on<T>(future: impl Future<Output = T>) -> T {
    tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(future)
}
