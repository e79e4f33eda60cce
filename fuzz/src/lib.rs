//! What each fuzz target checks.
//!
//! The multipart and manifest readers are compiled here from their own files. Their crates would bring TLS, SQLite and
//! the cloud SDKs into an instrumented build, and the first is private.

pub mod targets;

mod backend {
    pub mod stream;
}
#[allow(dead_code)]
#[path = "../../crates/client/src/document.rs"]
mod document;
#[path = "../../crates/client/src/expansion.rs"]
mod expansion;
#[path = "../../services/storage/src/api/multipart.rs"]
mod multipart;

#[allow(dead_code)]
#[path = "../../crates/client/src/declarative"]
mod declarative {
    mod error;
    mod id;
    mod kinds;
    mod manifests;
    mod ownership;
    mod tree;

    pub use error::{Error, Position, Remark, Result};
    use hearth_aip::spelling::suggestion;
    pub use id::{Id, Scope};
    pub use kinds::Kind;
    pub use manifests::{Manifest, Manifests};
}

// This `Error` stands in for the client's, which no reader makes.
use hearth_aip::{Error, error};
