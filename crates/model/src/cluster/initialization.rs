//! Packages and initialization actions. A cluster's nodes share one file system, so they are initialized one at a time.

use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

use super::plan::{Failure, Pass};
use super::{Cluster, Role, Task};
use crate::time;
use crate::unit::Unit;

pub const PACKAGE_PROPERTIES: [&str; 2] = ["dataproc:conda.packages", "dataproc:pip.packages"];
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(600);
const PACKAGES_TIMEOUT: Duration = Duration::from_secs(1800);

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Step {
    /// Installs what the [`PACKAGE_PROPERTIES`] name. It runs once, on the master.
    Packages,
    Action {
        index: usize,
        uri: String,
        timeout: Duration,
    },
}

/// The step that is running.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Initializing {
    instance: String,
    serial: u32,
    pub deadline: SystemTime,
}

impl Step {
    fn timeout(&self) -> Duration {
        match self {
            Self::Packages => PACKAGES_TIMEOUT,
            Self::Action { timeout, .. } => *timeout,
        }
    }

    fn log_name(&self) -> String {
        match self {
            Self::Packages => "dataproc-packages_output".to_owned(),
            Self::Action { index, .. } => format!("dataproc-initialization-script-{index}_output"),
        }
    }

    fn complaint(&self, how: &str, log: &str) -> String {
        match self {
            Self::Packages => format!("Installing {} {how}, see output in: {log}", PACKAGE_PROPERTIES.join(" and ")),
            Self::Action { uri, .. } => {
                format!("Initialization action {how}. Failed action '{uri}', see output in: {log}")
            }
        }
    }
}

pub fn steps(cluster: &Cluster) -> Vec<Step> {
    let properties = cluster.properties();
    let packages = PACKAGE_PROPERTIES.iter().any(|key| properties.get(*key).is_some_and(|list| !list.is_empty()));
    let actions = cluster.config().initialization_actions.iter().enumerate().map(|(index, action)| Step::Action {
        index,
        uri: action.executable_file.clone(),
        timeout: time::span(action.execution_timeout).filter(|span| !span.is_zero()).unwrap_or(DEFAULT_TIMEOUT),
    });
    packages.then_some(Step::Packages).into_iter().chain(actions).collect()
}

pub(super) fn advance(cluster: &mut Cluster, pass: &mut Pass) -> Result<(), Failure> {
    let (steps, folder) = (steps(cluster), cluster.metainfo_uri());
    let private = &mut cluster.private;
    for node in &mut private.nodes {
        while let Some(step) = steps.get(node.initialized) {
            if *step == Step::Packages && node.role != Role::Master {
                node.initialized += 1;
                continue;
            }
            let running = private.initializing.take().filter(|running| running.instance == node.instance);
            let running = running.unwrap_or_else(|| Initializing {
                instance: node.instance.clone(),
                serial: pass.new_serial(),
                deadline: pass.now + step.timeout(),
            });
            let (id, unit) = pass.unit("init", running.serial);
            if !unit.has_ended() && pass.now < running.deadline {
                let task = Task::Initialize { instance: node.instance.clone(), role: node.role, step: step.clone() };
                pass.wanted.insert(id, task);
                (pass.settled, private.initializing) = (false, Some(running));
                return Ok(());
            }
            let log = format!("{folder}/{}/{}", node.instance, step.log_name());
            pass.plan.logs.push((id, log.clone()));
            let cause = match unit {
                Unit::Succeeded => {
                    node.initialized += 1;
                    continue;
                }
                Unit::Failed(cause) => format!("{}\n{cause}", step.complaint("failed", &log)),
                _ => step.complaint(&format!("timed out after {}s", step.timeout().as_secs()), &log),
            };
            return Err(Failure { instance: Some(node.instance.clone()), cause });
        }
    }
    private.initializing = None;
    Ok(())
}
