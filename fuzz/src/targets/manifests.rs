//! Every remark is on a line of the file, and every resource has a name of its own that reads back as itself. The text
//! is also read as a workflow template in gcloud's form.

use std::collections::HashSet;

use hearth_api::dataproc::WorkflowTemplate;

use crate::declarative::{Error, Id, Manifests, Remark, Scope};
use crate::document;

fn read(text: &str) -> Result<Manifests, Error> {
    Manifests::parse([("file", text)], &Scope::new("local", "us-central1"))
}

/// How many resources there are.
pub fn parse(text: &str) -> Result<usize, String> {
    read(text).map(|manifests| manifests.all().len()).map_err(|error| error.to_string())
}

pub fn parse_template(text: &str) -> Result<WorkflowTemplate, String> {
    document::parse(text)
}

pub fn check(text: &str) {
    // The end of a file that lacks a last line break counts as one more line.
    let last_line = text.split(['\r', '\n']).count() + 1;
    let is_placed = |remark: &Remark| remark.position.line <= last_line && !remark.text.is_empty();
    match read(text) {
        Ok(manifests) => {
            assert!(manifests.notices().iter().all(is_placed));
            let mut names = HashSet::new();
            for manifest in manifests.all() {
                let (id, name) = (&manifest.id, manifest.id.to_string());
                assert_eq!(Id::parse(id.kind(), &name, id.scope()).unwrap(), *id);
                assert!(names.insert(name) && manifest.body().is_object());
            }
        }
        Err(Error::Files(mistakes)) => assert!(!mistakes.is_empty() && mistakes.iter().all(is_placed)),
        Err(other) => panic!("a mistake has no place: {other}"),
    }
    let _ = parse_template(text);
}
