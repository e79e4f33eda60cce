//! On whose behalf a handle of the control plane commits: a caller's, with an audit record, or a lease's, with a fence.

use std::sync::Arc;

use hearth_aip::Result;
use hearth_gateway::{Caller, User};
use hearth_storage::Storage;
use hearth_store::{Document, Key, Store, Write};

use crate::audit::Deed;
use crate::records::tag;
use crate::{Control, OWNER};

pub(crate) struct Acting {
    store: Store,
    caller: Option<Caller>,
    fence: Option<Fence>,
    /// In a pass on one of several servers: its resource, and the host that this had when the pass began.
    subject: Option<(Key, Option<String>)>,
}

/// A lease at the version that its holder knows.
pub(crate) type Fence = (Key, i64);

impl Control {
    /// A request that changes nothing has no `deed`.
    pub(crate) fn for_caller(&self, caller: Caller, deed: Option<Deed>) -> Self {
        let store = deed.map_or_else(|| self.config.store.clone(), |deed| self.audited(deed));
        self.acting(Acting { store, caller: Some(caller), fence: None, subject: None })
    }

    pub(crate) fn for_pass(&self, key: &Key, host: Option<String>, fence: Fence) -> Self {
        self.acting(Acting { subject: Some((key.clone(), host)), ..self.under(fence) })
    }

    pub(crate) fn fenced(&self, fence: Fence) -> Self {
        self.acting(self.under(fence))
    }

    fn under(&self, fence: Fence) -> Acting {
        let expectation = Write::Expect(fence.0.clone(), fence.1);
        let store = self.config.store.with_commit_hook(move |_| vec![expectation.clone()]);
        Acting { store, caller: None, fence: Some(fence), subject: None }
    }

    fn acting(&self, acting: Acting) -> Self {
        Self { shared: Arc::clone(&self.shared), acting: Some(Arc::new(acting)) }
    }

    pub(crate) fn store(&self) -> &Store {
        self.acting.as_ref().map_or(&self.config.store, |acting| &acting.store)
    }

    pub(crate) fn storage(&self) -> Storage {
        self.config.storage.on(self.store().clone())
    }

    /// The version of the leader's lease, in a pass that runs under it.
    pub(crate) fn term(&self) -> Option<i64> {
        let Acting { fence: Some((_, version)), subject: Some((_, None)), .. } = self.acting.as_deref()? else {
            return None;
        };
        Some(*version)
    }

    /// Whether this handle can never commit again.
    pub(crate) async fn is_fenced_out(&self) -> Result<bool> {
        let Some((key, version)) = self.acting.as_ref().and_then(|acting| acting.fence.as_ref()) else {
            return Ok(false);
        };
        Ok(self.document(&key.kind, &key.name).await?.is_none_or(|lease| lease.version != *version))
    }

    /// The caller, if that is a named token.
    pub(crate) fn user(&self) -> Option<&User> {
        match self.acting.as_ref()?.caller.as_ref()? {
            Caller::User(user) => Some(user),
            _ => None,
        }
    }

    /// The caller, unless that is a server admin or the server itself.
    pub(crate) fn limited_user(&self) -> Option<&User> {
        self.user().filter(|user| !user.server_admin)
    }

    pub(crate) fn caller_name(&self) -> &str {
        self.user().map_or(OWNER, |user| &user.name)
    }

    /// Whether the pass's resource has since been made again, or handed over, and is now another server's business.
    pub(crate) fn has_lost(&self, document: &Document) -> bool {
        let subject = self.acting.as_ref().and_then(|acting| acting.subject.as_ref());
        subject.is_some_and(|(key, host)| *key == document.key() && host.as_ref() != document.tags.get(tag::HOST))
    }
}
