//! Crossplane's Dataproc kinds, whose fields have Terraform's names.

use serde_json::Value;

use super::Type::{AlsoObserved, Api, Bool, Duration, Listed, Observed, Seconds, Text};
use super::bucket::BUCKET;
use super::{Create, Kind, Link, PLAIN, Reference, Referent, Row, STATELESS, Same, States, Update};
use crate::declarative::{Id, ownership, tree};

const GROUPS: &[(&str, &str)] =
    &[("dataproc.gcp.upbound.io", "v1beta1 v1beta2"), ("dataproc.gcp.m.upbound.io", "v1beta1")];

/// Of a cluster's configuration, in a cluster and in a template alike.
const CONFIG_ROWS: &[Row] = &[
    Row("ClusterConfig", "stagingBucket", "configBucket", Api),
    Row("GceClusterConfig", "zone", "zoneUri", Api),
    Row("GceClusterConfig", "network", "networkUri", Api),
    Row("GceClusterConfig", "subnetwork", "subnetworkUri", Api),
    Row("InstanceGroupConfig", "machineType", "machineTypeUri", Api),
    Row("AcceleratorConfig", "acceleratorType", "acceleratorTypeUri", Api),
];

const CONFIG_SPELLINGS: &[(&str, &str, Same)] = &[
    ("GceClusterConfig", "zoneUri networkUri subnetworkUri", Same::Link),
    ("GceClusterConfig", "tags", Same::InAnyOrder),
    ("InstanceGroupConfig", "machineTypeUri imageUri", Same::Link),
    ("AcceleratorConfig", "acceleratorTypeUri", Same::Link),
    ("NodeGroupAffinity", "nodeGroupUri", Same::Link),
    ("AutoscalingConfig", "policyUri", Same::Link),
    ("MetastoreConfig", "dataprocMetastoreService", Same::Link),
    ("SoftwareConfig", "optionalComponents", Same::InAnyOrder),
];

