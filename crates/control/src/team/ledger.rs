//! The records of pods, kept in the store so that the next leader has them.

use std::io;
use std::sync::Arc;

use hearth_aip::{Error, Result};
use hearth_model::run::Placement;
use hearth_pods::{Ledger, Succession};
use hearth_storage::Storage;
use hearth_store::{Document, Query, Store, Write};

use crate::reconcile::Next;
use crate::{Control, new_uuid, output};

/// The kind of the pass that a new leader starts with.
pub(crate) const TAKEOVER: &str = "takeover";
/// Its body is a placement, and the identity of its runtimes.
pub(super) const NAMESPACE: &str = "pod-namespace";
pub(super) const POD: &str = "pod";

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

impl Control {
    /// For a pass of the leader. `name` stands for the placement.
    pub(crate) async fn succession(&self, placement: &Placement, name: &str) -> Result<Succession> {
        let namespace = self.document(NAMESPACE, name).await?.unwrap_or_else(|| Document {
            kind: NAMESPACE.to_owned(),
            name: name.to_owned(),
            body: serde_json::json!([placement, new_uuid()]).to_string(),
            ..Document::default()
        });
        let (_, identity) = read(&namespace)?;
        // Only a server that still leads gets past this.
        self.commit(vec![Write::Put(namespace)]).await?;
        let records = self.documents(Query::of(POD).under(name)).await?.into_iter();
        let records = records.filter_map(|pod| Some((pod.name.split_once('/')?.1.to_owned(), pod.body))).collect();
        let ledger =
            Arc::new(Records { store: self.store().clone(), storage: self.storage(), namespace: name.to_owned() });
        Ok(Succession { identity, records, ledger })
    }

    /// Wakes what the last leader left, and removes the pods whose outcome it had stored.
    pub(crate) async fn take_over(&self) -> Result<Next> {
        self.wake_unfinished().await?;
        let mut runtimes = Vec::new();
        for namespace in self.documents(Query::of(NAMESPACE)).await? {
            runtimes.extend(self.site(Some(&read(&namespace)?.0)).await?.map(|site| site.runtime));
        }
        self.remove_orphans(Vec::new(), runtimes).await.map(|()| None)
    }
}
