//! A jar lock: one `group:artifact:version[:classifier] size sha256` line for each jar, and `#` comments.

use std::collections::HashSet;

use super::Artifact;
use crate::Error;
use crate::conda::is_plain_name;

pub(crate) fn parse(text: &'static str) -> Result<Vec<Artifact>, Error> {
    let mut files = HashSet::new();
    let lines = (1..).zip(text.lines()).filter(|(_, content)| !content.is_empty() && !content.starts_with('#'));
    let read = |(line, content)| {
        let invalid = |problem: &str| Error::InvalidLock { line, problem: problem.to_owned() };
        let artifact = artifact(content).ok_or_else(|| invalid("expected `group:artifact:version size sha256`"))?;
        if files.insert(artifact.file()) { Ok(artifact) } else { Err(invalid("an earlier jar has this file name")) }
    };
    lines.map(read).collect()
}

fn artifact(line: &'static str) -> Option<Artifact> {
    let [coordinates, size, sha256] = line.split(' ').collect::<Vec<_>>()[..] else { return None };
    let (group, name, version, classifier) = match coordinates.split(':').collect::<Vec<_>>()[..] {
        [group, name, version] => (group, name, version, None),
        [group, name, version, classifier] => (group, name, version, Some(classifier)),
        _ => return None,
    };
    let artifact = Artifact { group, name, version, classifier, size: size.parse().ok()?, sha256 };
    (coordinates.split(':').all(is_plain_name) && sha256.len() == 64).then_some(artifact)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(7470), failure_persistence: None, ..Config::default() })]

        #[test]
        fn a_jars_name_is_one_plain_file_name(coordinates in "[ab.]{0,2}(:[ab./<]{0,2}){1,4}") {
            let line = format!("{coordinates} 1 {}\n", "0".repeat(64));
            if let Ok(jars) = parse(line.clone().leak()) {
                prop_assert!(is_plain_name(&jars[0].file()));
                prop_assert!(parse(line.repeat(2).leak()).is_err());
            }
        }
    }
}