pub const CLUSTER: Kind = Kind {
    name: "Cluster",
    manifest_kind: "Cluster",
    groups: GROUPS,
    message: "google.cloud.dataproc.v1.Cluster",
    places: "regions",
    collection: "clusters",
    create: Create::NameInBody("clusterName"),
    update: Update::Mask(
        "labels config.workerConfig.numInstances config.secondaryWorkerConfig.numInstances \
         config.autoscalingConfig.policyUri config.lifecycleConfig.idleDeleteTtl config.lifecycleConfig.autoDeleteTime \
         config.lifecycleConfig.autoDeleteTtl config.lifecycleConfig.idleStopTtl config.lifecycleConfig.autoStopTime \
         config.lifecycleConfig.autoStopTtl",
    ),
    states: States {
        path: "status.state",
        detail: "status.detail",
        changing: "CREATING UPDATING STARTING STOPPING REPAIRING DELETING",
        deleting: "DELETING",
        broken: "ERROR",
        ..STATELESS
    },
    rows: &[
        CONFIG_ROWS,
        &[
            Row("Cluster", "name", "$name", Text),
            Row("Cluster", "region", "$location", Text),
            Row("Cluster", "gracefulDecommissionTimeout", "$gracefulDecommissionTimeout", Duration),
            Row("Cluster", "projectId", "projectId", Observed),
            Row("Cluster", "clusterName", "clusterName", Observed),
            Row("Cluster", "effectiveLabels", "labels", AlsoObserved),
            Row("Cluster", "terraformLabels", "labels", AlsoObserved),
            Row("Cluster", "clusterConfig", "config", Api),
            Row("ClusterConfig", "bucket", "configBucket", AlsoObserved),
            Row("ClusterConfig", "preemptibleWorkerConfig", "secondaryWorkerConfig", Api),
            Row("ClusterConfig", "initializationAction", "initializationActions", Api),
            Row("NodeInitializationAction", "script", "executableFile", Api),
            Row("NodeInitializationAction", "timeoutSec", "executionTimeout", Seconds),
            Row("EncryptionConfig", "kmsKeyName", "gcePdKmsKeyName", Api),
            Row("SoftwareConfig", "overrideProperties", "properties", Api),
            Row("SoftwareConfig", "properties", "properties", AlsoObserved),
            Row("AuxiliaryNodeGroup", "nodeGroup", "nodeGroup", Listed),
            Row("NodeGroup", "name", "name", Observed),
        ],
    ],
    defaulted: &[
        ("ClusterConfig", "configBucket tempBucket clusterTier clusterType engine"),
        ("GceClusterConfig", "zoneUri networkUri serviceAccountScopes internalIpOnly"),
        ("ShieldedInstanceConfig", "enableSecureBoot enableVtpm enableIntegrityMonitoring"),
        (
            "InstanceGroupConfig",
            "numInstances minNumInstances machineTypeUri imageUri minCpuPlatform preemptibility startupConfig",
        ),
        (
            "DiskConfig",
            "bootDiskType bootDiskSizeGb bootDiskProvisionedIops bootDiskProvisionedThroughput localSsdInterface",
        ),
        ("NodeInitializationAction", "executionTimeout"),
        ("SoftwareConfig", "imageVersion"),
        ("AuxiliaryNodeGroup", "nodeGroupId"),
        ("VirtualClusterConfig", "stagingBucket"),
        ("KubernetesClusterConfig", "kubernetesNamespace"),
        ("GkeClusterConfig", "nodePoolTarget"),
    ],
    zero_counts: "config.secondaryWorkerConfig.numInstances",
    spellings: &[
        CONFIG_SPELLINGS,
        &[
            ("SoftwareConfig", "imageVersion", Same::Version),
            ("GceClusterConfig", "serviceAccountScopes", Same::Among),
            ("GkeClusterConfig", "gkeClusterTarget", Same::Link),
            ("GkeNodePoolTarget", "nodePool", Same::Link),
            ("SparkHistoryServerConfig", "dataprocCluster", Same::Link),
        ],
    ],
    shared_maps: "labels config.softwareConfig.properties config.gceClusterConfig.resourceManagerTags \
                  virtualClusterConfig.kubernetesClusterConfig.kubernetesSoftwareConfig.properties",
    references: &[Reference {
        message: "GceClusterConfig",
        field: "serviceAccount",
        at: ("config.gceClusterConfig.", "serviceAccount"),
        referent: Referent::ServiceAccount,
    }],
    links: &[
        Link { path: "config.autoscalingConfig.policyUri", kind: &POLICY, holds: true },
        Link { path: "config.configBucket", kind: &BUCKET, holds: false },
        Link { path: "config.tempBucket", kind: &BUCKET, holds: false },
        Link { path: "virtualClusterConfig.stagingBucket", kind: &BUCKET, holds: false },
        Link {
            path: "virtualClusterConfig.kubernetesClusterConfig.gkeClusterConfig.gkeClusterTarget",
            kind: &super::azure::CLUSTER,
            holds: false,
        },
    ],
    expand: |body, id| expand_config(body, "config", id),
    as_stored: cluster_as_stored,
    ..PLAIN
};

