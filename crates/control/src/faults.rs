//! What a failed step means for its resource. A pass that returns an error is always tried again, so a resource is
//! given up only for a [`Fault::Final`].

use hearth_aip::{Code, Error, Result};
use hearth_engines::ClusterContext;
use hearth_model::azure::ControlPlane;
use hearth_model::batch::Batch;
use hearth_model::cluster::Cluster;
use hearth_model::gdc::Application;
use hearth_model::job::Job;
use hearth_runtime::fault::{is_shortage, may_pass, os_error_in};
use hearth_store::Key;

use crate::records::{Record, is_conflict};
use crate::{Control, azure, runs};

#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Fault {
    /// The host, the store or a target may be well again at the next try.
    Passing(Error),
    /// With the cause, as a user should read it.
    Final(String),
}

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        let passes = match error.code {
            Code::Unavailable => true,
            Code::Internal => os_error_in(&error).is_some_and(|cause| may_pass(cause.kind())),
            // A kubeconfig that could not be opened for lack of a descriptor comes as a refusal.
            _ => is_conflict(&error) || is_shortage(&error),
        };
        if passes { Self::Passing(error) } else { Self::Final(error.message) }
    }
}

impl Fault {
    /// Why the resource must be given up, or else the error for the pass to end with.
    pub fn final_cause(self) -> Result<String> {
        match self {
            Self::Passing(error) => Err(error),
            Self::Final(cause) => Ok(cause),
        }
    }
}

/// Nothing may start without the settings of a cluster's actions only because they could not be read just now.
pub(crate) fn with_settings_read(context: ClusterContext) -> Result<ClusterContext> {
    let mut warnings = context.customization.iter().flat_map(|own| &own.warnings);
    match warnings.find(|warning| os_error_in(warning).is_some_and(|cause| may_pass(cause.kind()))) {
        Some(warning) => Err(Error::new(Code::Unavailable, warning)),
        None => Ok(context),
    }
}

impl Control {
    /// What a resource's status is to say that it waits for. A fault stays there until a whole pass has succeeded, or
    /// each try would commit its removal and its return.
    pub(crate) fn wait_to_show(&self, key: &Key, own: Option<String>) -> Option<String> {
        self.queue.fault(key).map(|cause| format!("a fault to pass: {cause}")).or(own)
    }

    /// Puts the fault of the resource's last pass in its status, if it has one.
    pub(crate) async fn show_fault(&self, key: &Key) -> Result<()> {
        let what = self.wait_to_show(key, None);
        let what = what.as_deref();
        match key.kind.as_str() {
            Cluster::KIND => self.amend::<Cluster>(key, |cluster| cluster.show_wait(what)).await,
            Job::KIND => self.amend::<Job>(key, |job| job.show_wait(what)).await,
            Batch::KIND => runs::show_fault::<Batch>(self, key, what).await,
            Application::KIND => runs::show_fault::<Application>(self, key, what).await,
            ControlPlane::KIND => match self.find::<ControlPlane>(&key.name).await? {
                Some(cluster) => azure::show_wait(self, &cluster, what).await,
                None => Ok(()),
            },
            _ => Ok(()),
        }
    }

    pub(crate) async fn amend<R: Record>(&self, key: &Key, change: impl FnOnce(&mut R)) -> Result<()> {
        let Some(mut stored) = self.find::<R>(&key.name).await? else { return Ok(()) };
        change(&mut stored.record);
        self.save(&mut stored, Vec::new()).await
    }
}

#[cfg(test)]
mod tests {
    use std::io;

    use super::*;

    #[test]
    fn only_a_cause_that_lasts_is_final() {
        let [no_descriptor, no_right] = [24, 13].map(io::Error::from_raw_os_error);
        for (error, passes) in [
            (Error::new(Code::Unavailable, "database is locked"), true),
            (Error::internal(&no_descriptor), true),
            (Error::precondition(format!("could not use the kubeconfig: {no_descriptor}")), true),
            (Error::internal(&no_right), false),
            (Error::precondition("Kubernetes answered 403"), false),
        ] {
            assert_eq!(Fault::from(error.clone()).final_cause().is_err(), passes, "{error}");
        }
    }
}
