use std::time::UNIX_EPOCH;

use proptest::prelude::*;
use serde_json::{Value, json};

use super::*;
use crate::cluster::tests::World;
use crate::cluster::{self, Cluster};
use crate::unit::{Action, Unit};

fn parse(job: Value) -> dataproc::Job {
    hearth_aip::json::from_str(&job.to_string()).unwrap()
}

fn submitted(extra: Value) -> (Job, Cluster) {
    let cluster = World::running(json!({})).cluster;
    let mut job = json!({"pysparkJob": {"mainPythonFileUri": "gs://b/a.py"}});
    job.as_object_mut().unwrap().extend(extra.as_object().unwrap().clone());
    (place_on(&parse(job), &cluster, "j", UNIX_EPOCH).unwrap(), cluster)
}

fn pass(job: &mut Job, cluster: &Cluster, driver: Unit) -> Action {
    job.plan(&Seen { cluster: Some(cluster), driver, room: Some(Ok(1)), applications: Vec::new() }, UNIX_EPOCH)
}

#[test]
fn a_job_ends_after_its_yarn_applications_or_without_them_in_the_end() {
    for (active, seconds, state) in [(false, 1, "KILLED"), (true, 60, "STATE_UNSPECIFIED")] {
        let (mut job, cluster) = submitted(json!({}));
        pass(&mut job, &cluster, Unit::Absent);
        job.cancel(UNIX_EPOCH).unwrap();
        let mut stopped = |active, seconds| {
            let state = if active { "RUNNING" } else { "KILLED" }.to_owned();
            let own =
                ReportedApplication { tag: "j-driver-0".into(), id: "a_1".into(), state, active, ..Default::default() };
            let other =
                ReportedApplication { tag: "k-driver-0".into(), id: "a_2".into(), active: true, ..Default::default() };
            let (driver, applications) = (Unit::Failed("stopped".into()), vec![own, other]);
            let now = UNIX_EPOCH + std::time::Duration::from_secs(seconds);
            job.plan(&Seen { cluster: Some(&cluster), driver, applications, room: None }, now)
        };
        assert_eq!((stopped(true, 0), stopped(active, seconds)), (Action::Wait, Action::Remove("j-driver-0".into())));
        let [application] = &job.public.yarn_applications[..] else { panic!("{job:?}") };
        assert_eq!((job.state(), application.state().as_str_name()), (State::Cancelled, state));
    }
}

#[test]
fn a_failed_job_tells_of_a_service_that_failed_under_it() {
    let mut world = World::running(json!({}));
    let (mut job, _) = submitted(json!({}));
    pass(&mut job, &world.cluster, Unit::Absent);
    let hdfs = world.cluster.daemon_unit(cluster::OnDemandDaemon::Hdfs).unwrap();
    world.seen.units.insert(hdfs, Unit::Failed("No space left".into()));
    world.settle();
    pass(&mut job, &world.cluster, Unit::Failed("EOFException".into()));
    assert!(job.details().starts_with("EOFException\nThe cluster's hdfs service failed: No space left"), "{job:?}");
}

#[test]
fn a_successful_job_has_dataprocs_history() {
    let (mut job, cluster) = submitted(json!({}));
    assert_eq!(pass(&mut job, &cluster, Unit::Absent), Action::Start);
    assert_eq!(pass(&mut job, &cluster, Unit::Succeeded), Action::Remove("j-driver-0".into()));
    let history: Vec<_> = job.public.status_history.iter().map(JobStatus::state).collect();
    assert_eq!((history, job.state()), (vec![State::Pending, State::SetupDone, State::Running], State::Done));
}

#[test]
fn a_job_ends_with_its_master() {
    let (mut job, mut cluster) = submitted(json!({}));
    pass(&mut job, &cluster, Unit::Absent);
    cluster.private.master_url = None;
    assert_eq!(pass(&mut job, &cluster, Unit::Starting), Action::Stop);
    pass(&mut job, &cluster, Unit::Succeeded);
    assert!(job.state() == State::Error && job.details().contains("Spark master"));
}

#[test]
fn a_restartable_job_outlives_its_master() {
    let (mut job, mut cluster) = submitted(json!({"scheduling": {"maxFailuresTotal": 1}}));
    pass(&mut job, &cluster, Unit::Absent);
    cluster.private.master_url = Some("another".into());
    assert_eq!(pass(&mut job, &cluster, Unit::Starting), Action::Stop);
    pass(&mut job, &cluster, Unit::Failed("stopped".into()));
    assert_eq!(
        (pass(&mut job, &cluster, Unit::Absent), job.private.master_url),
        (Action::Start, Some("another".into()))
    );
}

#[test]
fn restarts_stop_at_the_first_limit_reached() {
    for (scheduling, attempts) in
        [(json!({}), 1), (json!({"maxFailuresPerHour": 2}), 3), (json!({"maxFailuresTotal": 99}), 5)]
    {
        let (mut job, cluster) = submitted(json!({ "scheduling": scheduling }));
        let mut outputs = std::collections::BTreeSet::new();
        while pass(&mut job, &cluster, Unit::Absent) == Action::Start {
            outputs.insert(job.public.driver_output_resource_uri.clone());
            pass(&mut job, &cluster, Unit::Failed("boom".into()));
        }
        assert_eq!((outputs.len(), job.state()), (attempts, State::Error));
    }
}

#[test]
fn the_queue_is_bounded_by_the_clusters_limit_and_the_hosts_memory() {
    let (_, cluster) = submitted(json!({}));
    let obstacle =
        |on_cluster, memory_mb| Occupancy { on_cluster, memory_mb, host_memory_mb: 8000 }.obstacle(&cluster, 9000);
    assert_eq!(obstacle(0, 0), None);
    assert_eq!(obstacle(12, 0).unwrap(), "Too many running jobs (current=12 max=12)");
    assert!(obstacle(1, 1000).unwrap().contains("memory"));
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn done_means_that_the_driver_ran_once_and_succeeded_unprompted(events in prop::collection::vec(0..9u8, 0..25)) {
        let (mut job, mut cluster) = submitted(json!({}));
        let (mut driver, mut starts, mut succeeded, mut stopped) = (Unit::Absent, 0, false, false);
        for event in events.into_iter().chain([4, 4, 0, 4]) {
            match event {
                0 if driver == Unit::Starting => (driver, succeeded) = (Unit::Succeeded, !stopped),
                1 if driver == Unit::Starting => driver = Unit::Failed("boom".into()),
                2 => drop(job.cancel(UNIX_EPOCH)),
                3 => cluster.enter(cluster::State::Deleting, "", UNIX_EPOCH),
                // The server dies between the commit and the effect.
                5 => drop(pass(&mut job, &cluster, driver.clone())),
                _ => match pass(&mut job, &cluster, driver.clone()) {
                    Action::Start => (driver, starts) = (Unit::Starting, starts + 1),
                    Action::Stop if driver == Unit::Absent => driver = Unit::Failed("stopped".into()),
                    Action::Stop => stopped = true,
                    Action::Remove(_) => driver = Unit::Absent,
                    Action::Wait => {}
                },
            }
        }
        prop_assert!(job.public.done && starts <= 1 && driver == Unit::Absent);
        prop_assert!(job.state() != State::Done || succeeded);
    }
}
