use std::collections::BTreeSet;
use std::time::{Duration, UNIX_EPOCH};

use proptest::prelude::*;
use serde_json::{Value, json};

use super::*;
use crate::unit::Unit;

pub(crate) fn request(config: Value) -> Result<(Cluster, Vec<String>)> {
    let requested = hearth_aip::json::from_str(&json!({"clusterName": "c", "config": config}).to_string())?;
    let (mut cluster, warnings) = accept(Location::new("p", "r")?, &requested, &Software::default(), "u", UNIX_EPOCH)?;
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
    /// What the master says besides its address and workers.
    pub reports: BTreeMap<&'static str, &'static str>,
    started: BTreeSet<String>,
    gone: bool,
}

impl World {
    pub fn new(config: Value) -> Self {
        let (cluster, seen) = (request(config).unwrap().0, Seen::default());
        let (tasks, endings, reports, started) = Default::default();
        Self { cluster, seen, now: UNIX_EPOCH, tasks, endings, reports, started, gone: false }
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
        let plan = plan(&mut self.cluster, &self.seen, self.now);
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
            if id.contains("init") {
                continue;
            }
            let report = [("port", "1"), ("url", id), ("workers", &workers)].into_iter().chain(self.reports.clone());
            *unit = Unit::Running(report.map(|(key, value)| (key.to_owned(), value.to_owned())).collect());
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
    let services = [OnDemandDaemon::Hdfs, OnDemandDaemon::Metastore, OnDemandDaemon::Yarn]
        .map(|daemon| Task::OnDemand { daemon, port: 0 });
    assert_eq!(world.tasks.into_values().collect::<Vec<_>>(), services);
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
    assert_eq!(world.endings, [Err("The master could not start. No memory".into())]);
    assert!(world.cluster.state() == State::Error && world.seen.units.is_empty());
}

const HOUR: Duration = Duration::from_secs(3600);

fn set_workers(world: &mut World, count: u32, grace: Duration) -> String {
    let patch = hearth_aip::json::from_str(&json!({"config": {"workerConfig": {"numInstances": count}}}).to_string());
    let description = world.cluster.update(&patch.unwrap(), &[UPDATABLE[1].to_owned()], grace, world.now).unwrap();
    world.settle();
    description
}

/// Ends each initialization step as it starts, and returns which ran where.
fn initialize(world: &mut World, fails_on: &str) -> Vec<String> {
    let mut ran = Vec::new();
    loop {
        world.settle();
        let Some((id, Task::Initialize { instance, step, .. })) =
            world.tasks.iter().find(|(id, _)| id.contains("init"))
        else {
            return ran;
        };
        ran.push(format!("{instance} {}", if let Step::Action { uri, .. } = step { uri } else { "packages" }));
        world
            .seen
            .units
            .insert(id.clone(), if instance == fails_on { Unit::Failed("No".into()) } else { Unit::Succeeded });
    }
}

#[test]
fn a_worker_leaves_when_it_is_drained_or_its_time_is_up() {
    let mut world = World::running(json!({}));
    assert_eq!(set_workers(&mut world, 4, HOUR), "Add 2 workers.");
    assert_eq!(set_workers(&mut world, 2, HOUR), "Remove 2 workers.");
    assert_eq!((world.workers().len(), world.cluster.leaving()), (4, vec!["c-w-2", "c-w-3"]));
    world.reports.insert("drained", "c-w-2");
    world.settle();
    assert_eq!((world.workers().len(), world.cluster.state()), (3, State::Updating));
    world.now = next_deadline(&world.cluster, None).unwrap();
    world.settle();
    assert_eq!((world.workers().len(), world.cluster.state()), (2, State::Running));
}

#[test]
fn more_primary_workers_do_not_push_out_secondary_ones() {
    let mut world = World::running(json!({"secondaryWorkerConfig": {"numInstances": 2}}));
    set_workers(&mut world, 4, Duration::ZERO);
    assert_eq!(world.workers(), ["c-sw-0000", "c-sw-0001", "c-w-0", "c-w-1"]);
}

#[test]
fn initialization_runs_in_order_on_each_node_once() {
    let mut world = World::new(json!({
        "initializationActions": [{"executableFile": "gs://a"}, {"executableFile": "gs://b"}],
        "softwareConfig": {"properties": {"dataproc:pip.packages": "six"}},
    }));
    let ran = initialize(&mut world, "");
    assert_eq!(
        ran,
        ["c-m packages", "c-m gs://a", "c-m gs://b", "c-w-0 gs://a", "c-w-0 gs://b", "c-w-1 gs://a", "c-w-1 gs://b"]
    );
    world.cluster.stop(world.now).unwrap();
    world.settle();
    assert!(world.seen.units.is_empty());
    world.cluster.start(world.now).unwrap();
    assert!(initialize(&mut world, "").is_empty());

    set_workers(&mut world, 3, HOUR);
    assert_eq!(initialize(&mut world, "c-w-2"), ["c-w-2 gs://a"]);
    assert_eq!(
        (world.cluster.state(), world.workers().len(), world.cluster.requested_workers()),
        (State::ErrorDueToUpdate, 2, 2)
    );
}

#[test]
fn a_failed_action_fails_the_cluster_unless_enough_workers_are_left() {
    let config = |least| json!({"initializationActions": [{"executableFile": "gs://a"}], "workerConfig": {"numInstances": 3, "minNumInstances": least}});
    let mut world = World::new(config(0));
    initialize(&mut world, "c-w-1");
    assert!(world.endings[0].as_ref().unwrap_err().starts_with("Initialization action failed. Failed action 'gs://a'"));

    let mut world = World::new(config(2));
    initialize(&mut world, "c-w-1");
    assert_eq!(
        (world.cluster.state(), world.workers()),
        (State::Running, vec!["c-w-0".to_owned(), "c-w-2".to_owned()])
    );

    let mut world = World::new(config(0));
    world.settle();
    world.now = next_deadline(&world.cluster, None).unwrap();
    world.settle();
    assert!(world.endings[0].as_ref().unwrap_err().contains("timed out after 600s"));
}

#[test]
fn a_service_keeps_its_port_and_a_new_port_replaces_those_that_were_told_the_old() {
    let mut world = World::running(json!({}));
    let unit = |world: &World, service| world.cluster.daemon_unit(service).unwrap();
    let fail_hdfs = |world: &mut World| {
        world.seen.units.insert(unit(world, OnDemandDaemon::Hdfs), Unit::Failed("killed".into()));
        world.pass(false);
        world.tasks[&unit(world, OnDemandDaemon::Hdfs)].clone()
    };
    let yarn = unit(&world, OnDemandDaemon::Yarn);
    assert_eq!(fail_hdfs(&mut world), Task::OnDemand { daemon: OnDemandDaemon::Hdfs, port: 1 });
    assert_eq!(unit(&world, OnDemandDaemon::Yarn), yarn);
    assert_eq!(fail_hdfs(&mut world), Task::OnDemand { daemon: OnDemandDaemon::Hdfs, port: 0 });
    world.settle();
    assert!(unit(&world, OnDemandDaemon::Yarn) != yarn && world.cluster.ports().len() == 3);
}

#[test]
fn a_cluster_stored_with_only_a_metastore_gains_the_other_services_and_keeps_that_port() {
    let mut world = World::running(json!({}));
    let mut stored = serde_json::to_value(&world.cluster.private).unwrap();
    stored.as_object_mut().unwrap().remove("services");
    (stored["metastore"], stored["metastore_port"]) = (json!({"serial": 1, "failures": 0, "ready": true}), json!(9083));
    world.cluster.private = serde_json::from_value(stored).unwrap();
    world.settle();
    assert!(world.tasks.values().any(|task| *task == Task::OnDemand { daemon: OnDemandDaemon::Metastore, port: 9083 }));
    assert_eq!(world.cluster.ports().len(), 3);
}

#[test]
fn a_cluster_waits_for_the_metastore_that_it_shares_and_runs_none() {
    let mut world = World::new(json!({}));
    world.cluster.private.metastore_service = Some("lake".into());
    world.settle();
    assert_eq!(world.cluster.state(), State::Creating);
    world.seen.shared_metastore.port = Some(7);
    world.settle();
    assert_eq!((world.cluster.state(), world.cluster.ports()[&OnDemandDaemon::Metastore]), (State::Running, 7));
    assert_eq!(world.cluster.daemon_unit(OnDemandDaemon::Metastore), None);
}

#[test]
fn idleness_counts_from_the_last_job() {
    let World { mut cluster, seen, now, .. } =
        World::running(json!({"lifecycleConfig": {"idleStopTtl": "3600s", "autoDeleteTtl": "36000s"}}));
    assert_eq!(assess(&mut cluster, &seen, None, now).0, None);
    assert_eq!(assess(&mut cluster, &Seen { has_jobs: true, ..seen.clone() }, None, now + 2 * HOUR).0, None);
    assert_eq!(assess(&mut cluster, &seen, None, now + 3 * HOUR).0, None);
    assert_eq!(next_deadline(&cluster, None), Some(now + 4 * HOUR));
    assert_eq!(assess(&mut cluster, &seen, None, now + 4 * HOUR).0, Some(Automatic::Stop));
    assert_eq!(assess(&mut cluster, &seen, None, now + 10 * HOUR).0, Some(Automatic::Delete));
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
            prop_assert_eq!(world.seen.units.len(), 6);
        }
        world.cluster.enter(State::Deleting, "", world.now);
        world.settle();
        prop_assert!(world.gone && world.seen.units.is_empty());
    }
}
