//! Small programs that only some clusters need.

use std::path::{Path, PathBuf};

use crate::Error;
use crate::conda::Environment;
use crate::engine::committed_lock;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Tool {
    Bubblewrap,
    Micromamba,
}

impl Tool {
    pub fn name(self) -> &'static str {
        match self {
            Self::Bubblewrap => "bubblewrap",
            Self::Micromamba => "micromamba",
        }
    }

    pub(crate) fn environment(self, root: &Path) -> Result<Environment, Error> {
        Environment::new(root, self.name(), committed_lock(self.name())?)
    }

    pub(crate) fn program(self, prefix: &Path) -> PathBuf {
        prefix.join(match self {
            Self::Bubblewrap => "bin/bwrap",
            Self::Micromamba => "bin/micromamba",
        })
    }
}
