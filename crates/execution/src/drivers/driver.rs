//! One attempt's driver, as a process of this host or as a pod.

use std::io::ErrorKind;

use hearth_aip::{Error, Result};
use hearth_engines::{Install, JobContext, PodContext, StorageAccess, Workload, engine_of};
use hearth_images::{Addon, image_name, in_image};
use hearth_kernel::{Fault, Next, RETRY_AFTER, disk_error};
use hearth_model::image::Spark;
use hearth_model::unit::{Readiness, Unit};
use tokio::sync::OwnedSemaphorePermit;

use super::{Attempt, Launch, output};
use crate::sites::{self, Connection, Missing};
use crate::{Pass, Site, units, warm};

const UNADVERTISED: &str = "Pods cannot reach gs://, since the server was started without --advertise.";

pub struct DriverProcess<'a> {
    pass: &'a Pass,
    attempt: &'a Attempt,
    site: std::result::Result<Connection, Missing>,
}

/// What a driver that has started waits for.
pub(super) fn awaited_by(unit: &Unit) -> Option<String> {
    match unit {
        Unit::Held(reason) => Some(format!("news of its pod: {reason}")),
        _ => unit.reported("waiting").map(str::to_owned),
    }
}

impl<'a> DriverProcess<'a> {
    pub(super) async fn connect(pass: &'a Pass, attempt: &'a Attempt) -> Result<Self> {
        let site = Site::of(&attempt.placement);
        if !site.is_host() {
            pass.leave_slot();
        }
        Ok(Self { pass, attempt, site: sites::connect(pass, site).await? })
    }

    /// Publishes the driver's output too, so that a client that sees the end finds all of it. A driver that is being
    /// stopped is not waited for when its target is missing.
    pub(super) async fn observe(&self) -> Result<(Unit, Next)> {
        let (pass, Attempt { unit: id, location, output_uri, is_stopping, .. }) = (self.pass, self.attempt);
        pass.state.units.watch(units::owner_uuid(id), pass.waker(pass.key()));
        let (runtime, on_host) = match &self.site {
            Ok(site) => (&*site.runtime, site.pods.is_none()),
            Err(missing) if missing.is_deleted() || *is_stopping => {
                return Ok((Unit::Failed(missing.to_string()), None));
            }
            Err(missing) => return Ok((Unit::Held(missing.to_string()), None)),
        };
        let unit = match units::observe(runtime, id).await {
            // The pass goes on, so that the status has the reason, and a cancel or a deadline is recorded.
            Err(error) if !on_host => return Ok((Unit::Held(error.message), Some(pass.now() + RETRY_AFTER))),
            unit => unit?,
        };
        if unit.has_ended() {
            warm::driver_ended(pass, id).await;
        }
        let next = output::publish(pass, runtime, id, (location, output_uri), unit.has_ended()).await?;
        Ok((unit, next))
    }

    /// Where the engine is for this driver, with the add-on that its workload needs. Its owner is woken when that changes.
    pub fn engine(&self, spark: Spark, workload: &Workload) -> std::result::Result<Install, Readiness> {
        if let Ok(Connection { pods: Some(_), .. }) = &self.site {
            return Ok(in_image(engine_of(spark)));
        }
        let installs = &self.pass.state.installs;
        let install = installs.engine(self.pass, spark)?;
        hearth_engines::addon(workload).map_or(Ok(()), |addon| installs.addon(self.pass, &install, addon))?;
        Ok(install)
    }

    /// `attempt` is as it has been committed. Returns the cause if the driver cannot be started, and so must be given up.
    pub(super) async fn start(&self, attempt: Attempt, mut launch: Launch) -> Result<Option<String>> {
        let Ok(site) = &self.site else { return Ok(None) };
        let (pass, settings) = (self.pass, &self.pass.state.settings);
        let mut job = JobContext {
            id: attempt.id,
            work_dir: site.runtime.work_dir(&attempt.unit),
            storage_folder: attempt.output_uri.rsplit_once('/').unwrap_or_default().0.to_owned(),
            master_url: attempt.master_url,
            unit: attempt.unit,
            storage: settings.storage_access(&attempt.credential),
            pods: None,
        };
        if let Some(pods) = &site.pods {
            launch.cluster.inherited_env.clear();
            if let Some(advertised) = settings.advertised.clone() {
                job.storage =
                    StorageAccess { endpoint: advertised.url, authority: advertised.authority, ..job.storage };
            }
            let with_r = hearth_engines::addon(&launch.workload) == Some(Addon::R);
            let image = settings.kubernetes.image.clone();
            job.pods = Some(PodContext {
                unit: job.unit.clone(),
                namespace: pods.placement.namespace.clone(),
                api_server: pods.api_server.clone(),
                image: image.unwrap_or_else(|| image_name(launch.cluster.install.engine, with_r)),
                service_account: hearth_pods::SERVICE_ACCOUNT.to_owned(),
                warnings: settings.advertised.is_none().then(|| UNADVERTISED.to_owned()).into_iter().collect(),
            });
        }
        let mut spec = hearth_engines::driver(&launch.cluster, &job, &launch.workload);
        if site.pods.is_none() {
            spec = warm::driver(pass, &launch, &job, spec).await;
        }
        let _permit = self.permit().await?;
        if let Some(pods) = &site.pods
            && let Some(refusal) = sites::claim_namespace(pass, pods, &attempt.location.project).await?
        {
            return Ok(Some(refusal));
        }
        match site.runtime.ensure(&job.unit, &spec).await {
            Ok(()) => Ok(None),
            // An API server that is out of reach will be back.
            Err(error) if site.pods.is_some() && error.source.kind() != ErrorKind::InvalidInput => {
                Err(Error::internal(error))
            }
            Err(error) => {
                let cause = Fault::from(disk_error(error.source.kind(), error)).final_cause()?;
                Ok(Some(format!("The driver could not be started: {cause}")))
            }
        }
    }

    pub(super) async fn stop(&self) -> Result<()> {
        let Ok(site) = &self.site else { return Ok(()) };
        units::stop(&*site.runtime, &self.attempt.unit).await
    }

    pub(super) async fn remove(&self, unit: String) -> Result<()> {
        let Ok(site) = &self.site else { return Ok(()) };
        let remove = async {
            let _permit = self.permit().await?;
            units::remove(self.pass, &*site.runtime, &unit).await
        };
        match remove.await {
            // Its owner can end, restart or be deleted while the API server is out of reach.
            Err(_) if site.pods.is_some() => units::remove_in_time(&site.runtime, unit),
            other => other?,
        }
        Ok(())
    }

    async fn permit(&self) -> Result<Option<OwnedSemaphorePermit>> {
        let Ok(Connection { pods: Some(pods), .. }) = &self.site else { return Ok(None) };
        self.pass.state.call_limits.acquire(&pods.placement.target).await.map(Some)
    }
}
