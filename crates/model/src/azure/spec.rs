//! What Azure clients and clusters must look like, and how a cluster may change.

use std::collections::BTreeMap;
use std::net::Ipv4Addr;
use std::ops::RangeInclusive;
use std::time::SystemTime;

use hearth_aip::error::Problems;
use hearth_aip::location::Location;
use hearth_aip::message::{check_required, without_output_only};
use hearth_aip::{Code, Error, Result, mask};
use hearth_api::multicloud::{
    AzureClient, AzureCluster, AzureClusterNetworking, AzureDiskTemplate, WorkloadIdentityConfig,
};

use super::{ControlPlane, Private, RELEASES, State, version_of};
use crate::{fields, names, time};

pub const UPDATABLE: [&str; 18] = [
    "description",
    "annotations",
    "azure_client",
    "azure_services_authentication",
    "azure_services_authentication.tenant_id",
    "azure_services_authentication.application_id",
    "authorization.admin_users",
    "authorization.admin_groups",
    "control_plane.version",
    "control_plane.vm_size",
    "control_plane.root_volume.size_gib",
    "control_plane.proxy_config",
    "control_plane.proxy_config.resource_group_id",
    "control_plane.proxy_config.secret_id",
    "control_plane.ssh_config",
    "control_plane.ssh_config.authorized_key",
    "logging_config.component_config.enable_components",
    "monitoring_config.managed_prometheus_config.enabled",
];
const MAX_DESCRIPTION_BYTES: usize = 255;
const MAX_ANNOTATION_BYTES: usize = 256 << 10;
const MAX_ADMINS: usize = 10;
const LOCAL_KEY: &str =
    "controlPlane.databaseEncryption encrypts Secrets with a key in the cluster's folder, not in Azure Key Vault.";

pub fn accept_client(
    location: &Location,
    id: &str,
    requested: &AzureClient,
    uid: &str,
    now: SystemTime,
) -> Result<AzureClient> {
    let client = without_output_only(requested)?;
    let mut problems = Problems::default();
    names::AZURE.require(id, &mut problems);
    check_required(&client, "azure_client", &mut problems)?;
    check_annotations(&client.annotations, &mut problems);
    problems.into_result()?;
    let (name, now) = (location.located("azureClients", id), time::stamp(now));
    Ok(AzureClient { name, uid: uid.to_owned(), create_time: now, update_time: now, ..client })
}

/// The new cluster, in PROVISIONING, and its warnings. `endpoint` is the server's own address.
pub fn accept(
    location: Location,
    id: &str,
    requested: &AzureCluster,
    uid: &str,
    endpoint: &str,
    now: SystemTime,
) -> Result<(ControlPlane, Vec<String>)> {
    let mut public = without_output_only(requested)?;
    names::AZURE.check(id).map_err(Error::invalid)?;
    let warnings = check(&public, &location)?;
    public.name = location.located("azureClusters", id);
    (public.uid, public.create_time) = (uid.to_owned(), time::stamp(now));
    if let Some(plane) = &mut public.control_plane {
        if plane.vm_size.is_empty() {
            "Standard_DS2_v2".clone_into(&mut plane.vm_size);
        }
        for (volume, size_gib) in [(&mut plane.root_volume, 32), (&mut plane.main_volume, 8)] {
            *volume = volume.filter(|volume| volume.size_gib != 0).or(Some(AzureDiskTemplate { size_gib }));
        }
    }
    if let Some(fleet) = &mut public.fleet {
        fleet.membership = format!("{}/locations/global/memberships/{id}", fleet.project);
    }
    let issuer_uri = format!("{endpoint}/v1/{}", public.name);
    let workload_pool = format!("{}.svc.id.goog", location.project);
    public.workload_identity_config =
        Some(WorkloadIdentityConfig { identity_provider: issuer_uri.clone(), issuer_uri, workload_pool });

    let mut cluster = ControlPlane { public, private: Private { location, ..Private::default() } };
    cluster.enter(State::Provisioning, Vec::new(), now);
    Ok((cluster, warnings))
}

/// The name of the client that a cluster refers to, if it has one. Google's clients give the project as an id or as a
/// number, so only the region is compared.
pub fn client_name(cluster: &AzureCluster, location: &Location) -> Result<Option<String>> {
    if cluster.azure_client.is_empty() {
        return Ok(None);
    }
    let (found, id) = Location::parse_member(&cluster.azure_client, "azureClients")?;
    let same_project = found.project == location.project || found.project.bytes().all(|byte| byte.is_ascii_digit());
    if !same_project || found.region != location.region {
        return Err(Error::invalid("azure_cluster.azure_client must be in the cluster's project and region"));
    }
    Ok(Some(location.located("azureClients", id)))
}

impl ControlPlane {
    /// An etag that is given must be the current one.
    pub fn check_etag(&self, etag: &str) -> Result<()> {
        if etag.is_empty() || etag == self.public.etag {
            return Ok(());
        }
        Err(Error::new(Code::Aborted, format!("The etag '{etag}' is not the cluster's current one")))
    }

