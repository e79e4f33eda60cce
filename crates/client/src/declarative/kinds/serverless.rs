//! The kinds that Crossplane lacks, in Hearth's own group and with the API's field names.

use serde_json::Value;

use super::Type::{AlsoObserved, Bool, Observed, Text};
use super::bucket::BUCKET;
use super::dataproc::CLUSTER;
use super::{Create, Kind, Link, PLAIN, Reference, Referent, Row, STATELESS, Same, States, Update};
use crate::declarative::tree;

const GROUPS: &[(&str, &str)] = &[("dataproc.hearth.local", "v1")];
const GDC_MESSAGES: &str = "ServiceInstance ApplicationEnvironment SparkApplication";
const RUN: States =
    States { changing: "PENDING CANCELLING", working: "RUNNING", failed: "FAILED CANCELLED", ..STATELESS };

const ROWS: &[Row] = &[
    Row("Batch ServiceInstance ApplicationEnvironment SparkApplication", "location", "$location", Text),
    Row(GDC_MESSAGES, "name", "name", Observed),
    Row(GDC_MESSAGES, "effectiveLabels", "labels", AlsoObserved),
    Row(GDC_MESSAGES, "effectiveAnnotations", "annotations", AlsoObserved),
    Row("Batch", "batchId", "$name", Text),
    Row("Batch", "forceDelete", "$force", Bool),
    Row("Batch SparkApplication", "waitForCompletion", "$wait", Bool),
    Row("ServiceInstance", "serviceInstanceId", "$name", Text),
    Row("ApplicationEnvironment", "applicationEnvironmentId", "$name", Text),
    Row("SparkApplication", "sparkApplicationId", "$name", Text),
    Row("SparkApplication", "pulumiLabels", "labels", AlsoObserved),
    Row("ApplicationEnvironment SparkApplication", "serviceInstance", "$parent", Text),
];

pub const BATCH: Kind = Kind {
    name: "Batch",
    manifest_kind: "Batch",
    groups: GROUPS,
    message: "google.cloud.dataproc.v1.Batch",
    collection: "batches",
    create: Create::NameInQuery("batchId"),
    states: RUN,
    rows: &[ROWS],
    defaulted: &[("RuntimeConfig", "version"), ("ExecutionConfig", "ttl serviceAccount")],
    spellings: &[&[
        ("RuntimeConfig", "version", Same::Version),
        ("ExecutionConfig", "networkUri subnetworkUri", Same::Link),
    ]],
    shared_maps: "labels runtimeConfig.properties",
    links: &[
        Link { path: "environmentConfig.executionConfig.stagingBucket", kind: &BUCKET, holds: false },
        Link {
            path: "environmentConfig.peripheralsConfig.sparkHistoryServerConfig.dataprocCluster",
            kind: &CLUSTER,
            holds: false,
        },
    ],
    as_stored: batch_as_stored,
    ..PLAIN
};

const GDC: Kind = Kind {
    groups: GROUPS,
    host: "dataprocgdc.googleapis.com",
    rows: &[ROWS],
    shared_maps: "labels annotations",
    ..PLAIN
};

pub const INSTANCE: Kind = Kind {
    name: "ServiceInstance",
    manifest_kind: "ServiceInstance",
    message: "google.cloud.dataprocgdc.v1.ServiceInstance",
    collection: "serviceInstances",
    create: Create::NameInQuery("serviceInstanceId"),
    states: States {
        changing: "CREATING STARTING STOPPING UPDATING DELETING",
        deleting: "DELETING",
        broken: "FAILED",
        ..STATELESS
    },
    links: &[Link { path: "gdceCluster.gdceCluster", kind: &super::azure::CLUSTER, holds: false }],
    ..GDC
};

const fn instance_of(message: &'static str) -> Reference {
    Reference { message, field: "serviceInstance", at: ("", "$parent"), referent: Referent::NameOf(&INSTANCE) }
}

pub const ENVIRONMENT: Kind = Kind {
    name: "ApplicationEnvironment",
    manifest_kind: "ApplicationEnvironment",
    message: "google.cloud.dataprocgdc.v1.ApplicationEnvironment",
    parent: Some(&INSTANCE),
    collection: "applicationEnvironments",
    create: Create::NameInQuery("applicationEnvironmentId"),
    update: Update::Mask("displayName labels annotations namespace sparkApplicationEnvironmentConfig"),
    references: &[instance_of("ApplicationEnvironment")],
    ..GDC
};

pub const APPLICATION: Kind = Kind {
    name: "SparkApplication",
    manifest_kind: "SparkApplication",
    message: "google.cloud.dataprocgdc.v1.SparkApplication",
    parent: Some(&INSTANCE),
    collection: "sparkApplications",
    create: Create::NameInQuery("sparkApplicationId"),
    update: Update::Mask("displayName labels annotations requestedState"),
    states: RUN,
    defaulted: &[("SparkApplication", "requestedState")],
    spellings: &[&[("SparkApplication", "applicationEnvironment", Same::Link)]],
    references: &[
        instance_of("SparkApplication"),
        Reference {
            message: "SparkApplication",
            field: "applicationEnvironment",
            at: ("", "applicationEnvironment"),
            referent: Referent::NameOf(&ENVIRONMENT),
        },
    ],
    links: &[Link { path: "applicationEnvironment", kind: &ENVIRONMENT, holds: false }],
    ..GDC
};

/// Properties come back with a prefix.
fn batch_as_stored(wanted: &mut Value, _: &Value) {
    let Value::Object(properties) = tree::take(wanted, "runtimeConfig.properties") else { return };
    let prefixed = properties.into_iter().map(|(key, value)| (hearth_model::batch::prefixed(key), value));
    tree::set(wanted, "runtimeConfig.properties", Value::Object(prefixed.collect()));
}
