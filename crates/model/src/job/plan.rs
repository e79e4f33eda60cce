//! One pass over a job: from what was seen of its driver and cluster to its next state.

use std::time::SystemTime;

use hearth_api::dataproc::job_status::Substate;

use super::{Job, ReportedApplication, State, retry};
use crate::cluster::{self, Cluster};
use crate::driver::{self, Cancellation, Outcome, Owner, Status};
use crate::unit::{Action, Unit};

#[derive(Clone, Debug, Default)]
pub struct Seen<'a> {
    /// The cluster of the job's cluster name, which may be a later one.
    pub cluster: Option<&'a Cluster>,
    pub driver: Unit,
    /// All of the cluster's.
    pub applications: Vec<ReportedApplication>,
    /// For a job that is waiting: the memory that it is granted, or why it must wait on. `None` if that is not known.
    pub room: Option<Result<u64, String>>,
}

impl Job {
    pub fn plan(&mut self, seen: &Seen, now: SystemTime) -> Action {
        let cluster = seen.cluster.filter(|cluster| cluster.public.cluster_uuid == self.cluster_uuid());
        let has_applications = !self.public.done
            && cluster.is_some_and(|it| self.show_applications(&seen.applications, &cluster::yarn_url(it)));
        driver::advance(&mut Pass { job: self, cluster, room: seen.room.as_ref(), has_applications, now }, &seen.driver)
    }

    fn reason_to_abort(&self, cluster: Option<&Cluster>) -> Option<String> {
        let name = self.cluster_name();
        match cluster {
            None => Some(format!("Cluster '{name}' was deleted before the job finished.")),
            Some(cluster) if !cluster.accepts_jobs() && cluster.private.jobs_may_finish_by.is_none() => {
                Some(format!("Cluster '{name}' went to {} before the job finished.", cluster.state().as_str_name()))
            }
            // A driver waits forever for a master that is gone.
            Some(cluster)
                if self.private.admitted_mb.is_some() && cluster.private.master_url != self.private.master_url =>
            {
                Some(format!("The Spark master of cluster '{name}' died before the job finished."))
            }
            Some(_) => None,
        }
    }

    fn queue(&mut self, obstacle: &str, now: SystemTime) {
        if self.state() != State::Running {
            self.enter(State::Running, "", now);
        }
        let details = format!("Awaiting execution [SCHEDULER_MESSAGE]: Throttling job {}: {obstacle}", self.id());
        if let Some(status) = &mut self.public.status {
            (status.details, status.substate) = (details, Substate::Queued.into());
        }
    }

    fn fail_attempt(&mut self, cause: &str, now: SystemTime) {
        self.private.failures.push(now);
        if !retry::is_allowed(self.public.scheduling.unwrap_or_default(), &self.private.failures, now) {
            return self.fail(cause, now);
        }
        self.enter(State::AttemptFailure, cause, now);
        self.private.attempt += 1;
        self.private.admitted_mb = None;
        // A new URI is how clients learn of a new attempt.
        self.public.driver_output_resource_uri = self.own_output_uri();
    }

    fn fail(&mut self, cause: &str, now: SystemTime) {
        let details = format!("{cause}\nDriver output: {}.*", self.public.driver_output_resource_uri);
        self.enter(State::Error, &details, now);
    }
}

struct Pass<'a> {
    job: &'a mut Job,
    /// The job's own.
    cluster: Option<&'a Cluster>,
    room: Option<&'a Result<u64, String>>,
    /// Whether any of its YARN applications is active.
    has_applications: bool,
    now: SystemTime,
}

impl Owner for Pass<'_> {
    fn status(&self) -> Status {
        let Job { public, private } = &*self.job;
        Status {
            has_ended: public.done,
            is_starting: self.job.state() == State::SetupDone,
            is_pod: private.placement.is_some(),
            cancellation: match self.job.state() {
                State::CancelPending => Some(Cancellation::Requested),
                State::CancelStarted => Some(Cancellation::Started),
                _ => None,
            },
            aborted: private.aborted.clone(),
        }
    }

    fn unit(&self) -> String {
        self.job.unit()
    }

    fn record_held(&mut self, reason: &str) {
        self.job.public.status.iter_mut().for_each(|status| reason.clone_into(&mut status.details));
    }

    fn record_running(&mut self) {
        self.job.enter(State::Running, "", self.now);
    }

    fn review(&mut self) {
        if self.job.private.aborted.is_none() {
            self.job.private.aborted = self.job.reason_to_abort(self.cluster);
            self.job.private.may_restart = self.cluster.is_some_and(Cluster::accepts_jobs);
        }
    }

    fn record_stopping(&mut self) {
        if self.job.state() == State::CancelPending {
            self.job.enter(State::CancelStarted, "", self.now);
        }
    }

    fn admit(&mut self) -> bool {
        let Some(cluster) = self.cluster.filter(|cluster| daemons_are_up(cluster)) else { return false };
        let job = &mut *self.job;
        match self.room.filter(|_| job.private.admitted_mb.is_none()) {
            Some(Ok(memory_mb)) => {
                job.private.admitted_mb = Some(*memory_mb);
                job.private.master_url.clone_from(&cluster.private.master_url);
                job.enter(State::SetupDone, "", self.now);
            }
            Some(Err(obstacle)) => job.queue(obstacle, self.now),
            None => {}
        }
        job.private.admitted_mb.is_some()
    }

    fn is_draining(&mut self) -> bool {
        self.has_applications && self.job.drains(self.now)
    }

    fn record_outcome(&mut self, outcome: Outcome) {
        let (job, now) = (&mut *self.job, self.now);
        job.abandon_applications();
        job.private.aborted = None;
        match outcome {
            Outcome::Succeeded => {
                job.public.status.iter_mut().for_each(|status| status.details = "Agent reported job success".into());
                job.enter(State::Done, "", now);
            }
            Outcome::Cancelled => job.enter(State::Cancelled, "", now),
            Outcome::Aborted(reason) if job.private.may_restart => job.fail_attempt(&reason, now),
            Outcome::Aborted(reason) => job.fail(&reason, now),
            Outcome::Failed(cause) => {
                let trouble = self.cluster.zip(job.submit_time()).and_then(|(it, since)| it.daemon_failure(since));
                match trouble.filter(|trouble| !trouble.ends_with(&cause)) {
                    Some(trouble) => job.fail_attempt(&format!("{cause}\n{trouble}"), now),
                    None => job.fail_attempt(&cause, now),
                }
            }
        }
    }
}

fn daemons_are_up(cluster: &Cluster) -> bool {
    let private = &cluster.private;
    private.placement.is_some()
        || (cluster.ports().len() == cluster.on_demand_daemons().len()
            && (cluster.is_single_node() || private.master_url.is_some()))
}
