//! What a node pool must look like, and how it may change. Hearth makes no machines: kubelets join a pool by themselves.

use std::collections::{BTreeMap, BTreeSet};
use std::time::SystemTime;

use hearth_aip::error::Problems;
use hearth_aip::location::Location;
use hearth_aip::message::{check_required, without_output_only};
use hearth_aip::{Code, Error, Result, mask};
use hearth_api::multicloud::azure_node_pool::State;
use hearth_api::multicloud::node_taint::Effect;
use hearth_api::multicloud::{AzureDiskTemplate, AzureNodeConfig, AzureNodePool, AzureNodePoolError};
use serde::{Deserialize, Serialize};

use super::{ControlPlane, RELEASES, spec, version_of};
use crate::{fields, names, time};

/// The label whose value is the id of a node's pool.
pub const POOL_LABEL: &str = "cloud.google.com/gke-nodepool";
const MAX_NODES: i32 = 50;
/// A node has a /24 of the pods' range.
const MAX_PODS: i64 = 250;
/// Of tags, of labels and of taints.
const MAX_ENTRIES: usize = 50;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct NodePool {
    pub public: AzureNodePool,
    pub private: PoolPrivate,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct PoolPrivate {
    pub operation: Option<String>,
    /// When the newest of the pool's bootstrap tokens expires.
    pub invited_until: Option<SystemTime>,
    /// Whether a deletion goes on without the API server.
    pub ignore_errors: bool,
    /// The names that were certified for the pool's tokens. One that has no Node yet has the time when its place lapses.
    pub members: BTreeMap<String, Option<SystemTime>>,
    revision: u64,
}

/// As Kubernetes spells it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Taint {
    pub key: String,
    pub value: String,
    pub effect: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub time_added: Option<String>,
}

impl NodePool {
    pub const UPDATABLE: [&str; 7] = [
        "annotations",
        "version",
        "autoscaling.min_node_count",
        "autoscaling.max_node_count",
        "config.ssh_config.authorized_key",
        "management",
        "management.auto_repair",
    ];

    /// Reads a pool's name into its location, and its cluster's name and its own as they are stored.
    pub fn parse_name(name: &str) -> Result<(Location, String, String)> {
        let Some((cluster, id)) = name.rsplit_once("/azureNodePools/") else {
            return Err(Error::invalid(format!("'{name}' must be a cluster's name followed by /azureNodePools/ID")));
        };
        let (location, cluster) = Location::parse_member(cluster, "azureClusters")?;
        let cluster = location.located("azureClusters", cluster);
        let name = format!("{cluster}/azureNodePools/{id}");
        Ok((location, cluster, name))
    }

    /// The new pool, in PROVISIONING, and its warnings.
    pub fn accept(
        cluster: &ControlPlane,
        id: &str,
        requested: &AzureNodePool,
        uid: &str,
        now: SystemTime,
    ) -> Result<(Self, Vec<String>)> {
        let mut public = without_output_only(requested)?;
        names::AZURE.check(id).map_err(Error::invalid)?;
        let warnings = check(&public, cluster)?;
        let state = cluster.public.state();
        if !matches!(state, super::State::Running | super::State::Degraded | super::State::Reconciling) {
            let state = state.as_str_name();
            return Err(Error::precondition(format!("A cluster in state {state} cannot be given a node pool")));
        }
        public.name = format!("{}/azureNodePools/{id}", cluster.public.name);
        (public.uid, public.create_time) = (uid.to_owned(), time::stamp(now));
        if public.azure_availability_zone.is_empty() {
            "1".clone_into(&mut public.azure_availability_zone);
        }
        let config = public.config.get_or_insert_default();
        if config.vm_size.is_empty() {
            "Standard_DS2_v2".clone_into(&mut config.vm_size);
        }
        config.root_volume =
            config.root_volume.filter(|volume| volume.size_gib != 0).or(Some(AzureDiskTemplate { size_gib: 32 }));
        let mut pool = Self { public, private: PoolPrivate::default() };
        pool.enter(State::Provisioning, Vec::new(), now);
        Ok((pool, warnings))
    }

    /// An etag that is given must be the current one.
    pub fn check_etag(&self, etag: &str) -> Result<()> {
        if etag.is_empty() || etag == self.public.etag {
            return Ok(());
        }
        Err(Error::new(Code::Aborted, format!("The etag '{etag}' is not the node pool's current one")))
    }

    /// Takes the fields at `paths`, which are among [`Self::UPDATABLE`], from `patch`. Returns the warnings.
    pub fn update(
        &mut self,
        cluster: &ControlPlane,
        patch: &AzureNodePool,
        paths: &[String],
        now: SystemTime,
    ) -> Result<Vec<String>> {
        self.check_etag(&patch.etag)?;
        if self.public.reconciling {
            let state = self.public.state().as_str_name();
            return Err(Error::precondition(format!("A node pool in state {state} cannot be updated")));
        }
        let updated = mask::apply(&self.public, patch, paths)?;
        let warnings = check(&updated, cluster)?;
        self.public = updated;
        self.enter(State::Reconciling, Vec::new(), now);
        Ok(warnings)
    }

    pub fn enter(&mut self, state: State, errors: Vec<String>, now: SystemTime) {
        let before = self.public.clone();
        self.public.set_state(state);
        self.public.reconciling = matches!(state, State::Provisioning | State::Reconciling | State::Stopping);
        self.public.errors = errors.into_iter().map(|message| AzureNodePoolError { message }).collect();
        if self.public != before {
            self.private.revision += 1;
            self.public.etag = format!("{}-{}", self.public.uid.get(..8).unwrap_or_default(), self.private.revision);
            self.public.update_time = time::stamp(now);
        }
    }

