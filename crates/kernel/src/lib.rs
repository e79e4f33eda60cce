//! What every service stands on. It knows nothing of Spark, or of any one API.
//!
//! A handler validates a request and commits it, and nothing more. Passes then make the world match the store, so
//! recovery after a crash is an ordinary pass. A [`Service`] registers its hosts, methods and [`Resource`]s, and reaches
//! the kernel only through the [`RequestContext`] or the [`PassContext`] that it is called with.

mod admin;
mod audit;
mod clock;
mod config;
mod context;
mod identity;
mod kernel;
mod metrics;
pub mod operations;
mod overview;
mod reconcile;
mod records;
mod registry;
mod rights;
mod servers;
#[cfg(test)]
mod tests;
mod upkeep;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use config::{Config, Options};
pub use context::{Context, PassContext, RequestContext, Waker};
pub use identity::{OWNER, Session, Sessions, holder_of_token, loopback_token, named_user, new_credential, new_secret};
pub use kernel::Kernel;
pub use metrics::Sheet;
pub use reconcile::{Fault, Next, RETRY_AFTER, Scheduler, disk_error};
pub use records::{Listing, RequestId, Storable, Stored, active, equals};
pub use registry::{Authorizer, Endpoint, Lifecycle, Overview, Passes, Profile, Registry, Resource, Service, Shutdown};
pub use rights::{Rule, project_of};
pub use servers::{Affinity, Loss, Member, database_id, prepare_restored, reserve_restored};
pub use upkeep::{BackupWriter, DataFolder, LEFT_OUT, Relocation, StagingFolder};

/// For a lock that guards nothing that a panic could leave half changed.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
