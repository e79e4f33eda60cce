//! The Cloud Storage JSON API over a folder or an object store.
//!
//! Metadata lives in the store, and bytes live in immutable blobs with random names. A write makes its blob durable,
//! commits the record that names it, and only then removes the blob that it replaced. So a crash can leave a spare
//! blob, which a sweep removes, but never a record without its bytes. A copy or a move is a record that names the same
//! blob. A mounted bucket has plain files instead.
//!
//! Each folder uses only those after it: `api` and `backup`, `repository`, `mount`, `catalog`, `backend`, `model`.

mod api;
mod backend;
mod backup;
mod catalog;
mod error;
mod locks;
mod model;
mod mount;
mod registration;
mod repository;
mod service;

pub use crate::api::access::Access;
pub use crate::api::call::Tls;
pub use crate::backend::uri::{MountedBucket, Provider, StorageUri};
pub use crate::error::Error;
pub use crate::registration::CloudStorage;
pub use crate::repository::opening::StorageOptions;
pub use crate::service::Storage;

#[cfg(test)]
mod tests;
