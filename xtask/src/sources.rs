//! The repository's Java and JavaScript files, and which of them the linters read.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, bail, ensure};

const EXEMPT: &str = include_str!("../lint-exempt.txt");

/// The files of one language. Each path is relative to `root`.
#[derive(Debug)]
pub struct Sources {
    pub root: PathBuf,
    pub checked: Vec<PathBuf>,
    /// Those that `xtask/lint-exempt.txt` lists.
    pub exempt: Vec<PathBuf>,
}

impl Sources {
    /// Files that are not committed yet count too, unless Git ignores them.
    pub fn find(extensions: &[&str]) -> Result<Self> {
        let root = crate::workspace_root();
        let mut git = Command::new("git");
        git.current_dir(&root).args(["ls-files", "-z", "--cached", "--others", "--exclude-standard"]);
        let output = git.output().context("could not start git")?;
        ensure!(output.status.success(), "git ls-files failed: {}", String::from_utf8_lossy(&output.stderr).trim());
        let listing = String::from_utf8(output.stdout)?;
        let files = listing.split_terminator('\0').filter(|file| root.join(file).is_file()).collect();
        Self::classify(root, &files, EXEMPT, extensions)
    }

    fn classify(root: PathBuf, files: &BTreeSet<&str>, exempt: &str, extensions: &[&str]) -> Result<Self> {
        let listed: BTreeSet<_> = exempt.lines().filter(|line| !line.starts_with('#')).collect();
        // A line that outlived its file would exempt the next file of that name.
        if let Some(gone) = listed.difference(files).next() {
            bail!("xtask/lint-exempt.txt lists {gone}, which has moved or gone: change or delete its line");
        }
        let of_language = |file: &PathBuf| extensions.iter().any(|it| file.extension() == Some(it.as_ref()));
        let checked = files.difference(&listed).map(PathBuf::from).filter(of_language).collect();
        let exempt = listed.iter().map(PathBuf::from).filter(of_language).collect();
        Ok(Self { root, checked, exempt })
    }
}

/// A test is in a folder named `tests`, or has a name such as `format.test.js`.
pub fn is_test(file: &Path) -> bool {
    file.iter().any(|part| part == "tests") || file.with_extension("").extension().is_some_and(|it| it == "test")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_is_checked_unless_its_own_path_is_listed() {
        let files = BTreeSet::from(["a/old.js", "b/old.js", "Old.java", "New.java", "new.json"]);
        let sources = Sources::classify(PathBuf::new(), &files, "# note\na/old.js\nOld.java\n", &["js"]).unwrap();
        assert_eq!(sources.checked, [Path::new("b/old.js")]);
        assert_eq!(sources.exempt, [Path::new("a/old.js")]);

        let refusal = Sources::classify(PathBuf::new(), &files, "gone.js\n", &["js"]).unwrap_err();
        assert!(refusal.to_string().contains("lists gone.js"), "{refusal}");
    }
}
