//! The classes of the Azure cluster API's fields.

use super::Class::{self, Honoured, Recorded, Warned};
use super::dataproc::NO_KMS;

pub(super) const TABLE: &[(&str, &str, Class)] = &[
    ("CreateAzureClientRequest", "parent azureClient azureClientId validateOnly", Honoured),
    ("DeleteAzureClientRequest", "name allowMissing validateOnly", Honoured),
    ("AzureClient", "name annotations", Honoured),
    ("AzureClient", "tenantId applicationId", Recorded),
    ("CreateAzureClusterRequest", "parent azureCluster azureClusterId validateOnly", Honoured),
    ("UpdateAzureClusterRequest", "azureCluster validateOnly updateMask", Honoured),
    ("DeleteAzureClusterRequest", "name allowMissing validateOnly etag", Honoured),
    ("DeleteAzureClusterRequest", "ignoreErrors", Recorded),
    ("GetAzureClientRequest GetAzureClusterRequest GetAzureServerConfigRequest", "name", Honoured),
    ("ListAzureClientsRequest ListAzureClustersRequest", "parent pageSize pageToken", Honoured),
    (
        "GenerateAzureAccessTokenRequest GetAzureOpenIdConfigRequest GetAzureJsonWebKeysRequest",
        "azureCluster",
        Honoured,
    ),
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
];
