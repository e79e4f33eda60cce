//! Service instances. One stands for a Kubernetes target, or for this host.

use std::time::SystemTime;

use hearth_aip::error::Problems;
use hearth_aip::{Error, Result};
pub use hearth_api::gdc::service_instance::State;
use hearth_api::gdc::{MaintenanceWindow, ServiceInstance};
use serde::{Deserialize, Serialize};

use super::{InstanceName, checks};
use crate::run::Placement;
use crate::{fields, time};

const MAX_REFERENCE: usize = 1024;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Instance {
    pub public: ServiceInstance,
    pub private: Private,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Private {
    /// The last that was found. It is kept when it goes, so that work meant for a cluster never falls back to this host.
    pub target: Option<String>,
    /// The operation that ends when the instance is gone.
    pub deletion: Option<String>,
}

/// The new instance, not yet placed, and the warnings for its operation.
pub fn accept(
    name: &InstanceName,
    requested: &ServiceInstance,
    uid: &str,
    now: SystemTime,
) -> Result<(Instance, Vec<String>)> {
    let mut instance = Instance { public: checks::sent(requested)?, private: Private::default() };
    let public = &instance.public;
    let mut problems = checks::description(&public.display_name, &public.labels, &public.annotations);
    problems.check(checks::length("gdceCluster.gdceCluster", instance.cluster(), MAX_REFERENCE));
    problems.require(public.gdce_cluster.is_none() || !instance.cluster().is_empty(), || {
        "gdceCluster.gdceCluster is required".to_owned()
    });
    problems.check(checks::length("serviceAccount", &public.service_account, MAX_REFERENCE));
    if let Some(window) = public.maintenance_policy.and_then(|policy| policy.maintenance_window) {
        check_window(&window, &mut problems);
    }
    problems.into_result()?;

    let mut warnings = fields::review(public)?;
    // An empty block asks for a history server too, and `review` passes over what is empty.
    let asks_for_history = public.auxiliary_services_config.iter().any(|config| config.spark_history_server.is_some());
    if asks_for_history && !warnings.iter().any(|warning| warning.contains("sparkHistoryServer")) {
        warnings.push("auxiliaryServicesConfig.sparkHistoryServer is recorded but has no effect.".to_owned());
    }

    let public = &mut instance.public;
    (public.name, public.uid) = (name.to_string(), uid.to_owned());
    public.create_time = time::stamp(now);
    public.effective_service_account.clone_from(&public.service_account);
    public.set_requested_state(State::Active);
    Ok((instance, warnings))
}

fn check_window(window: &MaintenanceWindow, problems: &mut Problems) {
    const PATH: &str = "maintenancePolicy.maintenanceWindow";
    problems.require(window.duration.is_some(), || format!("{PATH}.duration is required"));
    time::check(&format!("{PATH}.duration"), window.duration, 1..=7 * time::DAY, problems);
    let start = window.start_time.unwrap_or_default();
    for (field, value, most) in [
        ("hours", start.hours, 23),
        ("minutes", start.minutes, 59),
        ("seconds", start.seconds, 59),
        ("nanos", start.nanos, 999_999_999),
    ] {
        problems.require((0..=most).contains(&value), || format!("{PATH}.startTime.{field} must be from 0 to {most}"));
    }
}

impl Instance {
    pub fn cluster(&self) -> &str {
        self.public.gdce_cluster.as_ref().map_or("", |cluster| &cluster.gdce_cluster)
    }

    pub fn placement(&self, namespace: &str) -> Option<Placement> {
        Some(Placement { target: self.private.target.clone()?, namespace: namespace.to_owned() })
    }

    /// `found` is the target that the instance's cluster names now.
    pub fn observe(&mut self, found: Option<String>, now: SystemTime) {
        let cluster = self.cluster().rsplit('/').next().unwrap_or_default();
        let (state, message) = match (&found, &self.private.target) {
            _ if self.private.deletion.is_some() => return,
            (Some(_), _) => (State::Active, format!("Applications run on the Kubernetes target {cluster}.")),
            (None, Some(_)) => (State::Disconnected, format!("The Kubernetes target {cluster} is not available.")),
            (None, None) => (
                State::Active,
                format!("Applications run locally, on the server's host, since it has no Kubernetes target {cluster}."),
            ),
        };
        self.private.target = found.or(self.private.target.take());
        if message != self.public.state_message {
            self.enter(state, message, now);
        }
    }

    pub fn delete(&mut self, operation: &str, now: SystemTime) {
        self.private.deletion = Some(operation.to_owned());
        self.public.set_requested_state(State::Deleting);
        self.enter(State::Deleting, "Waiting for the instance's applications to stop.".to_owned(), now);
    }

    /// Only an active instance takes new children.
    pub fn require_active(&self) -> Result<()> {
        let ServiceInstance { name, state_message, .. } = &self.public;
        match self.public.state() {
            State::Active => Ok(()),
            state => {
                Err(Error::precondition(format!("Service instance {name} is {}. {state_message}", state.as_str_name())))
            }
        }
    }

    fn enter(&mut self, state: State, message: String, now: SystemTime) {
        let public = &mut self.public;
        (public.state, public.state_message, public.update_time) = (state.into(), message, time::stamp(now));
        public.reconciling = state != State::Active;
    }
}
