//! Units' records in a place that several servers share, so that one can take over another's pods.

use std::collections::BTreeMap;
use std::io;
use std::sync::Arc;

/// Once another runtime has been given the records, every call must fail.
#[async_trait::async_trait]
pub trait Ledger: Send + Sync {
    /// Durable once it returns. `None` forgets the unit.
    async fn write(&self, id: &str, record: Option<String>) -> io::Result<()>;

    /// Succeeds only if no other runtime has been given the records yet.
    async fn confirm(&self) -> io::Result<()>;

    /// The last megabyte or more of the output that is published at `uri`, after its offset.
    async fn end_of_published(&self, uri: &str) -> io::Result<(u64, Vec<u8>)>;
}

/// What a runtime takes over.
pub struct Succession {
    /// The same for every runtime of this ledger, and no other. It must be a valid label value.
    pub identity: String,
    /// By unit, as last written.
    pub records: BTreeMap<String, String>,
    pub ledger: Arc<dyn Ledger>,
}
