//! What a cluster with initialization actions or packages has beyond the others.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io::{self, Read};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use hearth_aip::{Code, Error, Result};
use hearth_engines::{ClusterContext, Customization, HOST_MOUNT, ROOT, SETTINGS_FILE, View};
use hearth_execution::{Execution, Pass, files};
use hearth_images::Tool;
use hearth_model::cluster::{Cluster, PACKAGE_PROPERTIES};
use hearth_model::unit::Readiness;

use super::{context, view};

const MAX_SETTINGS_BYTES: u64 = 8 << 20;
const WAY_OUT: &str = "Start the server with --unconfined-init-actions to let them run straight on the host.";

fn has_actions(cluster: &Cluster) -> bool {
    !cluster.config().initialization_actions.is_empty()
}

/// A cluster stays as it was made, whatever flags a later server has.
fn has_view(execution: &Execution, cluster: &Cluster) -> bool {
    has_actions(cluster)
        && match cluster.private.prepared {
            true => context::folder(execution, cluster).join(ROOT).join(HOST_MOUNT).is_dir(),
            false => !execution.settings.unconfined_init_actions,
        }
}

/// Why the cluster has to wait for its tools, or cannot have them.
pub(super) fn await_tools(pass: &Pass, cluster: &Cluster) -> std::result::Result<(), Readiness> {
    if has_view(&pass.state, cluster) {
        if !cfg!(target_os = "linux") {
            return Err(Readiness::Failed(format!("Initialization actions need Linux's namespaces. {WAY_OUT}")));
        }
        pass.state.installs.tool(pass, Tool::Bubblewrap)?;
    }
    let [conda_packages, _] = PACKAGE_PROPERTIES;
    if has_actions(cluster) || cluster.properties().contains_key(conda_packages) {
        pass.state.installs.tool(pass, Tool::Micromamba)?;
    }
    Ok(())
}

/// Also lays what the cluster's actions have set over `properties`.
pub(super) fn customization(
    execution: &Execution,
    cluster: &Cluster,
    properties: &mut BTreeMap<String, String>,
) -> Option<Customization> {
    hearth_model::cluster::steps(cluster).first()?;
    let (folder, cache) = (context::folder(execution, cluster), &execution.installs.cache);
    let real = |path: &Path| path.canonicalize().unwrap_or_else(|_| path.to_owned());
    let view = has_view(execution, cluster).then(|| {
        // Not only the unit's own folder: executors write in their driver's.
        let work_dir = execution.units.work_dir(&cluster.public.cluster_uuid);
        let units = work_dir.ancestors().nth(2).unwrap_or(&work_dir);
        let name = |folder: PathBuf| Some(real(&execution.settings.clusters_folder).join(folder.file_name()?));
        let own = BTreeSet::from([folder.clone(), context::catalog_folder(execution, cluster)]);
        View {
            bubblewrap: cache.tool(Tool::Bubblewrap).unwrap_or_default(),
            cache: real(cache.folder()),
            writable: [real(units)].into_iter().chain(own.into_iter().filter_map(name)).collect(),
            is_overflow_user: is_overflow_user(),
        }
    });
    let mut settings = Vec::new();
    let read =
        File::open(folder.join(SETTINGS_FILE)).and_then(|it| it.take(MAX_SETTINGS_BYTES).read_to_end(&mut settings));
    let warnings = match read {
        Ok(_) => hearth_engines::apply_settings(properties, &settings),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Vec::new(),
        Err(error) => vec![format!("The settings of initialization actions could not be read: {error}.")],
    };
    Some(Customization { view, micromamba: cache.tool(Tool::Micromamba).unwrap_or_default(), warnings })
}

/// Writes what the cluster's first step expects to find.
pub(super) async fn prepare(pass: &Pass, cluster: ClusterContext) -> Result<()> {
    let Some(own) = &cluster.customization else { return Ok(()) };
    if let Some(view) = &own.view {
        pass.state.installs.check_namespaces(&view.bubblewrap).await.map_err(|cause| {
            let problem = "Initialization actions need user and mount namespaces, which this host refuses";
            Error::new(Code::FailedPrecondition, format!("{problem} ({cause}). {WAY_OUT}"))
        })?;
    }
    // What an interrupted attempt left has links to the host, which must not be written through.
    files::delete(&cluster.folder.join(ROOT)).await.map_err(Error::internal)?;
    files::write_all(
        &cluster.folder,
        hearth_engines::tool_files(&cluster).into_iter().chain(hearth_engines::editable_files(&cluster)),
    )
    .await?;
    tokio::task::spawn_blocking(move || view::build(&cluster)).await.map_err(Error::internal)?.map_err(Error::internal)
}

/// That is `nobody`, unless the host has chosen another.
fn is_overflow_user() -> bool {
    let overflow = std::fs::read_to_string("/proc/sys/kernel/overflowuid").ok().and_then(|id| id.trim().parse().ok());
    std::fs::metadata("/proc/self").is_ok_and(|own| own.uid() == overflow.unwrap_or(65534))
}