    pub fn id(&self) -> &str {
        self.public.name.rsplit('/').next().unwrap_or_default()
    }

    /// The group that the pool's bootstrap tokens are in. A new pool with the same id has another.
    pub fn token_group(&self) -> String {
        format!("system:bootstrappers:pool:{}", self.public.uid)
    }

    /// What each of the pool's nodes is labelled with.
    pub fn labels(&self) -> BTreeMap<String, String> {
        let own = self.public.config.iter().flat_map(|config| config.labels.clone());
        own.chain([(POOL_LABEL.to_owned(), self.id().to_owned())]).collect()
    }

    pub fn taints(&self) -> Vec<Taint> {
        let taints = self.public.config.iter().flat_map(|config| &config.taints);
        let taints = taints.map(|taint| {
            let effect = match taint.effect() {
                Effect::NoExecute => "NoExecute",
                Effect::PreferNoSchedule => "PreferNoSchedule",
                Effect::NoSchedule | Effect::Unspecified => "NoSchedule",
            };
            Taint { key: taint.key.clone(), value: taint.value.clone(), effect: effect.to_owned(), time_added: None }
        });
        taints.collect()
    }
}

fn check(pool: &AzureNodePool, cluster: &ControlPlane) -> Result<Vec<String>> {
    let mut problems = Problems::default();
    check_required(pool, "azure_node_pool", &mut problems)?;
    spec::check_annotations(&pool.annotations, &mut problems);
    let newest = RELEASES.iter().position(|release| *release == cluster.release()).unwrap_or(0);
    let versions: Vec<String> = RELEASES.into_iter().take(newest + 1).map(version_of).collect();
    problems.require(pool.version.is_empty() || versions.contains(&pool.version), || {
        let (version, versions) = (&pool.version, versions.join(", "));
        format!("azure_node_pool.version '{version}' must be no newer than the control plane's, and one of {versions}")
    });
    if let Some(counts) = &pool.autoscaling {
        let (least, most) = (counts.min_node_count, counts.max_node_count);
        problems.require(1 <= least && least <= most && most <= MAX_NODES, || {
            format!("azure_node_pool.autoscaling must have 1 <= min_node_count <= max_node_count <= {MAX_NODES}")
        });
    }
    if let Some(constraint) = &pool.max_pods_constraint {
        problems.require((1..=MAX_PODS).contains(&constraint.max_pods_per_node), || {
            format!("azure_node_pool.max_pods_constraint.max_pods_per_node must be from 1 to {MAX_PODS}")
        });
    }
    pool.config.iter().for_each(|config| check_config(config, &mut problems));
    problems.into_result()?;
    fields::review(pool)
}

fn check_config(config: &AzureNodeConfig, problems: &mut Problems) {
    let mut require = |holds: bool, rule: &str| problems.require(holds, || format!("azure_node_pool.config.{rule}"));
    require(["", "ubuntu"].contains(&config.image_type.as_str()), "image_type must be ubuntu, or left out");
    require(config.root_volume.is_none_or(|volume| volume.size_gib >= 0), "root_volume.size_gib must not be negative");
    for (field, count) in
        [("tags", config.tags.len()), ("labels", config.labels.len()), ("taints", config.taints.len())]
    {
        require(count <= MAX_ENTRIES, &format!("{field} may have up to {MAX_ENTRIES} entries"));
    }
    let is_tag = |text: &str, limit: usize| {
        text.chars().count() <= limit && text.chars().all(|it| it.is_alphanumeric() || " .+-=_:@/".contains(it))
    };
    require(
        config.tags.iter().all(|(key, value)| !key.is_empty() && is_tag(key, 127) && is_tag(value, 255)),
        "tags must have keys of 1 to 127 and values of up to 255 letters, digits, spaces and .+-=_:@/",
    );
    require(!config.labels.contains_key(POOL_LABEL), &format!("labels must not have {POOL_LABEL}, which Hearth sets"));
    let taints = config.taints.iter().map(|taint| ("taints", &taint.key, &taint.value));
    let labels = config.labels.iter().map(|(key, value)| ("labels", key, value));
    for (field, key, value) in labels.take(MAX_ENTRIES).chain(taints.take(MAX_ENTRIES)) {
        let is_value = value.is_empty() || (!value.contains('/') && is_qualified_name(value));
        require(is_qualified_name(key) && is_value, &format!("{field} has '{key}={value}', which Kubernetes refuses"));
    }
    let distinct: BTreeSet<_> = config.taints.iter().map(|taint| (&taint.key, taint.effect)).collect();
    require(distinct.len() == config.taints.len(), "taints must not have one key twice with the same effect");
    require(config.taints.iter().all(|taint| Effect::try_from(taint.effect).is_ok()), "taints has an unknown effect");
}

fn is_qualified_name(text: &str) -> bool {
    names::ANNOTATION.check(text).is_ok() && text.split_once('/').is_none_or(|(prefix, _)| is_dns_name(prefix))
}

pub(super) fn is_dns_name(text: &str) -> bool {
    let is_label = |label: &str| {
        let is_allowed = |byte: u8| byte.is_ascii_lowercase() || byte.is_ascii_digit() || byte == b'-';
        !label.is_empty() && label.trim_matches('-') == label && label.bytes().all(is_allowed)
    };
    text.len() <= 253 && text.split('.').all(is_label)
}