pub const TEMPLATE: Kind = Kind {
    name: "WorkflowTemplate",
    manifest_kind: "WorkflowTemplate",
    groups: GROUPS,
    message: "google.cloud.dataproc.v1.WorkflowTemplate",
    places: "regions",
    collection: "workflowTemplates",
    listed_as: Some("templates"),
    update: Update::Whole,
    rows: &[
        CONFIG_ROWS,
        &[
            Row("WorkflowTemplate", "location", "$location", Text),
            Row("WorkflowTemplate", "id", "id", Observed),
            Row("WorkflowTemplate", "version", "version", Observed),
            Row("WorkflowTemplate", "effectiveLabels", "labels", AlsoObserved),
            Row("WorkflowTemplate", "terraformLabels", "labels", AlsoObserved),
            Row("AutoscalingConfig", "policy", "policyUri", Api),
            Row("InstanceGroupConfig", "image", "imageUri", Api),
            Row("NodeGroupAffinity", "nodeGroup", "nodeGroupUri", Api),
            Row("KerberosConfig", "crossRealmTrustSharedPassword", "crossRealmTrustSharedPasswordUri", Api),
            Row("KerberosConfig", "kdcDbKey", "kdcDbKeyUri", Api),
            Row("KerberosConfig", "keyPassword", "keyPasswordUri", Api),
            Row("KerberosConfig", "keystore", "keystoreUri", Api),
            Row("KerberosConfig", "keystorePassword", "keystorePasswordUri", Api),
            Row("KerberosConfig", "kmsKey", "kmsKeyUri", Api),
            Row("KerberosConfig", "rootPrincipalPassword", "rootPrincipalPasswordUri", Api),
            Row("KerberosConfig", "truststore", "truststoreUri", Api),
            Row("KerberosConfig", "truststorePassword", "truststorePasswordUri", Api),
        ],
    ],
    required: "jobs placement",
    spellings: &[CONFIG_SPELLINGS],
    expand: |body, id| expand_config(body, "placement.managedCluster.config", id),
    ..PLAIN
};

pub const JOB: Kind = Kind {
    name: "Job",
    manifest_kind: "Job",
    groups: GROUPS,
    message: "google.cloud.dataproc.v1.Job",
    places: "regions",
    collection: "jobs",
    create: Create::Submit("reference.jobId"),
    update: Update::Mask("labels"),
    states: States {
        path: "status.state",
        detail: "status.details",
        changing: "PENDING SETUP_DONE CANCEL_PENDING CANCEL_STARTED",
        working: "RUNNING ATTEMPT_FAILURE",
        failed: "ERROR CANCELLED",
        ..STATELESS
    },
    rows: &[&[
        Row("Job", "region", "$location", Text),
        Row("Job", "forceDelete", "$force", Bool),
        Row("Job", "waitForCompletion", "$wait", Bool),
        Row("Job", "hadoopConfig", "hadoopJob", Api),
        Row("Job", "hiveConfig", "hiveJob", Api),
        Row("Job", "pigConfig", "pigJob", Api),
        Row("Job", "prestoConfig", "prestoJob", Api),
        Row("Job", "pysparkConfig", "pysparkJob", Api),
        Row("Job", "sparkConfig", "sparkJob", Api),
        Row("Job", "sparksqlConfig", "sparkSqlJob", Api),
        // Crossplane lacks these two, which are named as it would name them.
        Row("Job", "sparkrConfig", "sparkRJob", Api),
        Row("Job", "trinoConfig", "trinoJob", Api),
        Row("HiveJob PigJob PrestoJob SparkSqlJob TrinoJob", "queryList", "queryList.queries", Api),
        Row("JobReference", "projectId", "projectId", Observed),
    ]],
    required: "placement",
    defaulted: &[("JobReference", "jobId"), ("JobPlacement", "clusterName")],
    references: &[
        Reference {
            message: "JobPlacement",
            field: "clusterName",
            at: ("placement.", "clusterName"),
            referent: Referent::NameOf(&CLUSTER),
        },
        Reference { message: "Job", field: "region", at: ("", "$location"), referent: Referent::LocationOf(&CLUSTER) },
    ],
    links: &[Link { path: "placement.clusterName", kind: &CLUSTER, holds: false }],
    ..PLAIN
};

