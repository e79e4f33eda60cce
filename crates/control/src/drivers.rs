//! What a pass over a job, a batch or an application does with its driver, on this host or as a pod.

use std::io::ErrorKind;

use hearth_aip::{Error, Result};
use hearth_engines::Workload;
use hearth_engines::{ClusterContext, Install, JobContext, PodContext, StorageAccess, engine_of};
use hearth_images::{Addon, image_name, in_image};
use hearth_model::image::Spark;
use hearth_model::location::Location;
use hearth_model::run::Placement;
use hearth_model::unit::{Action, Readiness, Unit};
use hearth_store::Key;
use tokio::sync::OwnedSemaphorePermit;

use crate::faults::Fault;
use crate::reconcile::{Next, RETRY_AFTER};
use crate::records::disk_error;
use crate::targets::{Missing, Site};
use crate::{Control, units};

const UNADVERTISED: &str = "Pods cannot reach gs://, since the server was started without --advertise.";

pub(crate) struct Driver<'a> {
    control: &'a Control,
    /// The resource whose pass this is.
    owner: &'a Key,
    unit: String,
    location: Location,
    output_uri: String,
    site: std::result::Result<Site, Missing>,
}

/// What a driver is started with.
pub(crate) struct Launch {
    pub id: String,
    pub credential: String,
    pub cluster: ClusterContext,
    pub master_url: Option<String>,
    /// What the ids of its cluster's units start with, if it has a cluster.
    pub cluster_units: Option<String>,
    pub workload: Workload,
}

impl Control {
    pub(crate) async fn driver<'a>(
        &'a self,
        owner: &'a Key,
        unit: String,
        location: &Location,
        output_uri: &str,
        placement: Option<&Placement>,
    ) -> Result<Driver<'a>> {
        if placement.is_some() {
            self.queue.leave_slot(owner);
        }
        let site = self.site(placement).await?;
        Ok(Driver { control: self, owner, unit, location: location.clone(), output_uri: output_uri.to_owned(), site })
    }

    /// Everything that can be said against a workload that is to run at `placement`.
    pub(crate) fn check_workload(&self, workload: &Workload, placement: Option<&Placement>) -> Result<()> {
        hearth_engines::check_job_properties(&workload.properties)?;
        let refusal = match placement {
            None if workload.container_image.is_some() => {
                "runtimeConfig.containerImage: batches run on the server's host, unless it has a --batch-target."
            }
            None if !workload.dependency_images.is_empty() => {
                "dependencyImages: the application runs on the server's host, since its cluster is no Kubernetes target."
            }
            _ => return Ok(()),
        };
        Err(Error::invalid(format!("Hearth refuses {refusal}")))
    }
}

/// What a driver that has started waits for.
pub(crate) fn awaited_by(unit: &Unit) -> Option<String> {
    match unit {
        Unit::Held(reason) => Some(format!("news of its pod: {reason}")),
        _ => unit.reported("waiting").map(str::to_owned),
    }
}

