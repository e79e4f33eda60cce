//! A conda lock: one `subdir/filename size sha256` line for each package, and `#` comments.

use std::collections::HashSet;
use std::fmt;
use std::str::FromStr;

use rattler_conda_types::Subdir;

use crate::Error;

const MAX_LINES: usize = 10_000;
const MAX_LINE_BYTES: usize = 2048;
const MAX_PACKAGE_BYTES: u64 = 16 << 30;

/// Conda's name for this machine's platform, such as `linux-64`.
pub fn platform() -> &'static str {
    Subdir::current().map_or("unknown", |subdir| subdir.as_str())
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Package {
    pub subdir: String,
    pub file: String,
    pub name: String,
    pub version: String,
    pub size: u64,
    pub sha256: String,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Lock {
    packages: Vec<Package>,
}

impl Lock {
    /// In the order in which they are linked.
    pub fn packages(&self) -> &[Package] {
        &self.packages
    }

    pub fn version_of(&self, name: &str) -> Option<&str> {
        self.packages.iter().find(|package| package.name == name).map(|package| package.version.as_str())
    }

    pub fn download_bytes(&self) -> u64 {
        self.packages.iter().map(|package| package.size).sum()
    }
}

impl FromStr for Lock {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let mut packages = Vec::new();
        let mut names = HashSet::new();
        for (line, content) in (1..).zip(text.lines().map(str::trim)) {
            let invalid = |problem: String| Error::InvalidLock { line, problem };
            if line > MAX_LINES || content.len() > MAX_LINE_BYTES {
                return Err(invalid(format!("a lock has at most {MAX_LINES} lines of {MAX_LINE_BYTES} bytes")));
            }
            if content.is_empty() || content.starts_with('#') {
                continue;
            }
            let package = parse_package(content).map_err(|problem| invalid(problem.to_owned()))?;
            if !names.insert(package.name.clone()) {
                return Err(invalid(format!("{} is listed twice", package.name)));
            }
            packages.push(package);
        }
        if packages.is_empty() {
            return Err(Error::InvalidLock { line: 1, problem: "no package is listed".to_owned() });
        }
        Ok(Self { packages })
    }
}

impl fmt::Display for Lock {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.packages.iter().try_for_each(|it| writeln!(out, "{}/{} {} {}", it.subdir, it.file, it.size, it.sha256))
    }
}

fn parse_package(line: &str) -> Result<Package, &'static str> {
    let [path, size, sha256] = line.split_whitespace().collect::<Vec<_>>()[..] else {
        return Err("expected `subdir/filename size sha256`");
    };
    let (subdir, file) = path
        .split_once('/')
        .filter(|(subdir, file)| is_plain_name(subdir) && is_plain_name(file))
        .ok_or("the path must be `subdir/filename`")?;
    let stem = file.strip_suffix(".conda").or_else(|| file.strip_suffix(".tar.bz2")).unwrap_or_default();
    let [_build, version, name] = stem.rsplitn(3, '-').collect::<Vec<_>>()[..] else {
        return Err("the filename must be `name-version-build` with `.conda` or `.tar.bz2`");
    };
    let size = size
        .parse()
        .ok()
        .filter(|size| (1..=MAX_PACKAGE_BYTES).contains(size))
        .ok_or("the size must be a number of bytes, from 1 to 16 GiB")?;
    if sha256.len() != 64 || !sha256.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f')) {
        return Err("the sha256 must be 64 lower-case hexadecimal digits");
    }
    let [subdir, file, name, version, sha256] = [subdir, file, name, version, sha256].map(str::to_owned);
    Ok(Package { subdir, file, name, version, size, sha256 })
}

/// Safe as one segment of a path and of a URL.
pub(crate) fn is_plain_name(text: &str) -> bool {
    !text.is_empty()
        && !text.starts_with('.')
        && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._-+!".contains(&byte))
}
