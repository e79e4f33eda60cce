//! The messages, descriptors and routes of the APIs that Hearth serves. `cargo xtask generate` writes `generated/`.

pub mod methods;

use std::sync::LazyLock;

use prost_reflect::{DescriptorPool, FieldDescriptor, MessageDescriptor};

#[allow(clippy::all, deprecated)]
mod generated {
    include!("generated/packages.rs");
}

pub use generated::google;
pub use google::cloud::dataproc::v1 as dataproc;
pub use google::cloud::dataprocgdc::v1 as gdc;
pub use google::cloud::gkemulticloud::v1 as multicloud;
pub use google::iam::v1 as iam;
pub use google::longrunning;

/// A generated message, which the descriptor pool also knows.
pub trait Message: prost::Name + Default + Clone + 'static {
    fn descriptor() -> MessageDescriptor {
        descriptor(&Self::full_name())
    }
}

impl<T: prost::Name + Default + Clone + 'static> Message for T {}

/// The descriptor of a message that a generated type or table names.
#[expect(clippy::expect_used, reason = "the types, the tables and the pool are generated together")]
pub fn descriptor(full_name: &str) -> MessageDescriptor {
    static POOL: LazyLock<DescriptorPool> = LazyLock::new(|| {
        DescriptorPool::decode(&include_bytes!("generated/descriptors.bin")[..]).expect("generated descriptors")
    });
    POOL.get_message_by_name(full_name).expect("a generated message")
}

/// Whether only the server sets this field.
pub fn is_output_only(field: &FieldDescriptor) -> bool {
    const NAMES: &[&str] = include!("generated/output_only.rs");
    NAMES.binary_search(&field.full_name()).is_ok()
}

/// Whether the definition marks this field as required. Dataproc's marks are not what its service enforces.
pub fn is_required(field: &FieldDescriptor) -> bool {
    const NAMES: &[&str] = include!("generated/required.rs");
    NAMES.binary_search(&field.full_name()).is_ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_method_has_its_messages() {
        for method in methods::ALL {
            assert_eq!(descriptor(method.input).full_name(), method.input);
            assert_eq!(descriptor(method.output).full_name(), method.output);
        }
    }

    #[test]
    fn rest_only_fields_and_behaviours_are_merged() {
        assert!(dataproc::ClusterConfig::descriptor().get_field_by_json_name("diagnosticBucket").is_some());
        let cluster = dataproc::Cluster::descriptor();
        assert!(is_output_only(&cluster.get_field_by_name("status").unwrap()));
        assert!(!is_output_only(&cluster.get_field_by_name("config").unwrap()));
    }
}
