//! Update masks. gcloud writes them in snake case and Terraform in either.

use prost_reflect::{Kind, MessageDescriptor};
use prost_types::FieldMask;

use crate::{Error, Result};

/// The mask's paths in snake case, each checked against the resource and against the paths that may be updated.
pub fn paths(mask: Option<&FieldMask>, resource: &MessageDescriptor, updatable: &[&str]) -> Result<Vec<String>> {
    let paths = mask.map(|mask| mask.paths.as_slice()).unwrap_or_default();
    if paths.is_empty() {
        return Err(Error::invalid("Request must specify update_mask with at least one path."));
    }
    let checked = paths.iter().map(|path| {
        canonical(path, resource).filter(|path| updatable.contains(&path.as_str())).ok_or_else(|| {
            Error::invalid(format!("Unsupported update_mask path '{path}'. Supported paths: {}", updatable.join(", ")))
        })
    });
    checked.collect()
}

fn canonical(path: &str, resource: &MessageDescriptor) -> Option<String> {
    let mut kind = Kind::Message(resource.clone());
    let mut names = Vec::new();
    for segment in path.split('.') {
        let message = kind.as_message()?;
        let field = message.get_field_by_name(segment).or_else(|| message.get_field_by_json_name(segment))?;
        names.push(field.name().to_owned());
        kind = field.kind();
    }
    Some(names.join("."))
}

#[cfg(test)]
mod tests {
    use hearth_api::Message;
    use hearth_api::dataproc::Cluster;
    use proptest::prelude::*;

    use super::*;

    const WORKERS: &str = "config.worker_config.num_instances";

    fn read(path: &str) -> Result<Vec<String>> {
        paths(Some(&FieldMask { paths: vec![path.to_owned()] }), &Cluster::descriptor(), &[WORKERS])
    }

    #[test]
    fn an_empty_mask_is_refused() {
        assert!(paths(None, &Cluster::descriptor(), &[WORKERS]).unwrap_err().message.contains("at least one path"));
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn every_spelling_is_one_path(path in r"config\.worker(_c|C)onfig\.num(_i|I)nstances") {
            prop_assert_eq!(read(&path).unwrap(), [WORKERS]);
        }

        #[test]
        fn other_paths_are_refused_by_name(path in r"(config|labels|workerConfig|\*|\.|x){0,5}") {
            prop_assert!(read(&path).unwrap_err().message.contains(&path));
        }
    }
}
