//! The committed locks of `locks/`, which are embedded in the binary.

use include_dir::{Dir, include_dir};

use crate::maven::{self, Artifact};
use crate::{Error, Lock, platform};

/// Each file is named `NAME.PLATFORM.lock` or `NAME.jars`.
static LOCKS: Dir = include_dir!("$CARGO_MANIFEST_DIR/locks");

pub(crate) fn committed_lock(name: &str) -> Result<Lock, Error> {
    lock_for(name, platform())
}

pub(crate) fn lock_for(name: &str, platform: &str) -> Result<Lock, Error> {
    match LOCKS.get_file(format!("{name}.{platform}.lock")) {
        Some(file) => String::from_utf8_lossy(file.contents()).parse(),
        None => Err(Error::UnsupportedPlatform {
            name: name.to_owned(),
            platform: platform.to_owned(),
            available: locked_platforms(name).join(", "),
        }),
    }
}

pub(crate) fn locked_platforms(name: &str) -> Vec<&'static str> {
    let stems = LOCKS.files().filter_map(|file| file.path().to_str()?.strip_suffix(".lock"));
    stems.filter_map(|stem| stem.strip_prefix(name)?.strip_prefix('.')).collect()
}

/// The jars of `locks/NAME.jars`, or none if there is no such file.
pub(crate) fn committed_jars(name: &str) -> Result<Vec<Artifact>, Error> {
    maven::parse_lock(LOCKS.get_file(format!("{name}.jars")).and_then(|file| file.contents_utf8()).unwrap_or_default())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_committed_lock_is_read() {
        let locks = LOCKS.files().filter_map(|file| file.path().to_str()?.strip_suffix(".jars"));
        assert!(locks.map(|name| committed_jars(name).unwrap().len()).min() > Some(0));
    }
}
