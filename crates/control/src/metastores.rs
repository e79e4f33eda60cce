//! Shared metastores. One is made when it is first named, and has a unit for as long as something that names it runs.

use std::path::PathBuf;

use hearth_aip::{Code, Error, Result};
use hearth_api::dataproc::MetastoreConfig;
use hearth_model::cluster::Cluster;
use hearth_model::image::Spark;
use hearth_model::metastore::{self, Metastore, Private};
use hearth_model::unit::Readiness;
use hearth_store::{Key, Query};

use crate::auth::{digest, new_credential};
use crate::reconcile::Next;
use crate::records::{self, Record, Tags, tag};
use crate::{Control, clusters, new_uuid, runs};

/// What its users wait for until it has a port.
pub(crate) const AWAITED: &str = "its metastore to start";

/// A metastore's state, or why it cannot be used.
type Usable = std::result::Result<Private, Readiness>;

impl Record for Metastore {
    const KIND: &str = "metastore";
    const TITLE: &str = "Metastore";
    records::parts!(MetastoreConfig, Private);

    fn name(&self) -> String {
        self.public.dataproc_metastore_service.clone()
    }

    fn tags(&self) -> Tags {
        let others = [(tag::UUID, self.private.uuid.as_str()), (tag::CREDENTIAL, &digest(&self.private.credential))];
        records::tags(&Tags::new(), self.private.is_used, &others)
    }
}

pub(crate) async fn reconcile(control: &Control, key: &Key) -> Result<Next> {
    control.review_metastore(Some(&key.name)).await?;
    for users in users(&key.name) {
        control.wake_all(users).await?;
    }
    Ok(None)
}

fn users(name: &str) -> [Query; 2] {
    [Cluster::KIND, runs::BATCH].map(|kind| Query::of(kind).tagged(tag::METASTORE, name))
}

impl Control {
    pub(crate) fn metastore_folder(&self, name: &str) -> PathBuf {
        let parts: Vec<&str> = name.split('/').skip(1).step_by(2).collect();
        self.config.clusters_folder.join(format!("metastore.{}", parts.join(".")))
    }

    /// The state is blank if there is no name. The caller has the name as a tag, and is woken by a change.
    pub(crate) async fn use_metastore(&self, name: Option<&str>, spark: Spark, waiter: &Key) -> Result<Usable> {
        let Some(name) = name else { return Ok(Ok(Private::default())) };
        self.ensure_metastore(name, spark).await?;
        self.tend_metastore(name, Some(waiter)).await
    }

    pub(crate) async fn ensure_metastore(&self, name: &str, spark: Spark) -> Result<()> {
        if self.document(Metastore::KIND, name).await?.is_some() {
            return Ok(());
        }
        self.commit(vec![Metastore::new(name, new_uuid(), new_credential(Metastore::KIND), spark).create()?]).await
    }

    /// Ends the metastore's process if nothing needs it any more.
    pub(crate) async fn review_metastore(&self, name: Option<&str>) -> Result<()> {
        let Some(name) = name else { return Ok(()) };
        self.tend_metastore(name, None).await.map(drop)
    }

    async fn tend_metastore(&self, name: &str, waiter: Option<&Key>) -> Result<Usable> {
        // Its users' passes come here too, and none may be given a port that another is about to let go.
        let _alone = self.metastores.lock().await;
        let Some(mut metastore) = self.find::<Metastore>(name).await? else {
            return Ok(Err(Readiness::Waiting(AWAITED.to_owned())));
        };
        if let Err(elsewhere) = self.require_here(&metastore).await {
            return match elsewhere.code {
                Code::FailedPrecondition => Ok(Err(Readiness::Failed(format!("{elsewhere}. Create this again.")))),
                _ => Err(elsewhere),
            };
        }
        let key = Metastore::key_of(name);
        self.watch_units(&metastore.private.uuid, &key);
        let mut is_used = false;
        for users in users(name) {
            is_used |= !self.documents(Query { limit: Some(1), ..users }).await?.is_empty();
        }
        let units = self.observe_all(&metastore.unit_prefix()).await?;
        let plan = metastore.plan(is_used, &units, &self.config.endpoint, self.clock.now());
        self.save(&mut metastore, Vec::new()).await?;
        for id in &plan.remove {
            clusters::keep_log(self, id, &self.metastore_folder(name), "metastore").await;
            self.remove_unit(id).await?;
        }
        if let Some((id, port)) = plan.start {
            let install = match self.engine(metastore.private.spark, waiter.unwrap_or(&key)) {
                Ok(install) => install,
                Err(readiness) => return Ok(Err(readiness)),
            };
            let (_, location, service) = metastore::parse(name)?;
            let context =
                clusters::lone_context(self, service, &location.project, self.metastore_folder(name), install);
            clusters::write_files(&context.folder, hearth_engines::cluster_files(&context)).await?;
            let (storage, runtime) = (self.storage_access(&metastore.private.credential), &self.config.runtime);
            let spec = hearth_engines::metastore(&context, port, &storage, &runtime.work_dir(&id));
            runtime.ensure(&id, &spec).await.map_err(Error::internal)?;
        }
        Ok(metastore.given_up().map(Readiness::Failed).map_or(Ok(metastore.record.private), Err))
    }
}
