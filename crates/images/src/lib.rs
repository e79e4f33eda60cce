//! The engine cache: installs Spark, Java and Python on first use, from committed and hashed locks.
//!
//! The cache is made of layers. Each is a folder named by a digest of its inputs, which is built once and then only
//! read. `docs/internals/engine-cache.md` describes the layout.

mod addon;
mod archive;
mod bytecode;
mod cache;
mod channel;
mod conda;
mod download;
mod engine;
mod error;
mod image;
mod jar_lock;
mod java;
mod layer;
mod lock;
mod maven;
mod progress;
mod scala;
mod spark;
mod tool;
mod training;

pub use addon::{Addon, AddonPaths};
pub use cache::{Cache, default_folder};
pub use engine::{Engine, Installed};
pub use error::Error;
pub use image::{Reference, image_name, in_image};
pub use lock::{Lock, Package, platform};
pub use progress::{Bars, Progress};
pub use tool::Tool;
