//! The first start of a state folder that has been copied or moved.
//!
//! Its records name ports and pods that may be the original's, and its files name the old place. Daemons start anew,
//! and write their settings as they do. A metastore rewrites its own locations, in `MetastoreMove.java`.

use std::io;
use std::path::Path;
use std::time::Duration;

use hearth_aip::{Error, Result};
use hearth_engines::{ROOT, SETTINGS_FILE};
use hearth_model::azure::ControlPlane;
use hearth_model::batch::Batch;
use hearth_model::cluster::Cluster;
use hearth_model::gdc::Application;
use hearth_model::job::Job;
use hearth_model::metastore::Metastore;
use hearth_model::run::Run;
use hearth_runtime::{Observation, delete_tree};
use hearth_store::Query;

use crate::auth::new_credential;
use crate::records::{Record, past_conflicts, tag};
use crate::{Control, new_secret, new_uuid};

const ATTEMPTS: usize = 10;
const LOOK_EVERY: Duration = Duration::from_millis(20);
/// What initialization installs in a cluster's folder. All of it has that folder's path built in.
const INSTALLED: [&str; 4] = ["cache/conda", "conda", "python", "tools"];
const PODS_STAY: &str = "The state folder was copied before it ended, and its pods stay with the original.";

/// How a state folder differs from the one that its last server had.
#[derive(Clone, Copy)]
pub struct Arrival {
    /// Whether the original may still be in use, here or on another host.
    pub is_copy: bool,
    pub has_new_path: bool,
}

impl Control {
    /// The units that have a process. A copy has none, since the locks that show them alive are not copied.
    pub async fn live_units(&self) -> Result<Vec<String>> {
        let (runtime, mut live) = (&self.config.runtime, Vec::new());
        for id in runtime.list().await.map_err(Error::internal)? {
            let seen = runtime.observe(&id).await.map_err(Error::internal)?;
            live.extend(matches!(seen, Observation::Pending | Observation::Running { .. }).then_some(id));
        }
        Ok(live)
    }

    /// Must come before any request or pass. If it is interrupted, it can be done again.
    pub async fn settle_arrival(&self, arrival: Arrival) -> Result<()> {
        // Those of a folder that was moved from under them would go on writing to the old place.
        while let live @ [_, ..] = &self.live_units().await?[..] {
            for id in live {
                self.config.runtime.stop(id, Duration::ZERO).await.map_err(Error::internal)?;
            }
            tokio::time::sleep(LOOK_EVERY).await;
        }
        past_conflicts(ATTEMPTS, || self.detach_daemons(arrival)).await?;
        if arrival.is_copy {
            past_conflicts(ATTEMPTS, || self.leave_pods()).await?;
        }
        Ok(())
    }

    async fn detach_daemons(&self, arrival: Arrival) -> Result<()> {
        for mut cluster in self.all::<Cluster>(self.on_this_host(Query::of(Cluster::KIND))).await? {
            detach_cluster(&mut cluster);
            if arrival.has_new_path && !hearth_model::cluster::steps(&cluster).is_empty() {
                uninstall(&self.config.clusters_folder.join(&cluster.public.cluster_uuid)).map_err(Error::internal)?;
                cluster.forget_preparation();
            }
            self.save(&mut cluster, Vec::new()).await?;
        }
        for mut metastore in self.all::<Metastore>(self.on_this_host(Query::of(Metastore::KIND))).await? {
            detach_metastore(&mut metastore);
            self.save(&mut metastore, Vec::new()).await?;
        }
        for mut cluster in self.all::<ControlPlane>(self.on_this_host(Query::of(ControlPlane::KIND))).await? {
            cluster.forget_processes(self.clock.now());
            if arrival.is_copy {
                cluster.forget_address();
            }
            self.save(&mut cluster, Vec::new()).await?;
        }
        Ok(())
    }

    /// Work that has no pod yet fails too, since it would take the name that the original is about to.
    async fn leave_pods(&self) -> Result<()> {
        let active = |kind| self.on_this_host(Query::of(kind).tagged(tag::ACTIVITY, tag::ACTIVE));
        for mut job in self.all::<Job>(active(Job::KIND)).await? {
            if job.private.placement.is_some() {
                job.abort(PODS_STAY.to_owned());
                self.save(&mut job, Vec::new()).await?;
            }
        }
        self.abort_on_pods::<Batch>(active(Batch::KIND)).await?;
        self.abort_on_pods::<Application>(active(Application::KIND)).await?;
        // With these go the identities by which runtimes know their pods.
        let records = &self.config.kubernetes.folder;
        for namespace in std::fs::read_dir(records).map_err(Error::internal)? {
            namespace.and_then(|namespace| delete_tree(&namespace.path())).map_err(Error::internal)?;
        }
        Ok(())
    }

    async fn abort_on_pods<R: Run + Record>(&self, query: Query) -> Result<()> {
        for mut run in self.all::<R>(query).await?.into_iter().filter(|run| run.driver().placement.is_some()) {
            run.abort(PODS_STAY.to_owned());
            self.save(&mut run, Vec::new()).await?;
        }
        Ok(())
    }
}

/// With new secrets, its processes and the original's cannot reach each other even by mistake.
pub(crate) fn detach_cluster(cluster: &mut Cluster) {
    cluster.forget_processes();
    (cluster.private.secret, cluster.private.credential) = (new_secret(), new_credential(Cluster::KIND));
}

pub(crate) fn detach_metastore(metastore: &mut Metastore) {
    metastore.forget_process();
    metastore.private.credential = new_credential(Metastore::KIND);
}

/// What the cluster saw as `/` is set aside and not deleted, since jobs may have written there too.
fn uninstall(folder: &Path) -> io::Result<()> {
    if folder.join(ROOT).try_exists()? {
        std::fs::rename(folder.join(ROOT), folder.join(format!("former-{ROOT}-{:.8}", new_uuid())))?;
    }
    if folder.join(SETTINGS_FILE).try_exists()? {
        std::fs::remove_file(folder.join(SETTINGS_FILE))?;
    }
    INSTALLED.iter().try_for_each(|name| delete_tree(&folder.join(name)))
}
