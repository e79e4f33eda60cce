//! Crossplane's kinds for Kubernetes on Azure.

use super::Type::{AlsoObserved, Api, Observed, Text};
use super::{Create, Kind, Link, PLAIN, Reference, Referent, Row, STATELESS, Same, States, Update};
use crate::declarative::tree;

const ROWS: &[Row] = &[
    Row("AzureClient AzureCluster AzureNodePool", "location", "$location", Text),
    Row("AzureClient AzureCluster AzureNodePool", "name", "name", Observed),
    Row("AzureClient AzureCluster AzureNodePool", "effectiveAnnotations", "annotations", AlsoObserved),
    Row("AzureClient", "certificate", "pemCertificate", Observed),
    Row("AzureCluster AzureNodePool", "etag", "etag", Observed),
    Row("AzureCluster", "client", "azureClient", Api),
    Row("AzureNodePool", "cluster", "$parent", Text),
];

const AZURE: Kind = Kind {
    groups: &[("containerazure.gcp.upbound.io", "v1beta1 v1beta2"), ("containerazure.gcp.m.upbound.io", "v1beta1")],
    host: "{}-gkemulticloud.googleapis.com",
    states: States {
        detail: "errors",
        changing: "PROVISIONING RECONCILING STOPPING",
        deleting: "STOPPING",
        broken: "ERROR",
        ..STATELESS
    },
    rows: &[ROWS],
    shared_maps: "annotations",
    ..PLAIN
};

pub const CLIENT: Kind = Kind {
    name: "AzureClient",
    manifest_kind: "Client",
    groups: &[("containerazure.gcp.upbound.io", "v1beta1"), ("containerazure.gcp.m.upbound.io", "v1beta1")],
    message: "google.cloud.gkemulticloud.v1.AzureClient",
    collection: "azureClients",
    create: Create::NameInQuery("azureClientId"),
    states: STATELESS,
    required: "applicationId tenantId",
    ..AZURE
};

pub const CLUSTER: Kind = Kind {
    name: "AzureCluster",
    manifest_kind: "Cluster",
    message: "google.cloud.gkemulticloud.v1.AzureCluster",
    collection: "azureClusters",
    create: Create::NameInQuery("azureClusterId"),
    update: Update::Mask(
        "description annotations azureClient azureServicesAuthentication authorization.adminUsers \
         authorization.adminGroups controlPlane.version controlPlane.vmSize controlPlane.rootVolume.sizeGib \
         controlPlane.proxyConfig controlPlane.sshConfig.authorizedKey loggingConfig.componentConfig.enableComponents \
         monitoringConfig.managedPrometheusConfig.enabled",
    ),
    required: "authorization azureRegion controlPlane fleet networking resourceGroupId",
    defaulted: &[
        ("AzureControlPlane", "vmSize replicaPlacements endpointSubnetId"),
        ("AzureDiskTemplate", "sizeGib"),
        ("AzureCluster", "loggingConfig monitoringConfig"),
    ],
    spellings: &[&[("AzureCluster", "azureClient", Same::Link)]],
    links: &[Link { path: "azureClient", kind: &CLIENT, holds: true }],
    expand: |body, id| {
        tree::expand_name(body, "fleet.project", "projects");
        tree::expand_name(body, "azureClient", &CLIENT.collection_in(id.scope(), None));
    },
    ..AZURE
};

pub const NODE_POOL: Kind = Kind {
    name: "AzureNodePool",
    manifest_kind: "NodePool",
    message: "google.cloud.gkemulticloud.v1.AzureNodePool",
    parent: Some(&CLUSTER),
    collection: "azureNodePools",
    create: Create::NameInQuery("azureNodePoolId"),
    update: Update::Mask(
        "annotations version autoscaling.minNodeCount autoscaling.maxNodeCount config.sshConfig.authorizedKey \
         management.autoRepair",
    ),
    required: "autoscaling config maxPodsConstraint subnetId version",
    defaulted: &[
        ("AzureNodePool", "azureAvailabilityZone"),
        ("AzureNodeConfig", "vmSize imageType"),
        ("AzureDiskTemplate", "sizeGib"),
    ],
    references: &[Reference {
        message: "AzureNodePool",
        field: "cluster",
        at: ("", "$parent"),
        referent: Referent::NameOf(&CLUSTER),
    }],
    ..AZURE
};
