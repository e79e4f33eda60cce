//! Who may read or change what.

use std::collections::BTreeSet;

use crate::error::{Error, Result};

/// What the caller of a request may reach.
#[derive(Clone, Debug)]
pub enum Access {
    All,
    /// Only the buckets of this project.
    Project(String),
    /// Reads the buckets of the projects in either set, and changes those of the projects in `write`.
    Projects {
        read: BTreeSet<String>,
        write: BTreeSet<String>,
    },
    /// Only the resumable upload that the request's URL names.
    UploadSession,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Right {
    Read,
    Write,
}

impl Access {
    pub(crate) fn require(&self, right: Right, project: &str, resource: &str) -> Result<()> {
        match self {
            Self::All => Ok(()),
            Self::Project(own) if own == project => Ok(()),
            Self::Projects { write, .. } if write.contains(project) => Ok(()),
            Self::Projects { read, .. } if read.contains(project) => match right {
                Right::Read => Ok(()),
                Right::Write => {
                    Err(Error::forbidden(format!("This credential may read {resource}, but not change it.")))
                }
            },
            _ => Err(Error::forbidden(format!("This credential has no access to {resource}."))),
        }
    }
}
