//! What a handler or a pass may touch, and as whom.
//!
//! A [`RequestContext`] has a caller, and a [`PassContext`] a lease without which its commits fail. A [`Context`] is the
//! part that they share, which has records and no more. A service cannot make any of them.

mod pass;
mod records;
mod request;

use std::sync::Arc;
use std::time::SystemTime;

use hearth_aip::{Error, Result};
use hearth_gateway::Caller;
use hearth_record::{Record, Tags, tag};
use hearth_store::{Key, Query, Store, Write};
use tokio_util::sync::WaitForCancellationFutureOwned;

use crate::kernel::Shared;
use crate::records::store_error;
use crate::{Stored, servers};
pub use pass::{PassContext, Waker};
pub use request::RequestContext;

/// A lease at the version that its holder knows.
pub(crate) type Fence = (Key, i64);

#[derive(Clone)]
pub struct Context {
    pub(crate) kernel: Arc<Shared>,
    /// It adds the audit entry or the fence to each commit.
    store: Store,
    /// Whom new resources are stamped with.
    author: Option<Caller>,
    fence: Option<Fence>,
    /// In a pass on one of several servers: its resource, and the host that this had when the pass began.
    subject: Option<(Key, Option<String>)>,
}

impl Context {
    /// For the kernel's own work.
    pub(crate) fn unattributed(kernel: Arc<Shared>) -> Self {
        Self { store: kernel.config.store.clone(), kernel, author: None, fence: None, subject: None }
    }

    pub(crate) fn fenced(&self, fence: Fence) -> Self {
        let expectation = Write::Expect(fence.0.clone(), fence.1);
        let store = self.kernel.config.store.with_commit_hook(move |_| vec![expectation.clone()]);
        Self { store, fence: Some(fence), ..Self::unattributed(Arc::clone(&self.kernel)) }
    }

    /// Whether this context can never commit again.
    pub(crate) async fn is_fenced_out(&self) -> Result<bool> {
        let Some((key, version)) = &self.fence else { return Ok(false) };
        Ok(self.document(&key.kind, &key.name).await?.is_none_or(|lease| lease.version != *version))
    }

    pub fn now(&self) -> SystemTime {
        self.kernel.clock.now()
    }

    pub fn new_uuid(&self) -> String {
        (self.kernel.config.options.uuid_source)().to_string()
    }

    /// For a library that commits by itself, with this context's audit entry or fence.
    pub fn store(&self) -> &Store {
        &self.store
    }

    /// Ends when the server is to stop.
    pub fn closing(&self) -> WaitForCancellationFutureOwned {
        self.kernel.closing.clone().cancelled_owned()
    }

    /// Asks for a pass over a resource whose passes are this server's.
    pub fn wake(&self, key: Key) {
        self.kernel.queue.wake(key);
    }

    pub async fn wake_all(&self, query: Query) -> Result<()> {
        self.documents(query).await?.iter().for_each(|document| self.wake(document.key()));
        Ok(())
    }

    /// Wakes a resource whose passes may be another server's.
    pub async fn wake_anywhere(&self, key: Key) -> Result<()> {
        if self.kernel.membership.is_some() {
            return self.store.announce(key).await.map_err(store_error);
        }
        self.wake(key);
        Ok(())
    }

    /// Whether a resource with these tags has no processes on another server's host.
    pub fn is_here(&self, tags: &Tags) -> bool {
        self.kernel.membership.as_ref().zip(tags.get(tag::HOST)).is_none_or(|(own, host)| host == own.id())
    }

    /// Narrows a query to the resources of this host.
    pub fn on_this_host(&self, query: Query) -> Query {
        self.kernel.membership.iter().fold(query, |query, own| query.tagged(tag::HOST, own.id()))
    }

    /// Refuses a message that sets a refused field, and returns the warnings for those that are only recorded.
    pub fn review(&self, message: &impl hearth_api::Message) -> Result<Vec<String>> {
        self.kernel.registered.fields.review(message)
    }

    pub fn kinds_that_take_memory(&self) -> Vec<&'static str> {
        self.kernel.registered.kinds.iter().filter(|kind| kind.profile.takes_memory).map(|kind| kind.name).collect()
    }

    /// The URL of the resource's server, unless that is this one.
    pub async fn elsewhere(&self, stamps: &Tags) -> Result<Option<String>> {
        let Some(host) = stamps.get(tag::HOST).filter(|_| !self.is_here(stamps)) else { return Ok(None) };
        servers::url_of(self, host).await.map(Some)
    }

    /// For a request that needs the resource's own files or ports.
    pub async fn require_here<R: Record>(&self, stored: &Stored<R>) -> Result<()> {
        match self.elsewhere(&stored.stamps).await? {
            Some(url) => Err(Error::precondition(format!("{} is on the host of the server at {url}", stored.name()))),
            None => Ok(()),
        }
    }
}
