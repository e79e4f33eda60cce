//! A job's YARN applications.

use std::time::{Duration, SystemTime};

use hearth_api::dataproc::YarnApplication;
use hearth_api::dataproc::yarn_application::State;
use serde::Deserialize;

use super::Job;

/// How long a job whose driver has ended waits for YARN to end its applications.
const DRAINING: Duration = Duration::from_secs(60);

/// One entry of what the cluster's YARN reports.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct ReportedApplication {
    /// The id of the driver's unit.
    pub tag: String,
    pub id: String,
    pub name: String,
    pub state: String,
    /// From 0 to 1.
    pub progress: f32,
    /// Whether it still has, or may get, a process.
    pub active: bool,
}

impl Job {
    /// Lists the job's own among the cluster's `applications`, and says whether any of them is active.
    pub(super) fn show_applications(&mut self, applications: &[ReportedApplication], web_url: &str) -> bool {
        let mut is_active = false;
        for application in applications.iter().filter(|it| it.tag.starts_with(&self.public.job_uuid)) {
            let shown = YarnApplication {
                name: application.name.clone(),
                state: State::from_str_name(&application.state).unwrap_or_default().into(),
                progress: application.progress,
                tracking_url: format!("{web_url}proxy/{}/", application.id),
                ..YarnApplication::default()
            };
            let (listed, end) = (&mut self.public.yarn_applications, format!("/{}/", application.id));
            match listed.iter_mut().find(|earlier| earlier.tracking_url.ends_with(&end)) {
                Some(earlier) => *earlier = shown,
                None => listed.push(shown),
            }
            is_active |= application.active;
        }
        is_active
    }

    /// Whether there is time left to wait for the applications of a driver that has ended.
    pub(super) fn drains(&mut self, now: SystemTime) -> bool {
        now < *self.private.drains_until.get_or_insert(now + DRAINING)
    }

    /// An application that YARN was not seen to end has gone with YARN itself.
    pub(super) fn abandon_applications(&mut self) {
        self.private.drains_until = None;
        for application in &mut self.public.yarn_applications {
            if !matches!(application.state(), State::Finished | State::Failed | State::Killed) {
                application.set_state(State::Unspecified);
            }
        }
    }
}
