//! A job: what clients see of it, and its life.

mod plan;
mod queue;
mod record;
mod retry;
mod spec;
mod yarn;

use std::time::SystemTime;

use hearth_aip::location::Location;
use hearth_aip::{Error, Result};
pub use hearth_api::dataproc::job_status::State;
use hearth_api::dataproc::{self, JobStatus};
use serde::{Deserialize, Serialize};

pub use plan::Seen;
pub use queue::{Occupancy, runs_one_at_a_time};
pub use spec::{check_common_fields, place_on};
pub use yarn::ReportedApplication;

use crate::run::Placement;
use crate::time;
use crate::unit::with_wait;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Job {
    pub public: dataproc::Job,
    pub private: Private,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Private {
    pub location: Location,
    /// The job's token for its project's storage, good until the job is done.
    pub credential: String,
    /// The operation that ends with the job, if it was submitted as one.
    pub operation: Option<String>,
    pub workflow: Option<String>,
    /// The cluster's, which the job must know even when the cluster has gone.
    pub placement: Option<Placement>,
    /// Counts from 0.
    pub attempt: u32,
    /// What this attempt may use, once it may start.
    pub admitted_mb: Option<u64>,
    /// Whether it waits for something other than room, and so lets later jobs go first.
    pub stands_aside: bool,
    /// When each earlier attempt failed.
    failures: Vec<SystemTime>,
    /// The Spark master that this attempt was given.
    pub master_url: Option<String>,
    /// Set while the driver has ended and its YARN applications have not.
    pub drains_until: Option<SystemTime>,
    /// Why Hearth is ending the attempt, when no user asked it to.
    aborted: Option<String>,
    /// Whether the cluster could run another attempt after the one that is being aborted.
    may_restart: bool,
}

impl Job {
    pub fn id(&self) -> &str {
        self.public.reference.as_ref().map_or("", |reference| &reference.job_id)
    }

    pub fn name(&self) -> String {
        self.private.location.member("jobs", self.id())
    }

    pub fn state(&self) -> State {
        self.public.status.as_ref().map_or(State::Unspecified, JobStatus::state)
    }

    pub fn details(&self) -> &str {
        self.public.status.as_ref().map_or("", |status| &status.details)
    }

    pub fn cluster_name(&self) -> &str {
        self.public.placement.as_ref().map_or("", |placement| &placement.cluster_name)
    }

    pub fn cluster_uuid(&self) -> &str {
        self.public.placement.as_ref().map_or("", |placement| &placement.cluster_uuid)
    }

    pub fn submit_time(&self) -> Option<SystemTime> {
        time::instant(self.public.status_history.first().or(self.public.status.as_ref())?.state_start_time)
    }

    /// The id of this attempt's unit.
    pub fn unit(&self) -> String {
        format!("{}-driver-{}", self.public.job_uuid, self.private.attempt)
    }

    /// A URI for the output of this attempt that no other attempt or job of this id has had.
    pub fn own_output_uri(&self) -> String {
        format!("{}{}/driveroutput", self.public.driver_control_files_uri, self.unit())
    }

    pub fn is_cancelling(&self) -> bool {
        matches!(self.state(), State::CancelPending | State::CancelStarted)
    }

    pub fn is_being_stopped(&self) -> bool {
        self.is_cancelling() || self.private.aborted.is_some()
    }

    pub fn cancel(&mut self, now: SystemTime) -> Result<()> {
        if self.public.done {
            return Err(Error::precondition(format!(
                "Cannot cancel jobId '{}' in projectId '{}' in state: '{}'; cancellable states: '[PENDING, RUNNING]'",
                self.id(),
                self.private.location.project,
                self.state().as_str_name()
            )));
        }
        if !self.is_cancelling() {
            self.enter(State::CancelPending, "", now);
        }
        Ok(())
    }

    /// Ends the job in ERROR, as soon as its driver has stopped.
    pub fn abort(&mut self, reason: String) {
        self.private.aborted.get_or_insert(reason);
        self.private.may_restart = false;
    }

    pub fn check_deletable(&self) -> Result<()> {
        if self.public.done {
            return Ok(());
        }
        Err(Error::precondition(format!(
            "Cannot delete non-terminal jobId '{}' in projectId '{}'; current state: '{}'",
            self.id(),
            self.private.location.project,
            self.state().as_str_name()
        )))
    }

    pub fn show_wait(&mut self, what: Option<&str>) {
        if let (Some(status), false) = (&mut self.public.status, self.public.done) {
            status.details = with_wait(&status.details, what);
        }
    }

    fn enter(&mut self, state: State, details: &str, now: SystemTime) {
        let status = JobStatus {
            state: state.into(),
            details: details.to_owned(),
            state_start_time: time::stamp(now),
            substate: 0,
        };
        self.public.status_history.extend(self.public.status.replace(status));
        self.public.done = matches!(state, State::Done | State::Error | State::Cancelled);
    }
}

#[cfg(test)]
mod tests;
