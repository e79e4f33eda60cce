//! The changes that a cluster takes after its creation.

use std::time::{Duration, SystemTime};

use hearth_aip::error::Problems;
use hearth_aip::{Error, Result};
use hearth_api::dataproc::{self, AuxiliaryNodeGroup, ClusterConfig, LifecycleConfig, NodeGroup};

use super::{Cluster, Role, State, automatic, spec};
use crate::autoscaling::Size;
use crate::machine::MAX_INSTANCES;
use crate::names;

pub const UPDATABLE: [&str; 10] = [
    "labels",
    "config.worker_config.num_instances",
    "config.secondary_worker_config.num_instances",
    "config.autoscaling_config.policy_uri",
    "config.lifecycle_config.idle_delete_ttl",
    "config.lifecycle_config.auto_delete_time",
    "config.lifecycle_config.auto_delete_ttl",
    "config.lifecycle_config.idle_stop_ttl",
    "config.lifecycle_config.auto_stop_time",
    "config.lifecycle_config.auto_stop_ttl",
];

impl Cluster {
    /// Takes the fields at `paths`, which are among [`UPDATABLE`], from `patch`. Returns the operation's description.
    pub fn update(
        &mut self,
        patch: &dataproc::Cluster,
        paths: &[String],
        grace: Duration,
        now: SystemTime,
    ) -> Result<String> {
        self.require_state(State::Running, "update")?;
        if paths.iter().any(|path| path != "labels") {
            self.require_own_nodes("update anything but the labels of")?;
        }
        let given = patch.config.clone().unwrap_or_default();
        let count = |group: &Option<dataproc::InstanceGroupConfig>| spec::count(group.as_ref());
        let mut config = self.config().clone();
        let mut problems = Problems::default();
        for path in paths {
            match path.as_str() {
                "labels" => {
                    names::check_labels(&patch.labels, &mut problems);
                    self.public.labels = names::relabelled(&self.public.labels, &patch.labels);
                }
                "config.worker_config.num_instances" => {
                    set_count(&mut config.worker_config, count(&given.worker_config))
                }
                "config.secondary_worker_config.num_instances" => {
                    set_count(&mut config.secondary_worker_config, count(&given.secondary_worker_config));
                }
                "config.autoscaling_config.policy_uri" => {
                    config.autoscaling_config = given.autoscaling_config.clone().filter(|it| !it.policy_uri.is_empty());
                }
                lifetime => set_lifetime(&mut config, lifetime, &given.lifecycle_config.unwrap_or_default()),
            }
        }
        let (primary, secondary) = (count(&config.worker_config), count(&config.secondary_worker_config));
        if self.is_single_node() {
            problems.require(primary == 0 && secondary == 0 && config.autoscaling_config.is_none(), || {
                "A single-node cluster cannot be scaled".to_owned()
            });
        } else {
            problems.require(primary != 0, || "workerConfig.numInstances must be at least 2".to_owned());
        }
        spec::check_config(&config, &mut problems);
        spec::check_new_times(&config, self.config().lifecycle_config, now, &mut problems);
        problems.into_result()?;
        spec::fix_lifetimes(&mut config, now);
        Ok(self.reconfigure(config, grace, now))
    }

    pub fn scale(&mut self, size: Size, grace: Duration, now: SystemTime) -> String {
        let mut config = self.config().clone();
        set_count(&mut config.worker_config, size.primary.try_into().unwrap_or(MAX_INSTANCES));
        set_count(&mut config.secondary_worker_config, size.secondary.try_into().unwrap_or(MAX_INSTANCES));
        self.reconfigure(config, grace, now)
    }

    pub fn node_group(&self) -> Option<&NodeGroup> {
        self.config().auxiliary_node_groups.first()?.node_group.as_ref()
    }

    pub fn add_node_group(&mut self, id: &str, group: NodeGroup, now: SystemTime) -> Result<()> {
        self.require_own_nodes("add a node group to")?;
        self.require_state(State::Running, "add a node group to")?;
        let mut config = self.config().clone();
        config.auxiliary_node_groups.push(AuxiliaryNodeGroup { node_group: Some(group), node_group_id: id.to_owned() });
        let mut problems = Problems::default();
        spec::check_config(&config, &mut problems);
        problems.into_result()?;
        spec::fill_node_groups(&mut config, &self.name());
        self.reconfigure(config, Duration::ZERO, now);
        Ok(())
    }

