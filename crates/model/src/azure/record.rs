//! How Azure clusters and node pools are stored.

use hearth_api::multicloud::{AzureCluster, AzureNodePool};
use hearth_record::{Record, Tags, tag};

use super::{ControlPlane, NodePool, PoolPrivate, Private, client_name};

/// The tag that names a cluster's client.
pub const CLIENT_TAG: &str = "azureClient";

impl Record for ControlPlane {
    const KIND: &str = "azure-cluster";
    const TITLE: &str = "Azure Cluster";
    hearth_record::parts!(AzureCluster, Private);

    fn name(&self) -> String {
        self.public.name.clone()
    }

    fn tags(&self) -> Tags {
        let client = client_name(&self.public, &self.private.location).ok().flatten().unwrap_or_default();
        hearth_record::tags(&Tags::new(), true, &[(tag::UUID, &self.public.uid), (CLIENT_TAG, &client)])
    }
}

impl Record for NodePool {
    const KIND: &str = "azure-node-pool";
    const TITLE: &str = "Azure Node Pool";
    hearth_record::parts!(AzureNodePool, PoolPrivate);

    fn name(&self) -> String {
        self.public.name.clone()
    }

    fn tags(&self) -> Tags {
        hearth_record::tags(&Tags::new(), true, &[])
    }
}
