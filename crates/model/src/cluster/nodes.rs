//! The instances that a cluster really has.

use std::time::SystemTime;

use hearth_api::dataproc::InstanceGroupConfig;
use serde::{Deserialize, Serialize};

use super::Cluster;
use crate::machine::Machine;
use crate::supervisor::Daemon;

/// A cluster that was scaled down to the host has fewer of these than it asked for.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Node {
    pub instance: String,
    pub role: Role,
    pub(super) daemon: Daemon,
    /// How many steps of the cluster's initialization have succeeded on it.
    pub(super) initialized: usize,
    /// Set on a worker that takes no more work, and goes when it has finished what it has or at this time.
    pub(super) leaves_by: Option<SystemTime>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Role {
    Master,
    Worker,
    SecondaryWorker,
    /// A member of the auxiliary node group.
    Driver,
}

impl Role {
    pub(super) const ALL: [Self; 4] = [Self::Master, Self::Worker, Self::SecondaryWorker, Self::Driver];

    pub fn is_worker(self) -> bool {
        matches!(self, Self::Worker | Self::SecondaryWorker)
    }
}

impl Cluster {
    pub fn group(&self, role: Role) -> Option<&InstanceGroupConfig> {
        match role {
            Role::Master => self.config().master_config.as_ref(),
            Role::Worker => self.config().worker_config.as_ref(),
            Role::SecondaryWorker => self.config().secondary_worker_config.as_ref(),
            Role::Driver => self.node_group()?.node_group_config.as_ref(),
        }
    }

    pub(super) fn group_mut(&mut self, role: Role) -> Option<&mut InstanceGroupConfig> {
        let config = self.public.config.as_mut()?;
        match role {
            Role::Master => config.master_config.as_mut(),
            Role::Worker => config.worker_config.as_mut(),
            Role::SecondaryWorker => config.secondary_worker_config.as_mut(),
            Role::Driver => config.auxiliary_node_groups.first_mut()?.node_group.as_mut()?.node_group_config.as_mut(),
        }
    }

    pub fn requested(&self, role: Role) -> u32 {
        self.group(role).and_then(|group| group.num_instances.try_into().ok()).unwrap_or(0)
    }

    pub fn requested_workers(&self) -> u32 {
        self.requested(Role::Worker) + self.requested(Role::SecondaryWorker)
    }

    pub fn is_single_node(&self) -> bool {
        self.requested(Role::Worker) == 0
    }

    /// The machine that executors are sized for.
    pub fn worker_machine(&self) -> Machine {
        self.machine(if self.is_single_node() { Role::Master } else { Role::Worker })
    }

    pub fn machine(&self, role: Role) -> Machine {
        Machine::of(self.group(role).map_or("", |group| &group.machine_type_uri))
    }

    /// The instances that the master should give no more work to.
    pub fn leaving(&self) -> Vec<&str> {
        self.private.nodes.iter().filter(|node| node.leaves_by.is_some()).map(|node| node.instance.as_str()).collect()
    }

    /// The text of the file that tells HDFS and YARN which instances to run on.
    pub fn hadoop_nodes(&self) -> String {
        let line = |node: &Node| match node.role {
            Role::Master if self.is_single_node() => Some(format!("{} primary\n", node.instance)),
            Role::Worker => Some(format!("{} primary\n", node.instance)),
            Role::SecondaryWorker => Some(format!("{} secondary\n", node.instance)),
            Role::Master | Role::Driver => None,
        };
        self.private.nodes.iter().filter_map(line).collect()
    }

    /// Adds nodes, and marks the newest to leave by `deadline`, until each group has the size asked for or all that
    /// the host has room for.
    pub(super) fn fit_nodes(&mut self, deadline: SystemTime) {
        let limit = self.private.worker_limit;
        // New primary workers do not push out secondary ones that are still wanted.
        let secondaries =
            self.private.nodes.iter().filter(|node| node.role == Role::SecondaryWorker && node.leaves_by.is_none());
        let kept = (secondaries.count() as u32).min(self.requested(Role::SecondaryWorker));
        let primary = self.requested(Role::Worker).min(limit.saturating_sub(kept));
        let sizes = [
            1,
            primary,
            self.requested(Role::SecondaryWorker).min(limit - primary),
            self.requested(Role::Driver).min(limit),
        ];
        for (role, size) in Role::ALL.into_iter().zip(sizes) {
            let mut staying = 0;
            for node in self.private.nodes.iter_mut().filter(|node| node.role == role && node.leaves_by.is_none()) {
                staying += 1;
                node.leaves_by = (staying > size).then_some(deadline);
            }
            let taken = |instance: &String| self.private.nodes.iter().any(|node| node.instance == *instance);
            let free = (0..).map(|index| self.instance_name(role, index)).filter(|instance| !taken(instance));
            let new: Vec<String> = free.take(size.saturating_sub(staying) as usize).collect();
            let node = |instance| Node { instance, role, daemon: Daemon::default(), initialized: 0, leaves_by: None };
            self.private.nodes.extend(new.into_iter().map(node));
        }
    }

    /// Takes a node that could not be made to work out of its group, which then asks for what it has left.
    pub(super) fn give_up(&mut self, instance: &str) {
        let Some(index) = self.private.nodes.iter().position(|node| node.instance == instance) else { return };
        let role = self.private.nodes.remove(index).role;
        let left = self.private.nodes.iter().filter(|node| node.role == role).count();
        self.group_mut(role).into_iter().for_each(|group| group.num_instances = left.try_into().unwrap_or(i32::MAX));
    }

    pub(super) fn show_instances(&mut self) {
        for role in Role::ALL {
            let names =
                self.private.nodes.iter().filter(|node| node.role == role).map(|node| node.instance.clone()).collect();
            if let Some(group) = self.group_mut(role) {
                group.instance_names = names;
            }
        }
    }

    fn instance_name(&self, role: Role, index: u32) -> String {
        let cluster = &self.public.cluster_name;
        match role {
            Role::Master => format!("{cluster}-m"),
            Role::Worker => format!("{cluster}-w-{index}"),
            Role::SecondaryWorker => format!("{cluster}-sw-{index:04}"),
            Role::Driver => format!("{cluster}-g-{index}"),
        }
    }
}
