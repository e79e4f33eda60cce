//! Two files in an engine's Python that let Spark's Python processes start and stop sooner.

use std::fs;
use std::path::Path;

use crate::Error;
use crate::error::AtPath;

/// Python runs the second, which is therefore written last. Other content needs other names.
const FILES: [(&str, &str); 2] = [
    ("_hearth_pyspark.py", include_str!("../../python/_hearth_pyspark.py")),
    ("_hearth_pyspark.pth", "import _hearth_pyspark\n"),
];

pub(crate) fn is_installed(site_packages: &Path) -> bool {
    FILES.iter().all(|(name, _)| site_packages.join(name).exists())
}

/// Jobs may be using this Python, so each file appears whole.
pub(crate) fn install(site_packages: &Path) -> Result<(), Error> {
    for (name, content) in FILES {
        let (path, draft) = (site_packages.join(name), tempfile::tempdir_in(site_packages).at(site_packages)?);
        let draft = draft.path().join(name);
        fs::write(&draft, content).and_then(|()| fs::rename(&draft, &path)).at(&path)?;
    }
    Ok(())
}