impl Driver<'_> {
    /// Publishes the driver's output too, so that a client that sees the end finds all of it. A driver that is
    /// `unwanted` is not waited for when its target is missing.
    pub async fn observe(&self, unwanted: bool) -> Result<(Unit, Next)> {
        self.control.watch_units(units::owner_uuid(&self.unit), self.owner);
        let (runtime, on_host) = match &self.site {
            Ok(site) => (&site.runtime, site.pods.is_none()),
            Err(missing) if missing.is_deleted() || unwanted => return Ok((Unit::Failed(missing.to_string()), None)),
            Err(missing) => return Ok((Unit::Held(missing.to_string()), None)),
        };
        let unit = match units::observe(&**runtime, &self.unit).await {
            // The pass goes on, so that the status has the reason, and a cancel or a deadline is recorded.
            Err(error) if !on_host => {
                return Ok((Unit::Held(error.message), Some(self.control.clock.now() + RETRY_AFTER)));
            }
            unit => unit?,
        };
        if unit.has_ended() {
            self.control.driver_ended(&self.unit).await;
        }
        let output = (&self.location, self.output_uri.as_str());
        let next = self.control.publish_output(&**runtime, &self.unit, output, unit.has_ended()).await?;
        Ok((unit, next))
    }

    /// Where the engine is for this driver, with the add-on that its workload needs. Its owner is woken when that changes.
    pub fn engine(&self, spark: Spark, workload: &Workload) -> std::result::Result<Install, Readiness> {
        if let Ok(Site { pods: Some(_), .. }) = &self.site {
            return Ok(in_image(engine_of(spark)));
        }
        let install = self.control.engine(spark, self.owner)?;
        hearth_engines::addon(workload).map_or(Ok(()), |addon| self.control.addon(&install, addon, self.owner))?;
        Ok(install)
    }

    /// Returns the cause if the driver cannot be started, and so must be given up.
    pub async fn act(&self, action: Action, launch: Option<Launch>) -> Result<Option<String>> {
        let Ok(site) = &self.site else { return Ok(None) };
        match (action, launch) {
            (Action::Start, Some(launch)) => return self.start(site, launch).await,
            (Action::Stop, _) => units::stop(&*site.runtime, &self.unit).await?,
            (Action::Remove(unit), _) if site.pods.is_none() => self.control.remove_unit(&unit).await?,
            (Action::Remove(unit), _) => {
                let remove = async {
                    let _turn = self.turn().await?;
                    self.control.remove_from(&*site.runtime, &unit).await
                };
                // Its owner can end, restart or be deleted while the API server is out of reach.
                if remove.await.is_err() {
                    units::remove_in_time(&site.runtime, unit);
                }
            }
            (Action::Wait | Action::Start, _) => {}
        }
        Ok(None)
    }

    async fn turn(&self) -> Result<Option<OwnedSemaphorePermit>> {
        let Ok(Site { pods: Some(pods), .. }) = &self.site else { return Ok(None) };
        self.control.turns.take(&pods.placement.target).await.map(Some)
    }

    async fn start(&self, site: &Site, mut launch: Launch) -> Result<Option<String>> {
        let (config, runtime) = (&self.control.config, &site.runtime);
        let mut job = JobContext {
            id: launch.id,
            work_dir: runtime.work_dir(&self.unit),
            storage_folder: self.output_uri.rsplit_once('/').unwrap_or_default().0.to_owned(),
            master_url: launch.master_url,
            unit: self.unit.clone(),
            storage: self.control.storage_access(&launch.credential),
            pods: None,
        };
        if let Some(pods) = &site.pods {
            launch.cluster.inherited_env.clear();
            if let Some(advertised) = config.advertised.clone() {
                job.storage =
                    StorageAccess { endpoint: advertised.url, authority: advertised.authority, ..job.storage };
            }
            let with_r = hearth_engines::addon(&launch.workload) == Some(Addon::R);
            job.pods = Some(PodContext {
                unit: self.unit.clone(),
                namespace: pods.placement.namespace.clone(),
                api_server: pods.api_server.clone(),
                image: config
                    .kubernetes
                    .image
                    .clone()
                    .unwrap_or_else(|| image_name(launch.cluster.install.engine, with_r)),
                service_account: hearth_pods::SERVICE_ACCOUNT.to_owned(),
                warnings: config.advertised.is_none().then(|| UNADVERTISED.to_owned()).into_iter().collect(),
            });
        }
        let mut spec = hearth_engines::driver(&launch.cluster, &job, &launch.workload);
        if let Some(units) = launch.cluster_units.filter(|_| site.pods.is_none()) {
            spec = self.control.warm_driver((&units, &launch.cluster), &job, &launch.workload, spec).await;
        }
        let _turn = self.turn().await?;
        if let Some(pods) = &site.pods
            && let Some(refusal) = self.control.claim_namespace(pods, &self.location.project).await?
        {
            return Ok(Some(refusal));
        }
        match runtime.ensure(&self.unit, &spec).await {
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
}
