//! The classes of the Azure cluster API's fields.

use hearth_aip::fields::Class::{Honoured, Recorded, Warned};
use hearth_aip::fields::Row;

use super::dataproc::NO_KMS;

pub(super) const TABLE: &[Row] = &[
    ("AzureClient", "name annotations", Honoured),
    ("AzureClient", "tenantId applicationId", Recorded),
    ("AzureCluster", "name description annotations etag azureClient networking controlPlane authorization", Honoured),
    ("AzureCluster", "azureRegion resourceGroupId azureServicesAuthentication fleet", Recorded),
    ("AzureCluster", "loggingConfig monitoringConfig", Warned("logs and metrics are not exported.")),
    ("AzureClusterNetworking", "podAddressCidrBlocks serviceAddressCidrBlocks", Honoured),
    ("AzureClusterNetworking", "virtualNetworkId serviceLoadBalancerSubnetId", Recorded),
    ("AzureControlPlane", "version databaseEncryption", Honoured),
    (
        "AzureControlPlane",
        "subnetId vmSize sshConfig rootVolume mainVolume tags replicaPlacements endpointSubnetId",
        Recorded,
    ),
    ("AzureControlPlane", "proxyConfig", Warned("the control plane uses no proxy.")),
    ("AzureControlPlane", "configEncryption", NO_KMS),
    ("AzureDatabaseEncryption", "keyId", Recorded),
    ("AzureAuthorization", "adminUsers adminGroups", Honoured),
    ("AzureClusterUser", "username", Honoured),
    ("AzureClusterGroup", "group", Honoured),
    ("AzureNodePool", "name version config autoscaling etag annotations maxPodsConstraint", Honoured),
    ("AzureNodePool", "subnetId azureAvailabilityZone", Recorded),
    ("AzureNodePool", "management", Warned("Hearth makes no machines, so it repairs none.")),
    ("AzureNodeConfig", "labels taints", Honoured),
    ("AzureNodeConfig", "vmSize rootVolume tags imageType sshConfig", Recorded),
    ("AzureNodeConfig", "proxyConfig", Warned("nodes use their own hosts' proxy settings.")),
    ("AzureNodeConfig", "configEncryption", NO_KMS),
    ("AzureNodePoolAutoscaling", "minNodeCount maxNodeCount", Honoured),
    ("MaxPodsConstraint", "maxPodsPerNode", Honoured),
    ("NodeTaint", "key value effect", Honoured),
];
