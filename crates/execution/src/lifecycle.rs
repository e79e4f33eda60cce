//! Keeps processes in step with the server's own life: its start, a fault, a takeover, a copy of its state folder.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use hearth_aip::{Error, Result};
use hearth_gateway::HostNames;
use hearth_kernel::{Lifecycle, PassContext, Registry, Relocation, Service};
use hearth_record::tag;
use hearth_runtime::{Runtime, delete_tree};
use hearth_store::Key;

use crate::units::{self, owner_uuid};
use crate::{Execution, Pass, sites};

const POLL_INTERVAL: Duration = Duration::from_millis(20);

/// It has no API, and is in the list of services so that the kernel calls it.
pub struct Processes;

impl Service<Execution> for Processes {
    fn hosts(&self) -> HostNames {
        HostNames { service: "execution", labels: &[], is_exclusive: false }
    }

    fn register(&self, registry: &mut Registry<Execution>) {
        registry.fields(hearth_engines::field_table().rows());
        registry.lifecycle(registry.state().clone());
    }
}

#[async_trait::async_trait]
impl Lifecycle for Execution {
    async fn run(&self) {
        self.units.follow(self.units.runtime.changes()).await;
    }

    /// Removes units whose outcome was stored just before the last server stopped.
    async fn recover(&self, pass: &PassContext) -> Result<()> {
        let pass = &pass.with_state(self.clone());
        let local = self.units.runtime.list().await.map_err(Error::internal)?;
        remove_orphans(pass, local, sites::used_runtimes(pass).await?).await
    }

    /// Removes the pods whose outcome the last leader had stored.
    async fn take_over(&self, pass: &PassContext) -> Result<()> {
        let pass = &pass.with_state(self.clone());
        remove_orphans(pass, Vec::new(), sites::inherited_runtimes(pass).await?).await
    }

    fn confirm_term(&self, term: Option<i64>, has_changed: bool) {
        self.runtimes.close_except(term);
        if has_changed {
            // Another leader may have published more in between.
            self.output.forget_all();
        }
    }

    fn end_pass(&self, key: &Key) {
        self.installs.end_pass(key);
    }

    async fn relocate(&self, relocation: Relocation) -> Result<()> {
        // Those of a folder that was moved from under them would go on writing to the old path.
        while let live @ [_, ..] = &self.units.runtime.live().await.map_err(Error::internal)?[..] {
            for id in live {
                self.units.runtime.stop(id, Duration::ZERO).await.map_err(Error::internal)?;
            }
            tokio::time::sleep(POLL_INTERVAL).await;
        }
        if relocation.is_copy {
            // With these go the identities by which runtimes know their pods, which stay with the original.
            for namespace in std::fs::read_dir(&self.settings.kubernetes.folder).map_err(Error::internal)? {
                namespace.and_then(|namespace| delete_tree(&namespace.path())).map_err(Error::internal)?;
            }
        }
        Ok(())
    }
}

/// Removes those of the `local` units, and of the runtimes', that have no unfinished resource.
async fn remove_orphans(pass: &Pass, local: Vec<String>, runtimes: Vec<Arc<dyn Runtime>>) -> Result<()> {
    let mut pods = Vec::new();
    for runtime in runtimes {
        pods.extend(runtime.list().await.map_err(Error::internal)?.into_iter().map(|id| (runtime.clone(), id)));
    }
    // After the units, or a new resource's would be taken for orphans.
    let unfinished = pass.wake_unfinished().await?;
    let here = unfinished.iter().filter(|owner| pass.is_here(&owner.tags));
    let owners: HashSet<&str> = here.filter_map(|owner| owner.tags.get(tag::UUID)).map(String::as_str).collect();
    for unit in local.iter().filter(|unit| !owners.contains(owner_uuid(unit))) {
        units::remove(pass, &*pass.state.units.runtime, unit).await?;
    }
    // Their API server may be one that a pass has yet to start.
    for (runtime, unit) in pods.into_iter().filter(|(_, unit)| !owners.contains(owner_uuid(unit))) {
        units::remove_in_time(&runtime, unit);
    }
    Ok(())
}
