use std::io;
use std::path::{Path, PathBuf};

/// Why an install failed. Each message is complete, with its causes, and says what to do.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("there is no engine named {name:?}; the engines are: {known}")]
    UnknownEngine { name: String, known: String },
    #[error("{name} is not available for {platform}; run Hearth on one of: {available}")]
    UnsupportedPlatform { name: String, platform: String, available: String },
    #[error("{0:?} cannot name a folder in the cache; use 1 to 64 letters, digits, '.', '_' or '-'")]
    InvalidName(String),
    #[error(
        "an image's name is HOST/PATH:TAG, such as localhost/spark:1: {limit} bytes at most, lower case up to the tag"
    )]
    InvalidReference { limit: usize },
    #[error("line {line} of the lock: {problem}")]
    InvalidLock { line: usize, problem: String },
    #[error("the conda mirror setting in {origin} is not usable: {problem}")]
    InvalidMirror { origin: String, problem: String },
    #[error(
        "could not download {file} from {server}: {problem}. Check the network and run the command again. \
         HTTPS_PROXY names a proxy, CONDA_CHANNEL_ALIAS a mirror and SSL_CERT_FILE the certificates to trust"
    )]
    Download { file: String, server: String, problem: String },
    #[error(
        "{file} is not the file that Hearth pins (expected {expected}, got {actual}), so it was discarded. \
         Check your mirror or proxy, and run the command again"
    )]
    Mismatch { file: String, expected: String, actual: String },
    #[error("could not install {file}: {problem}. Check the free space in the cache, or set HEARTH_CACHE_DIR")]
    Unpack { file: String, problem: String },
    #[error("could not {action}: {problem}")]
    Tool { action: String, problem: String },
    #[error(
        "could not use {path}: {cause}. Check its permissions and the free space, or set HEARTH_CACHE_DIR to \
         another folder"
    )]
    Io { path: PathBuf, cause: io::Error },
}

impl Error {
    pub(crate) fn tool(action: &str, problem: impl ToString) -> Self {
        Self::Tool { action: action.to_owned(), problem: problem.to_string() }
    }
}

pub(crate) trait AtPath<T> {
    fn at(self, path: &Path) -> Result<T, Error>;
}

impl<T> AtPath<T> for io::Result<T> {
    fn at(self, path: &Path) -> Result<T, Error> {
        self.map_err(|cause| Error::Io { path: path.to_owned(), cause })
    }
}

/// Libraries put the useful part, such as "connection refused", at the end of the chain.
pub(crate) fn with_causes(error: &dyn std::error::Error) -> String {
    let chain = std::iter::successors(Some(error), |error| error.source());
    chain.map(ToString::to_string).collect::<Vec<_>>().join(": ")
}
