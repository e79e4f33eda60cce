//! The linter and the type checker of the JavaScript.

use std::fs;
use std::path::Path;

use anyhow::Result;
use tempfile::TempDir;

use crate::clients::{install_environment, program};
use crate::sources::{Sources, is_test};
use crate::{run, workspace_root};

/// The console's scripts are modules, which browsers run as they are written.
const TSC_OPTIONS: &str = "--allowJs --checkJs --strict --noEmit --skipLibCheck --target es2024 --module preserve";

pub fn lint() -> Result<()> {
    check(&Sources::find(&["js", "mjs", "cjs"])?)
}

fn check(sources: &Sources) -> Result<()> {
    if sources.checked.is_empty() {
        return Ok(());
    }
    let (prefix, copy) = (install_environment("javascript")?, marked_copy(sources)?);
    run(program(&prefix, "biome")?.current_dir(&copy).args(["lint", "--error-on-warnings"]).args(&sources.checked))?;
    let typed: Vec<_> = sources.checked.iter().filter(|file| !is_test(file)).collect();
    if typed.is_empty() {
        return Ok(());
    }
    run(program(&prefix, "tsc")?.current_dir(&copy).args(TSC_OPTIONS.split(' ')).args(typed))
}

/// tsc checks whatever is imported, unless the file itself says not to. It still reads such a file's types.
fn marked_copy(sources: &Sources) -> Result<TempDir> {
    let copy = tempfile::tempdir()?;
    fs::copy(workspace_root().join("biome.json"), copy.path().join("biome.json"))?;
    for (files, mark) in [(&sources.checked, ""), (&sources.exempt, "// @ts-nocheck\n")] {
        for file in files {
            fs::create_dir_all(copy.path().join(file.parent().unwrap_or(Path::new(""))))?;
            fs::write(copy.path().join(file), mark.to_owned() + &fs::read_to_string(sources.root.join(file))?)?;
        }
    }
    Ok(copy)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// It has a fault for each tool.
    const OLD: &str = "/** @param {number} n */\nexport function half(n) {\n  debugger;\n  return n.missing / 2;\n}\n";

    /// The tool that refuses a new file beside the old one.
    fn refuser(name: &str, text: &str) -> Option<String> {
        let root = tempfile::tempdir().unwrap();
        fs::write(root.path().join("old.js"), OLD).unwrap();
        fs::write(root.path().join(name), text).unwrap();
        let sources = Sources { root: root.path().into(), checked: vec![name.into()], exempt: vec!["old.js".into()] };
        let error = check(&sources).err()?.to_string();
        Some(error.split_once(" failed: ").unwrap().0.rsplit('/').next().unwrap().to_owned())
    }

    #[test]
    fn only_new_files_are_checked_and_tests_need_no_types() {
        let call = |argument| format!("import {{ half }} from \"./old.js\";\nhalf({argument});\n");
        assert_eq!(refuser("new.js", &call("4")), None);
        assert_eq!(refuser("new.js", &call("\"four\"")).as_deref(), Some("tsc"));

        let untyped = "export const same = (value) => value;\n";
        assert_eq!(refuser("new.js", untyped).as_deref(), Some("tsc"));
        assert_eq!(refuser("new.test.js", untyped), None);
        assert_eq!(refuser("new.test.js", "debugger;\n").as_deref(), Some("biome"));
    }
}
