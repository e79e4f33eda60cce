//! Failures, and remarks on the lines of files.

use std::fmt;

/// How many mistakes an error lists.
pub(super) const SHOWN: usize = 50;
/// After this many, no more are looked for.
pub(super) const MAX_MISTAKES: usize = 1000;

/// A line of a file, counted from 1. It is 0 for the file as a whole.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Position {
    pub file: String,
    pub line: usize,
}

/// A mistake in a file, or a notice about one.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Remark {
    pub position: Position,
    pub text: String,
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// Every mistake that was found. Nothing has been changed.
    #[error("{}", lines(.0))]
    Files(Vec<Remark>),
    #[error(transparent)]
    Api(#[from] crate::Error),
    /// A resource, a name or an operation is not as it must be.
    #[error("{0}")]
    Failed(String),
}

pub type Result<T> = std::result::Result<T, Error>;

impl Position {
    pub(super) fn remark(&self, line: usize, text: impl Into<String>) -> Remark {
        Remark { position: Self { file: self.file.clone(), line }, text: text.into() }
    }
}

impl fmt::Display for Position {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.line == 0 { out.write_str(&self.file) } else { write!(out, "{}:{}", self.file, self.line) }
    }
}

impl fmt::Display for Remark {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}: {}", self.position, self.text)
    }
}

fn lines(remarks: &[Remark]) -> String {
    let least = if remarks.len() >= MAX_MISTAKES { "at least " } else { "" };
    let more = (remarks.len() > SHOWN).then(|| format!("and {least}{} more", remarks.len() - SHOWN));
    remarks.iter().take(SHOWN).map(Remark::to_string).chain(more).collect::<Vec<_>>().join("\n")
}
