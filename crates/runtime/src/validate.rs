//! What the runtime refuses before it touches the disk.

use std::io;

use crate::UnitSpec;

const MAX_ID_BYTES: usize = 128;
const MAX_SPEC_BYTES: usize = 64 << 20;

pub fn id(id: &str) -> io::Result<()> {
    let allowed = |byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-');
    if (1..=MAX_ID_BYTES).contains(&id.len()) && id.bytes().all(allowed) {
        return Ok(());
    }
    Err(invalid(format!("an id is 1 to {MAX_ID_BYTES} of a-z, 0-9 and '-'")))
}

pub fn spec(spec: &UnitSpec) -> io::Result<()> {
    let pairs = spec.env.iter().chain(&spec.files).flat_map(|(key, value)| [key, value]);
    if pairs.chain(&spec.argv).map(String::len).sum::<usize>() > MAX_SPEC_BYTES {
        return Err(invalid(format!("argv, env and files together are over {MAX_SPEC_BYTES} bytes")));
    }
    if let Some(name) = spec.env.keys().find(|name| name.is_empty() || name.contains(['=', '\0'])) {
        return Err(invalid(format!("env: {name:?} is not a variable's name")));
    }
    match spec.files.keys().find(|path| !stays_inside(path)) {
        Some(path) => Err(invalid(format!("files: {path:?} is not a plain path inside the working folder"))),
        None => Ok(()),
    }
}

fn stays_inside(path: &str) -> bool {
    path.split('/').all(|part| !matches!(part, "" | "." | "..") && !part.contains('\0'))
}

fn invalid(message: String) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidInput, message)
}

#[cfg(test)]
mod tests {
    use std::path::{Component, Path};

    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn accepted_paths_only_descend(path in "[a./]{0,7}") {
            let descends = Path::new(&path).components().all(|part| matches!(part, Component::Normal(_)));
            prop_assert!(!super::stays_inside(&path) || (descends && !path.is_empty()));
        }

        #[test]
        fn plain_paths_are_accepted(path in r"\.?[a-z]{1,4}(/[a-z]{1,4}\.?){0,3}") {
            prop_assert!(super::stays_inside(&path));
        }
    }
}
