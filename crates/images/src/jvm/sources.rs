//! The Maven modules of `jvm/`, embedded in the binary. Each becomes one jar.
//!
//! Only a module's `src/main` is embedded, which leaves out its tests and whatever Maven has built.

use std::path::Path;

use include_dir::{Dir, File, include_dir};

pub(crate) static CORE: Dir = include_dir!("$CARGO_MANIFEST_DIR/../../jvm/core/src/main");
pub(crate) static SPARK_EXAMPLES: Dir = include_dir!("$CARGO_MANIFEST_DIR/../../jvm/spark-examples/src/main");
pub(crate) static HADOOP: Dir = include_dir!("$CARGO_MANIFEST_DIR/../../jvm/hadoop/src/main");
pub(crate) static HIVE: Dir = include_dir!("$CARGO_MANIFEST_DIR/../../jvm/hive/src/main");
pub(crate) static PIG: Dir = include_dir!("$CARGO_MANIFEST_DIR/../../jvm/pig/src/main");
pub(crate) static TRINO: Dir = include_dir!("$CARGO_MANIFEST_DIR/../../jvm/trino/src/main");

/// A module's Java files and resources. They are ordered by name, so that moving one does not rename an image.
pub(crate) fn files(module: &'static Dir<'static>) -> Vec<&'static File<'static>> {
    let mut files: Vec<_> = module.dirs().flat_map(files).chain(module.files()).collect();
    files.retain(|file| resource_path(file).is_some() || file.path().extension().is_some_and(|it| it == "java"));
    files.sort_by_key(|file| (file.path().file_name(), file.path()));
    files
}

/// Where the file goes in the jar, unless it is compiled.
pub(super) fn resource_path<'a>(file: &File<'a>) -> Option<&'a Path> {
    file.path().strip_prefix("resources").ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn resources_go_to_the_root_of_their_jar() {
        let resources = |module| files(module).into_iter().filter_map(resource_path).collect::<Vec<_>>();
        assert_eq!(resources(&CORE), ["META-INF/MANIFEST.MF", "run_program.py"].map(Path::new));
        assert!(resources(&HADOOP)[0].starts_with("META-INF/services"));
    }
}
