use std::collections::BTreeSet;
use std::time::UNIX_EPOCH;

use proptest::prelude::*;
use serde_json::{Value, json};

use super::*;
use crate::unit::Unit;

pub(crate) fn request(config: Value) -> Result<(Cluster, Vec<String>)> {
    let requested = hearth_aip::json::from_str(&json!({"clusterName": "c", "config": config}).to_string())?;
    let (mut cluster, warnings) = accept(Location::new("p", "r")?, &requested, "u", UNIX_EPOCH)?;
    cluster.private.worker_limit = 4;
    Ok((cluster, warnings))
}

/// A cluster with a runtime in which every unit that is started comes up.
pub(crate) struct World {
    pub cluster: Cluster,
    pub seen: Seen,
    pub now: SystemTime,
    pub tasks: BTreeMap<String, Task>,
    pub endings: Vec<std::result::Result<(), String>>,
    started: BTreeSet<String>,
    gone: bool,
}

impl World {
    pub fn new(config: Value) -> Self {
        let (cluster, seen) = (request(config).unwrap().0, Seen::default());
        let (tasks, endings, started) = Default::default();
        Self { cluster, seen, now: UNIX_EPOCH, tasks, endings, started, gone: false }
    }

    pub fn running(config: Value) -> Self {
        let mut world = Self::new(config);
        world.settle();
        assert_eq!(world.cluster.state(), State::Running);
        world
    }

    /// With `crash`, the pass is committed and none of its effects happen.
    pub fn pass(&mut self, crash: bool) {
        if self.gone {
            return;
        }
        let plan = self.cluster.plan(&self.seen, self.now);
        self.gone = plan.gone;
        self.endings.extend(plan.finished);
        if crash {
            return;
        }
        for id in plan.remove {
            self.seen.units.remove(&id);
            self.tasks.remove(&id);
        }
        for (id, task) in plan.start {
            assert!(self.started.insert(id.clone()), "{id} started twice");
            self.seen.units.insert(id.clone(), Unit::Starting);
            self.tasks.insert(id, task);
        }
    }

    pub fn come_up(&mut self) {
        let workers = self.workers().join(",");
        for (id, unit) in self.seen.units.iter_mut().filter(|(_, unit)| !unit.has_ended()) {
            let report = [("port", "1"), ("url", id), ("workers", &workers)];
            *unit = Unit::Running(report.map(|(key, value)| (key.to_owned(), value.to_owned())).into());
        }
    }

    pub fn workers(&self) -> Vec<String> {
        let live = self.tasks.iter().filter(|(id, _)| !self.seen.units[*id].has_ended());
        let names =
            live.filter_map(|(_, task)| if let Task::Worker { instance, .. } = task { Some(instance) } else { None });
        names.cloned().collect::<BTreeSet<_>>().into_iter().collect()
    }

    pub fn settle(&mut self) {
        for _ in 0..20 {
            self.pass(false);
            self.come_up();
        }
    }
}

#[test]
fn defaults_give_two_workers_and_what_clients_need() {
    let world = World::running(json!({}));
    assert_eq!(world.workers(), ["c-w-0", "c-w-1"]);
    assert_eq!(world.endings, [Ok(())]);
    let config = world.cluster.config();
    assert_eq!(config.software_config.as_ref().unwrap().image_version, "2.2.88-debian12");
    assert_eq!(config.gce_cluster_config.as_ref().unwrap().internal_ip_only, None);
    assert_eq!(world.cluster.public.labels["goog-dataproc-cluster-name"], "c");
}

#[test]
fn a_single_node_has_no_spark_daemons() {
    let world =
        World::running(json!({"softwareConfig": {"properties": {"dataproc:dataproc.allow.zero.workers": "true"}}}));
    assert_eq!(world.tasks.into_values().collect::<Vec<_>>(), [Task::Metastore { port: 0 }]);
}

#[test]
fn a_large_cluster_keeps_its_numbers_and_fits_the_host() {
    let world =
        World::running(json!({"workerConfig": {"numInstances": 3}, "secondaryWorkerConfig": {"numInstances": 9}}));
    assert_eq!(world.workers(), ["c-sw-0000", "c-w-0", "c-w-1", "c-w-2"]);
    assert_eq!(world.cluster.requested_workers(), 12);
}

#[test]
fn every_problem_is_named_at_once() {
    let error = request(json!({"workerConfig": {"numInstances": 1}, "configBucket": "gs://b"})).unwrap_err();
    assert!(error.message.starts_with("Multiple validation errors:\n - workerConfig.numInstances"), "{error}");
    assert!(error.message.contains("Storage Bucket name 'gs://b'"));
}

#[test]
fn a_daemon_that_dies_while_creating_fails_the_cluster_with_its_cause() {
    let mut world = World::new(json!({}));
    world.pass(false);
    world.seen.units.insert("u-master-2".into(), Unit::Failed("No memory".into()));
    world.settle();
    assert_eq!(world.endings, [Err("The Spark master could not start. No memory".into())]);
    assert!(world.cluster.state() == State::Error && world.seen.units.is_empty());
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn whatever_dies_is_replaced_once_and_delete_leaves_nothing(steps in prop::collection::vec((0..4u8, 0..9usize), 0..30)) {
        let mut world = World::running(json!({}));
        for (step, pick) in steps {
            match step {
                0 => world.pass(pick % 2 == 0),
                1 => world.come_up(),
                2 => world.seen.units.values_mut().skip(pick).take(1).for_each(|unit| *unit = Unit::Failed("killed".into())),
                _ => world.settle(),
            }
        }
        world.settle();
        if world.cluster.state() == State::Running {
            prop_assert_eq!(world.workers(), ["c-w-0", "c-w-1"]);
            prop_assert_eq!(world.seen.units.len(), 4);
        }
        world.cluster.enter(State::Deleting, "", world.now);
        world.settle();
        prop_assert!(world.gone && world.seen.units.is_empty());
    }
}
