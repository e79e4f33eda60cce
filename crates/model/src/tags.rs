//! The tags by which clusters and work find each other, beyond those that any record has.

use hearth_record::{Tags, digest, tag};

use crate::run::Run;

pub const POLICY: &str = "autoscalingPolicy";
/// The shared metastore that the resource needs now.
pub const METASTORE: &str = "metastore";
pub const CLUSTER_UUID: &str = "clusterUuid";
/// [`ADMITTED`], or else the queue that the driver is [`waiting`] in.
pub const ADMISSION: &str = "admission";
pub const ADMITTED: &str = "admitted";
/// What an admitted driver may use.
pub const MEMORY: &str = "memoryMb";

/// `cluster_uuid` is empty for work that has no cluster.
pub fn waiting(cluster_uuid: &str) -> String {
    format!("waiting {cluster_uuid}")
}

/// What a driver's resource has until it ends. One that `stands_aside` has its place by age again when it returns.
pub(crate) fn of_admission(admitted_mb: Option<u64>, stands_aside: bool, cluster_uuid: &str) -> Tags {
    match admitted_mb {
        Some(memory_mb) => {
            [(ADMISSION.to_owned(), ADMITTED.to_owned()), (MEMORY.to_owned(), memory_mb.to_string())].into()
        }
        None if stands_aside => Tags::new(),
        None => [(ADMISSION.to_owned(), waiting(cluster_uuid))].into(),
    }
}

/// The tags that a run needs besides its own.
pub(crate) fn of_run(run: &impl Run) -> Tags {
    let (driver, mut tags) = (run.driver(), Tags::new());
    if !run.has_ended() {
        tags.insert(tag::UUID.to_owned(), run.uuid().to_owned());
        tags.insert(tag::CREDENTIAL.to_owned(), digest(&driver.credential));
        tags.extend(driver.metastore.clone().map(|name| (METASTORE.to_owned(), name)));
        if driver.placement.is_none() {
            tags.extend(of_admission(driver.admitted_mb, driver.stands_aside, ""));
        }
    }
    tags
}
