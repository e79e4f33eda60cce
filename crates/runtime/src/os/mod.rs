//! What differs between systems. Linux can follow every descendant; the others have only process groups.

#[cfg(target_os = "linux")]
mod deleted;
#[cfg(target_os = "linux")]
mod linux;
#[cfg(not(target_os = "linux"))]
mod portable;
#[cfg(target_os = "linux")]
mod survivors;

#[cfg(not(target_os = "linux"))]
pub use portable::{
    become_supervisor, end_deleted_units, end_holder_of_deleted, kill_descendants, kill_survivors, pinned_path,
};
#[cfg(target_os = "linux")]
pub use {
    deleted::{end_deleted_units, end_holder_of_deleted},
    linux::{become_supervisor, kill_descendants, pinned_path},
    survivors::kill_survivors,
};