    pub fn resize_node_group(&mut self, size: i32, now: SystemTime) -> Result<()> {
        self.require_state(State::Running, "resize a node group of")?;
        if !(0..=MAX_INSTANCES).contains(&size) {
            return Err(Error::invalid(format!("size must be between 0 and {}", MAX_INSTANCES)));
        }
        self.group_mut(Role::Driver).into_iter().for_each(|group| group.num_instances = size);
        self.reconfigure(self.config().clone(), Duration::ZERO, now);
        Ok(())
    }

    pub fn stop(&mut self, now: SystemTime) -> Result<()> {
        self.require_own_nodes("stop")?;
        if self.state() != State::ErrorDueToUpdate {
            self.require_state(State::Running, "stop")?;
        }
        self.enter(State::Stopping, "", now);
        Ok(())
    }

    pub fn start(&mut self, now: SystemTime) -> Result<()> {
        self.require_state(State::Stopped, "start")?;
        // A time that has passed has done its work, and would stop the cluster again at once.
        if automatic::scheduled_stop(self).is_some_and(|time| time <= now) {
            automatic::lifecycle_mut(self).into_iter().for_each(|lifecycle| lifecycle.stop_ttl = None);
        }
        self.enter(State::Starting, "", now);
        Ok(())
    }

    fn require_own_nodes(&self, action: &str) -> Result<()> {
        if self.is_virtual() {
            return Err(Error::invalid(format!("Cannot {action} virtual cluster '{}'.", self.public.cluster_name)));
        }
        Ok(())
    }

    fn require_state(&self, state: State, action: &str) -> Result<()> {
        if self.state() == state {
            return Ok(());
        }
        let (name, found, wanted) = (&self.public.cluster_name, self.state().as_str_name(), state.as_str_name());
        Err(Error::precondition(format!("Cannot {action} cluster '{name}' in state {found}; it must be {wanted}.")))
    }

    fn reconfigure(&mut self, mut config: ClusterConfig, grace: Duration, now: SystemTime) -> String {
        if spec::count(config.secondary_worker_config.as_ref()) > 0 {
            spec::fill_secondary_group(&mut config);
        }
        let roles = [(Role::Worker, "workers"), (Role::SecondaryWorker, "secondary workers")];
        let before = roles.map(|(role, _)| self.requested(role));
        self.public.config = (!self.is_virtual()).then_some(config);
        self.fit_nodes(now + grace);
        self.enter(State::Updating, "", now);
        let changes = roles.into_iter().zip(before).filter_map(|((role, noun), before)| {
            let after = self.requested(role);
            (after != before).then(|| {
                format!("{} {} {noun}.", if after > before { "Add" } else { "Remove" }, after.abs_diff(before))
            })
        });
        changes.collect::<Vec<_>>().join(" ")
    }
}

fn set_count(group: &mut Option<dataproc::InstanceGroupConfig>, count: i32) {
    if group.is_some() || count != 0 {
        let group = group.get_or_insert_default();
        (group.num_instances, group.min_num_instances) = (count, group.min_num_instances.min(count));
    }
}

fn set_lifetime(config: &mut ClusterConfig, path: &str, given: &LifecycleConfig) {
    let mut lifecycle = config.lifecycle_config.unwrap_or_default();
    match path.rsplit('.').next().unwrap_or_default() {
        "idle_delete_ttl" => lifecycle.idle_delete_ttl = given.idle_delete_ttl,
        "idle_stop_ttl" => lifecycle.idle_stop_ttl = given.idle_stop_ttl,
        // A time and a duration are two spellings of one setting, so either path takes whichever was given.
        "auto_delete_time" | "auto_delete_ttl" => lifecycle.ttl = given.ttl,
        _ => lifecycle.stop_ttl = given.stop_ttl,
    }
    let is_set = (LifecycleConfig { idle_start_time: None, ..lifecycle }) != LifecycleConfig::default();
    config.lifecycle_config = is_set.then_some(lifecycle);
}
