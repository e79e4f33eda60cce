//! What Google's services derive from a project.

use sha2::{Digest, Sha256};

/// Stands for the project's number in a name that must be unique among projects, such as a default bucket's.
pub fn short_hash(project: &str) -> String {
    hex::encode(&Sha256::digest(project)[..6])
}
