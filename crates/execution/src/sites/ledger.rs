//! The records of pods, kept in the store so that the next leader has them.

use std::io;
use std::sync::Arc;

use hearth_aip::{Error, Result};
use hearth_model::run::Placement;
use hearth_pods::{Ledger, Succession};
use hearth_runtime::Runtime;
use hearth_storage::Storage;
use hearth_store::{Document, Query, Store, Write};

use super::{Site, connect};
use crate::Pass;
use crate::drivers::output;

/// Its body is a placement, and the identity of its runtimes.
const NAMESPACE: &str = "pod-namespace";
const POD: &str = "pod";
/// What a restored backup must not have, since those pods may still be running for the servers that it came from.
pub const SERVER_KINDS: [&str; 2] = [NAMESPACE, POD];

/// The store's handle is fenced by the leader's lease.
struct Records {
    store: Store,
    storage: Storage,
    namespace: String,
}

#[async_trait::async_trait]
impl Ledger for Records {
    async fn write(&self, id: &str, record: Option<String>) -> io::Result<()> {
        let (kind, name, parent) = (POD.to_owned(), format!("{}/{id}", self.namespace), self.namespace.clone());
        let stored = self.store.get(&kind, &name).await.map_err(io::Error::other)?;
        let document = stored.unwrap_or(Document { kind, name, parent, ..Document::default() });
        let write = match record {
            Some(body) => Write::Put(Document { body, ..document }),
            None => Write::Delete(document.key(), document.version),
        };
        self.store.commit(vec![write]).await.map(drop).map_err(io::Error::other)
    }

    async fn confirm(&self) -> io::Result<()> {
        self.store.commit(Vec::new()).await.map(drop).map_err(io::Error::other)
    }

    async fn end_of_published(&self, uri: &str) -> io::Result<(u64, Vec<u8>)> {
        output::end_of_published(&self.storage, uri).await.map_err(io::Error::other)
    }
}

fn read(namespace: &Document) -> Result<(Placement, String)> {
    serde_json::from_str(&namespace.body).map_err(Error::internal)
}

/// For a pass of the leader. `name` stands for the placement.
pub(super) async fn succession(pass: &Pass, placement: &Placement, name: &str) -> Result<Succession> {
    let namespace = pass.document(NAMESPACE, name).await?.unwrap_or_else(|| Document {
        kind: NAMESPACE.to_owned(),
        name: name.to_owned(),
        body: serde_json::json!([placement, pass.new_uuid()]).to_string(),
        ..Document::default()
    });
    let (_, identity) = read(&namespace)?;
    // Only a server that still leads gets past this.
    pass.commit(vec![Write::Put(namespace)]).await?;
    let records = pass.documents(Query::of(POD).under(name)).await?.into_iter();
    let records = records.filter_map(|pod| Some((pod.name.split_once('/')?.1.to_owned(), pod.body))).collect();
    let (store, namespace) = (pass.store().clone(), name.to_owned());
    let ledger = Arc::new(Records { store, storage: pass.state.buckets.0.clone(), namespace });
    Ok(Succession { identity, records, ledger })
}

/// The runtimes of every namespace that any leader has used.
pub(crate) async fn inherited_runtimes(pass: &Pass) -> Result<Vec<Arc<dyn Runtime>>> {
    let mut runtimes = Vec::new();
    for namespace in pass.documents(Query::of(NAMESPACE)).await? {
        runtimes.extend(connect(pass, Site::Kubernetes(&read(&namespace)?.0)).await?.map(|it| it.runtime));
    }
    Ok(runtimes)
}