pub const POLICY: Kind = Kind {
    name: "AutoscalingPolicy",
    manifest_kind: "AutoscalingPolicy",
    groups: GROUPS,
    message: "google.cloud.dataproc.v1.AutoscalingPolicy",
    places: "regions",
    collection: "autoscalingPolicies",
    listed_as: Some("policies"),
    update: Update::Whole,
    rows: &[&[Row("AutoscalingPolicy", "location", "$location", Text), Row("AutoscalingPolicy", "id", "id", Observed)]],
    defaulted: &[("InstanceGroupAutoscalingPolicyConfig", "weight")],
    zero_counts: "workerConfig.weight secondaryWorkerConfig.weight",
    as_stored: policy_as_stored,
    ..PLAIN
};

fn expand_config(body: &mut Value, config: &str, id: &Id) {
    let scopes = format!("{config}.gceClusterConfig.serviceAccountScopes");
    if let Value::Array(given) = tree::take(body, &scopes) {
        tree::set(body, &scopes, given.iter().filter_map(Value::as_str).map(scope_url).collect());
    }
    tree::expand_name(body, &format!("{config}.autoscalingConfig.policyUri"), &POLICY.collection_in(id.scope(), None));
}

/// gcloud's aliases, most of which are the URL's last part.
fn scope_url(scope: &str) -> String {
    let name = match scope {
        _ if scope.contains('/') => return scope.to_owned(),
        "compute-ro" => "compute.readonly",
        "compute-rw" => "compute",
        "logging-write" => "logging.write",
        "monitoring-write" => "monitoring.write",
        "sql-admin" => "sqlservice.admin",
        "storage-full" => "devstorage.full_control",
        "storage-ro" => "devstorage.read_only",
        "storage-rw" => "devstorage.read_write",
        "useraccounts-ro" => "cloud.useraccounts.readonly",
        "userinfo-email" => "userinfo.email",
        other => other,
    };
    format!("https://www.googleapis.com/auth/{name}")
}

fn cluster_as_stored(wanted: &mut Value, live: &Value) {
    // A lifetime is kept as the time at which it ends.
    for lifetime in ownership::LIFETIMES {
        let end = lifetime.replace("Ttl", "Time");
        let time = tree::get(live, &end);
        if !time.is_null() && ownership::owns(&CLUSTER, live, lifetime, tree::text(wanted, lifetime)) {
            tree::take(wanted, lifetime);
            tree::set(wanted, &end, time.clone());
        }
    }
    // Google drops a group that has no instances.
    let group = "config.secondaryWorkerConfig";
    if tree::get(live, group).is_null() && tree::get(wanted, group)["numInstances"].as_i64().unwrap_or(0) == 0 {
        tree::take(wanted, group);
    }
    // Nor does it return a node pool's configuration.
    let pools = "/virtualClusterConfig/kubernetesClusterConfig/gkeClusterConfig/nodePoolTarget";
    let wanted_pools = wanted.pointer_mut(pools).and_then(Value::as_array_mut).into_iter().flatten();
    for (pool, live_pool) in wanted_pools.zip(live.pointer(pools).map_or(&[][..], tree::items)) {
        if live_pool["nodePoolConfig"].is_null() {
            tree::take(pool, "nodePoolConfig");
        }
    }
}

fn policy_as_stored(wanted: &mut Value, _: &Value) {
    let number = |wanted: &Value, path: &str| tree::get(wanted, path).as_i64().unwrap_or(0);
    if wanted["basicAlgorithm"].is_object() && tree::get(wanted, "basicAlgorithm.cooldownPeriod").is_null() {
        tree::set(wanted, "basicAlgorithm.cooldownPeriod", "120s".into());
    }
    if number(wanted, "workerConfig.minInstances") == 0 {
        tree::set(wanted, "workerConfig.minInstances", 2.into());
    }
    let groups =
        ["workerConfig", "secondaryWorkerConfig"].map(|group| (group, number(wanted, &format!("{group}.weight"))));
    for (group, weight) in groups {
        if wanted[group].is_object() {
            wanted[group]["weight"] = if groups.iter().all(|(_, weight)| *weight == 0) { 1 } else { weight }.into();
        }
    }
}
