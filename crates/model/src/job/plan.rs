//! One pass over a job: from what was seen of its driver and cluster to its next state.

use std::time::SystemTime;

use super::{Job, State};
use crate::cluster::Cluster;
use crate::unit::Unit;

#[derive(Clone, Debug, Default)]
pub struct Seen<'a> {
    /// The cluster of the job's cluster name, which may be a later one.
    pub cluster: Option<&'a Cluster>,
    pub driver: Unit,
}

/// What to do with the attempt's unit, once the job is committed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Action {
    Wait,
    Start,
    Stop,
    /// The outcome of this unit is stored, so its evidence can go.
    Remove(String),
}

impl Job {
    pub fn plan(&mut self, seen: &Seen, now: SystemTime) -> Action {
        if self.public.done {
            return Action::Remove(self.unit());
        }
        if seen.driver != Unit::Absent && self.state() == State::SetupDone {
            self.enter(State::Running, "", now);
        }
        if seen.driver.has_ended() {
            return self.conclude(&seen.driver, now);
        }
        if self.state() == State::CancelPending {
            self.enter(State::CancelStarted, "", now);
        }
        let cluster = seen.cluster.filter(|cluster| cluster.public.cluster_uuid == self.cluster_uuid());
        if self.private.aborted.is_none() {
            self.private.aborted = self.reason_to_abort(cluster);
        }
        // Stopping a unit that has not started ends it too, so every attempt concludes the same way.
        if self.is_cancelling() || self.private.aborted.is_some() {
            return Action::Stop;
        }
        if seen.driver != Unit::Absent {
            return Action::Wait;
        }
        let Some(cluster) = cluster.filter(|cluster| daemons_are_up(cluster)) else { return Action::Wait };
        if !self.private.admitted {
            self.private.admitted = true;
            self.private.master_url.clone_from(&cluster.private.master_url);
            self.enter(State::SetupDone, "", now);
        }
        Action::Start
    }

    fn reason_to_abort(&self, cluster: Option<&Cluster>) -> Option<String> {
        let name = self.cluster_name();
        match cluster {
            None => Some(format!("Cluster '{name}' was deleted before the job finished.")),
            Some(cluster) if !cluster.accepts_jobs() => {
                Some(format!("Cluster '{name}' went to {} before the job finished.", cluster.state().as_str_name()))
            }
            // A driver waits forever for a master that is gone.
            Some(cluster) if self.private.admitted && cluster.private.master_url != self.private.master_url => {
                Some(format!("The Spark master of cluster '{name}' died before the job finished."))
            }
            Some(_) => None,
        }
    }

    fn conclude(&mut self, driver: &Unit, now: SystemTime) -> Action {
        let unit = self.unit();
        match (self.state(), self.private.aborted.take(), driver) {
            // A driver that was told to stop may well exit with 0, without having done its work.
            (State::CancelStarted, ..) | (State::CancelPending, _, Unit::Failed(_)) => {
                self.enter(State::Cancelled, "", now)
            }
            (_, Some(reason), _) => self.fail(&reason, now),
            (_, None, Unit::Failed(cause)) => self.fail(cause, now),
            _ => {
                if let Some(status) = &mut self.public.status {
                    "Agent reported job success".clone_into(&mut status.details);
                }
                self.enter(State::Done, "", now);
            }
        }
        Action::Remove(unit)
    }

    fn fail(&mut self, cause: &str, now: SystemTime) {
        let details = format!("{cause}\nDriver output: {}.*", self.public.driver_output_resource_uri);
        self.enter(State::Error, &details, now);
    }
}

fn daemons_are_up(cluster: &Cluster) -> bool {
    cluster.private.metastore_port.is_some() && (cluster.is_single_node() || cluster.private.master_url.is_some())
}
