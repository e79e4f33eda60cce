//! What a request's path says.

use percent_encoding::percent_decode_str;

use crate::error::{Error, Result};

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Surface {
    Json,
    Upload,
    Download,
    Batch,
}

impl Surface {
    /// The surface that owns the path, and the rest of the path.
    pub fn of(path: &str) -> Option<(Self, &str)> {
        let roots = [
            ("/storage/v1", Self::Json),
            ("/upload/storage/v1", Self::Upload),
            ("/resumable/upload/storage/v1", Self::Upload),
            ("/download/storage/v1", Self::Download),
            ("/batch/storage/v1", Self::Batch),
        ];
        roots.into_iter().find_map(|(root, surface)| {
            let rest = path.strip_prefix(root)?;
            (rest.is_empty() || rest.starts_with('/')).then_some((surface, rest))
        })
    }
}

pub(crate) fn segments(path: &str) -> Result<Vec<String>> {
    path.split_terminator('/').skip(1).map(decode).collect()
}

pub(crate) fn decode(text: &str) -> Result<String> {
    percent_decode_str(text).decode_utf8().map(String::from).map_err(|_| Error::invalid("The path is not UTF-8."))
}