    /// Takes the fields at `paths`, which are among [`UPDATABLE`], from `patch`. Returns the warnings.
    pub fn update(&mut self, patch: &AzureCluster, paths: &[String], now: SystemTime) -> Result<Vec<String>> {
        self.check_etag(&patch.etag)?;
        if !matches!(self.public.state(), State::Running | State::Degraded) {
            return Err(Error::precondition(format!(
                "A cluster in state {} cannot be updated",
                self.public.state().as_str_name()
            )));
        }
        let updated = Self { public: mask::apply(&self.public, patch, paths)?, private: self.private.clone() };
        let warnings = check(&updated.public, &self.private.location)?;
        let position = |cluster: &Self| RELEASES.iter().position(|release| *release == cluster.release()).unwrap_or(0);
        if !(position(self)..=position(self) + 1).contains(&position(&updated)) {
            let (from, to) = (self.version(), updated.version());
            return Err(Error::invalid(format!(
                "control_plane.version can rise by one minor version at a time, so not from {from} to {to}"
            )));
        }
        *self = updated;
        self.enter(State::Reconciling, Vec::new(), now);
        Ok(warnings)
    }
}

fn check(cluster: &AzureCluster, location: &Location) -> Result<Vec<String>> {
    let mut problems = Problems::default();
    check_required(cluster, "azure_cluster", &mut problems)?;
    check_annotations(&cluster.annotations, &mut problems);
    problems.require(cluster.description.len() <= MAX_DESCRIPTION_BYTES, || {
        format!("azure_cluster.description is longer than {MAX_DESCRIPTION_BYTES} bytes")
    });
    problems.require(cluster.azure_client.is_empty() == cluster.azure_services_authentication.is_some(), || {
        "azure_cluster must have exactly one of azure_client and azure_services_authentication".to_owned()
    });
    if let Some(authorization) = &cluster.authorization {
        let counts = [authorization.admin_users.len(), authorization.admin_groups.len()];
        problems.require(counts != [0, 0] && counts.iter().all(|count| *count <= MAX_ADMINS), || {
            format!("azure_cluster.authorization must have an admin, and up to {MAX_ADMINS} each of admin_users and admin_groups")
        });
    }
    if let Some(plane) = &cluster.control_plane {
        let versions = RELEASES.map(version_of);
        problems.require(plane.version.is_empty() || versions.contains(&plane.version), || {
            format!("azure_cluster.control_plane.version '{}' is not one of {}", plane.version, versions.join(", "))
        });
        problems.require(plane.replica_placements.len() <= 3, || {
            "azure_cluster.control_plane.replica_placements may have up to 3 entries".to_owned()
        });
        problems.require(
            [plane.root_volume, plane.main_volume].iter().flatten().all(|volume| volume.size_gib >= 0),
            || "azure_cluster.control_plane must not have a volume with a negative size_gib".to_owned(),
        );
    }
    if let Some(fleet) = cluster.fleet.as_ref().filter(|fleet| !fleet.project.is_empty()) {
        problems.require(fleet.project.starts_with("projects/"), || {
            "azure_cluster.fleet.project must have the form projects/PROJECT".to_owned()
        });
    }
    cluster.networking.iter().for_each(|networking| check_ranges(networking, &mut problems));
    problems.into_result()?;
    client_name(cluster, location)?;

    let encrypts = cluster.control_plane.as_ref().is_some_and(|plane| plane.database_encryption.is_some());
    Ok(fields::review(cluster)?.into_iter().chain(encrypts.then(|| LOCAL_KEY.to_owned())).collect())
}

pub(super) fn check_annotations(annotations: &BTreeMap<String, String>, problems: &mut Problems) {
    let bytes: usize = annotations.iter().map(|(key, value)| key.len() + value.len()).sum();
    problems
        .require(bytes <= MAX_ANNOTATION_BYTES, || format!("annotations are larger than {MAX_ANNOTATION_BYTES} bytes"));
    annotations.keys().for_each(|key| names::ANNOTATION.require(key, problems));
}

/// The prefix lengths are those that Kubernetes can work with: a node gets a /24 of the pods' range.
fn check_ranges(networking: &AzureClusterNetworking, problems: &mut Problems) {
    let mut range = |field: &str, blocks: &[String], lengths: RangeInclusive<u32>| {
        let range = if let [block] = blocks { addresses(block, &lengths) } else { None };
        problems.require(range.is_some() || blocks.is_empty(), || {
            let (shortest, longest) = (lengths.start(), lengths.end());
            format!("azure_cluster.networking.{field} must be one IPv4 range, from /{shortest} to /{longest}, such as 10.32.0.0/16")
        });
        range
    };
    let pods = range("pod_address_cidr_blocks", &networking.pod_address_cidr_blocks, 8..=24);
    let services = range("service_address_cidr_blocks", &networking.service_address_cidr_blocks, 12..=28);
    if let Some((pods, services)) = pods.zip(services) {
        problems.require(pods.end() < services.start() || services.end() < pods.start(), || {
            "azure_cluster.networking has pod and service ranges that overlap".to_owned()
        });
    }
}

pub(super) fn addresses(block: &str, lengths: &RangeInclusive<u32>) -> Option<RangeInclusive<u32>> {
    let (address, length) = block.split_once('/')?;
    let first = address.parse::<Ipv4Addr>().ok()?.to_bits();
    let hosts = u32::MAX.checked_shr(length.parse().ok().filter(|length| lengths.contains(length))?)?;
    (first & hosts == 0).then_some(first..=first | hosts)
}
