//! What batches and GDC applications have in common: one driver, with no cluster and no second attempt.

use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use crate::driver::{self, Cancellation, Outcome, Owner, Status};
use crate::image::Spark;
use crate::unit::{Action, Unit, with_wait};
use hearth_aip::location::Location;

/// The Kubernetes namespace that work runs in as pods.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Placement {
    /// A name given to `--kubernetes`, or an Azure cluster's `NAME@UID`.
    pub target: String,
    pub namespace: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Phase {
    Pending,
    Running,
    Cancelling,
    Cancelled,
    Succeeded,
    Failed,
}

/// Converts both ways between [`Phase`] and an API's enum of the same states.
macro_rules! phases {
    ($state:ident) => {
        impl From<$state> for Phase {
            fn from(state: $state) -> Self {
                match state {
                    $state::Unspecified | $state::Pending => Self::Pending,
                    $state::Running => Self::Running,
                    $state::Cancelling => Self::Cancelling,
                    $state::Cancelled => Self::Cancelled,
                    $state::Succeeded => Self::Succeeded,
                    $state::Failed => Self::Failed,
                }
            }
        }

        impl From<Phase> for $state {
            fn from(phase: Phase) -> Self {
                match phase {
                    Phase::Pending => Self::Pending,
                    Phase::Running => Self::Running,
                    Phase::Cancelling => Self::Cancelling,
                    Phase::Cancelled => Self::Cancelled,
                    Phase::Succeeded => Self::Succeeded,
                    Phase::Failed => Self::Failed,
                }
            }
        }
    };
}
pub(crate) use phases;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Driver {
    pub location: Location,
    /// The token for the project's storage, good until the run ends.
    pub credential: String,
    /// `None` runs on the server's host.
    pub placement: Option<Placement>,
    pub spark: Spark,
    /// The name of the shared metastore that it uses.
    pub metastore: Option<String>,
    /// Where a history server looks for its event log.
    pub history_folder: Option<String>,
    /// What the driver may use of the host, once it may start.
    pub admitted_mb: Option<u64>,
    /// Whether it waits for something other than memory, and so lets later runs go first.
    pub stands_aside: bool,
    /// Whether the driver has been told to stop.
    pub stopping: bool,
    /// Why the driver could not be started.
    pub failure: Option<String>,
}

pub trait Run {
    fn driver(&self) -> &Driver;
    fn driver_mut(&mut self) -> &mut Driver;
    fn id(&self) -> &str;
    fn uuid(&self) -> &str;
    fn output_uri(&self) -> &str;
    fn phase(&self) -> Phase;
    /// The message that [`Run::enter`] was last given.
    fn message(&self) -> &str;
    /// `phase` may be the present one, with a new message.
    fn enter(&mut self, phase: Phase, message: &str, now: SystemTime);

    /// When a run that is still going is cancelled for its age.
    fn deadline(&self) -> Option<SystemTime> {
        None
    }

    fn unit(&self) -> String {
        format!("{}-driver-0", self.uuid())
    }

    fn has_ended(&self) -> bool {
        matches!(self.phase(), Phase::Succeeded | Phase::Failed | Phase::Cancelled)
    }

    fn cancel(&mut self, reason: &str, now: SystemTime) {
        if matches!(self.phase(), Phase::Pending | Phase::Running) {
            self.enter(Phase::Cancelling, reason, now);
        }
    }

    /// Not in a later phase, whose message is the reason for its end.
    fn show_wait(&mut self, what: Option<&str>, now: SystemTime) {
        let message = with_wait(self.message(), what);
        if matches!(self.phase(), Phase::Pending | Phase::Running) && message != self.message() {
            self.enter(self.phase(), &message, now);
        }
    }

    /// Ends the run in FAILED, as soon as its driver has stopped.
    fn abort(&mut self, reason: String) {
        self.driver_mut().failure.get_or_insert(reason);
    }

    /// `room` is the memory that the driver is granted, if the host has that much now.
    fn plan(&mut self, unit: &Unit, room: Option<u64>, now: SystemTime) -> Action {
        driver::advance(&mut Pass { run: self, room, now }, unit)
    }
}

struct Pass<'a, R: ?Sized> {
    run: &'a mut R,
    room: Option<u64>,
    now: SystemTime,
}

impl<R: Run + ?Sized> Owner for Pass<'_, R> {
    fn status(&self) -> Status {
        let (phase, driver) = (self.run.phase(), self.run.driver());
        let is_stopping = driver.stopping || driver.failure.is_some();
        let cancellation = if is_stopping { Cancellation::Started } else { Cancellation::Requested };
        Status {
            has_ended: self.run.has_ended(),
            is_starting: phase == Phase::Pending && driver.failure.is_none(),
            is_pod: driver.placement.is_some(),
            cancellation: (phase == Phase::Cancelling).then_some(cancellation),
            aborted: driver.failure.clone(),
        }
    }

    fn unit(&self) -> String {
        self.run.unit()
    }

    fn record_held(&mut self, reason: &str) {
        if self.run.message() != reason {
            self.run.enter(Phase::Pending, reason, self.now);
        }
    }

    fn record_running(&mut self) {
        self.run.enter(Phase::Running, "", self.now);
    }

    fn review(&mut self) {
        if self.run.deadline().is_some_and(|deadline| self.now >= deadline) {
            self.run.cancel("Cancelling batch as ttl exceeded", self.now);
        }
    }

    fn record_stopping(&mut self) {
        self.run.driver_mut().stopping = true;
    }

    fn admit(&mut self) -> bool {
        let driver = self.run.driver_mut();
        driver.admitted_mb = driver.admitted_mb.or(self.room);
        // Kubernetes has a scheduler of its own.
        driver.admitted_mb.is_some() || driver.placement.is_some()
    }

    fn record_outcome(&mut self, outcome: Outcome) {
        let (phase, message) = match outcome {
            Outcome::Succeeded => (Phase::Succeeded, String::new()),
            Outcome::Cancelled => (Phase::Cancelled, self.run.message().into()),
            Outcome::Aborted(reason) => (Phase::Failed, reason),
            Outcome::Failed(cause) => (Phase::Failed, format!("{cause}\nDriver output: {}.*", self.run.output_uri())),
        };
        self.run.enter(phase, &message, self.now);
    }
}
