//! The engine cache: installs Spark, Java and Python on first use, from committed and hashed locks.
//!
//! The cache is made of layers. Each is a folder named by a digest of its inputs, which is built once and then only
//! read. `docs/internals/engine-cache.md` describes the layout.

mod addon;
mod cache;
mod conda;
mod engine;
mod error;
mod image;
mod jvm;
mod layer;
mod locks;
mod maven;
mod progress;
mod spark;
mod tool;

pub use addon::{Addon, AddonPaths};
pub use cache::{Cache, default_folder};
pub use conda::{Lock, Package, platform};
pub use engine::{Engine, Installed};
pub use error::Error;
pub use image::{Reference, image_name, in_image};
pub use maven::trust_store_command;
pub use progress::{Bars, Progress};
pub use tool::Tool;
