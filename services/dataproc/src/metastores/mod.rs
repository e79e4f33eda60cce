//! Shared metastores. One is made when it is first named, and has a unit for as long as something that names it runs.

use std::path::PathBuf;
use std::time::SystemTime;

use hearth_aip::{Code, Result};
use hearth_execution::{Execution, Pass, Site, Supervisor, engine_context, files};
use hearth_kernel::{
    Affinity, Context, Loss, Next, Overview, Passes, Profile, Registry, Relocation, Resource, Storable, Stored,
    new_credential,
};
use hearth_model::batch::Batch;
use hearth_model::cluster::Cluster;
use hearth_model::image::Spark;
use hearth_model::metastore::{self, Metastore, Private};
use hearth_model::tags::METASTORE;
use hearth_model::unit::Readiness;
use hearth_record::Record;
use hearth_store::Query;

use crate::data_folder;

/// What its users wait for until it has a port.
pub(crate) const AWAITED: &str = "its metastore to start";

/// A metastore's state, or why it cannot be used.
type Usable = std::result::Result<Private, Readiness>;

pub(crate) struct Metastores;

#[async_trait::async_trait]
impl Resource<Execution> for Metastores {
    type Record = Metastore;

    const PROFILE: Profile = Profile {
        passes: Passes::WhileActive,
        overview: Overview::Nothing,
        data: Some(data_folder::of(|metastore| Some(folder_name(&metastore.name)), "tables")),
        ..Profile::DEFINITION
    };

    /// It has no methods.
    fn register(_: &mut Registry<Execution>) {}

    async fn reconcile(pass: &Pass) -> Result<Next> {
        review(pass, Some(&pass.key().name)).await?;
        for users in users(&pass.key().name) {
            pass.wake_all(users).await?;
        }
        Ok(None)
    }

    async fn affinity(_: &Context, _: &Metastore) -> Result<Affinity> {
        Ok(Affinity::ThisHost)
    }

    fn abandon(metastore: &mut Stored<Metastore>, _: &Loss) {
        detach(metastore);
    }

    fn relocate(_: &Execution, metastore: &mut Metastore, _: Relocation, _: SystemTime) -> Result<()> {
        detach(metastore);
        Ok(())
    }
}

/// Its process starts anew, and rewrites the locations of its tables, in `MetastoreMove.java`.
fn detach(metastore: &mut Metastore) {
    metastore.forget_process();
    metastore.private.credential = new_credential(Metastore::KIND);
}

fn users(name: &str) -> [Query; 2] {
    [Cluster::KIND, Batch::KIND].map(|kind| Query::of(kind).tagged(METASTORE, name))
}

fn folder_name(name: &str) -> String {
    format!("metastore.{}", name.split('/').skip(1).step_by(2).collect::<Vec<_>>().join("."))
}

pub(crate) fn folder(execution: &Execution, name: &str) -> PathBuf {
    execution.settings.clusters_folder.join(folder_name(name))
}

/// Which server runs a cluster or a batch that may name a metastore.
pub(crate) async fn affinity_of_user(
    ctx: &Context,
    site: Site<'_>,
    name: Option<&str>,
    spark: Spark,
) -> Result<Affinity> {
    let Some(name) = name.filter(|_| site.is_host()) else { return Ok(site.affinity()) };
    // Now, so that its first users agree on its host, whichever servers they come through.
    ensure(ctx, name, spark).await.map(|()| Affinity::Beside(Metastore::key_of(name)))
}

/// The state is blank if there is no name. The pass's resource has the name as a tag, and is woken by a change.
pub(crate) async fn acquire(pass: &Pass, name: Option<&str>, spark: Spark) -> Result<Usable> {
    let Some(name) = name else { return Ok(Ok(Private::default())) };
    ensure(pass, name, spark).await?;
    supervise(pass, name).await
}

/// Ends the metastore's process if nothing needs it any more.
pub(crate) async fn review(pass: &Pass, name: Option<&str>) -> Result<()> {
    let Some(name) = name else { return Ok(()) };
    supervise(pass, name).await.map(drop)
}

async fn ensure(ctx: &Context, name: &str, spark: Spark) -> Result<()> {
    if ctx.document(Metastore::KIND, name).await?.is_some() {
        return Ok(());
    }
    ctx.commit(vec![Metastore::new(name, ctx.new_uuid(), new_credential(Metastore::KIND), spark).create()?]).await
}

async fn supervise(pass: &Pass, name: &str) -> Result<Usable> {
    // Its users' passes come here too, and none may be given a port that another is about to let go.
    let _alone = Supervisor::lock_shared(pass).await;
    let Some(mut metastore) = pass.find::<Metastore>(name).await? else {
        return Ok(Err(Readiness::Waiting(AWAITED.to_owned())));
    };
    if let Err(elsewhere) = pass.require_here(&metastore).await {
        return match elsewhere.code {
            Code::FailedPrecondition => Ok(Err(Readiness::Failed(format!("{elsewhere}. Create this again.")))),
            _ => Err(elsewhere),
        };
    }
    let (execution, folder) = (&pass.state, folder(&pass.state, name));
    let supervisor = Supervisor::new(pass, metastore.unit_prefix(), folder.clone()).waking(&Metastore::key_of(name));
    let mut is_used = false;
    for users in users(name) {
        is_used |= !pass.documents(Query { limit: Some(1), ..users }).await?.is_empty();
    }
    let plan = metastore.plan(is_used, &supervisor.observe().await?, &execution.settings.endpoint, pass.now());
    pass.save(&mut metastore, Vec::new()).await?;
    for id in &plan.remove {
        supervisor.remove(id, Some("metastore")).await?;
    }
    if let Some((id, port)) = plan.start {
        let install = match execution.installs.engine(pass, metastore.private.spark) {
            Ok(install) => install,
            Err(readiness) => return Ok(Err(readiness)),
        };
        let (_, location, service) = metastore::parse(name)?;
        let context = engine_context::single_node(execution, service, &location.project, folder, install);
        files::write_all(&context.folder, hearth_engines::cluster_files(&context)).await?;
        let storage = execution.settings.storage_access(&metastore.private.credential);
        let spec = hearth_engines::metastore(&context, port, &storage, &execution.units.work_dir(&id));
        supervisor.start(&id, &spec).await?;
    }
    Ok(metastore.given_up().map(Readiness::Failed).map_or(Ok(metastore.record.private), Err))
}
