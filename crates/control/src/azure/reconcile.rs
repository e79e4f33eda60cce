//! One pass over an Azure cluster.

use std::net::{IpAddr, Ipv4Addr};
use std::path::PathBuf;
use std::time::Duration;

use hearth_aip::message::pack;
use hearth_aip::{Code, Error, Result};
use hearth_images::Tool;
use hearth_model::azure::{Component, ControlPlane, Exposure, Ports, Seen, State};
use hearth_model::unit::Readiness;
use hearth_store::Key;

use super::api_server::ApiServer;
use super::{access, finish, folder, pki, ports, show_wait};
use crate::faults::Fault;
use crate::operations::{self, Operation};
use crate::reconcile::Next;
use crate::{Advertised, Control};

const LOOKUP_LIMIT: Duration = Duration::from_secs(5);

pub(super) async fn reconcile(control: &Control, key: &Key) -> Result<Next> {
    let Some(mut cluster) = control.find::<ControlPlane>(&key.name).await? else { return Ok(None) };
    control.watch_units(&cluster.public.uid, key);
    let folder = folder(control, &cluster);
    let mut seen = Seen { endpoint: control.config.endpoint.clone(), ..Seen::default() };
    let mut ready = None;
    if !matches!(cluster.public.state(), State::Stopping | State::Error) {
        match programs(control, key, &cluster) {
            Ok(bin) => match prepare(control, &mut cluster).await {
                Ok(ports) => ready = Some((bin, ports, ApiServer::open(&folder, ports.api).await?)),
                Err(error) => seen.engine = not_set_up(Fault::from(error).final_cause()?),
            },
            Err(readiness) => seen.engine = readiness,
        }
    }
    let wait = if let Readiness::Waiting(what) = &seen.engine { Some(what.clone()) } else { None };
    show_wait(control, &cluster, control.wait_to_show(key, wait).as_deref()).await?;
    if let Some((_, ports, server)) = &ready {
        let exposure = exposure(control.config.advertised.as_ref(), cluster.private.exposure.as_ref()).await;
        cluster.expose(*ports, exposure, control.clock.now());
        seen.health = server.health().await;
    }
    seen.units = control.observe_all(&cluster.unit_prefix()).await?;

    let now = control.clock.now();
    let plan = cluster.plan(&seen, now);
    let mut writes = Vec::new();
    if let Some(result) = plan.finished
        && let Some(name) = cluster.private.operation.take()
    {
        let response = if plan.gone { operations::empty() } else { pack(&cluster.public) };
        let mut operation = control.get::<Operation>(&name).await?;
        finish(&mut operation, result.map(|()| response).map_err(|cause| Error::new(Code::Aborted, cause)), now);
        writes.push(operation.save()?);
    }
    if plan.gone {
        writes.push(cluster.delete());
        control.forget_cluster(&cluster.public.uid, writes).await?;
        return control.forget_target(&cluster.public.uid).await.map(|()| None);
    }
    control.save(&mut cluster, writes).await?;

    for id in &plan.remove {
        control.remove_unit(id).await?;
        control.queue.wake(key.clone());
    }
    let Some((bin, ports, server)) = ready else { return Ok(plan.next) };
    for (id, component) in &plan.start {
        if *component == Component::ApiServer {
            let (folder, cluster) = (folder.clone(), cluster.record.clone());
            let certified = tokio::task::spawn_blocking(move || pki::certify_api_server(&folder, &cluster)).await;
            certified.map_err(Error::internal)?.map_err(Error::internal)?;
        }
        let spec = hearth_engines::kubernetes::unit(
            &cluster,
            *component,
            ports,
            &bin,
            &folder,
            &access::review_url(control, &cluster),
        );
        control.config.runtime.ensure(id, &spec).await.map_err(Error::internal)?;
    }
    if plan.bind_admins {
        server.bind_admins(&cluster.admins()).await?;
    }
    Ok(plan.next)
}

/// The folder of the release's programs.
fn programs(control: &Control, key: &Key, cluster: &ControlPlane) -> std::result::Result<PathBuf, Readiness> {
    let tool: Tool = format!("kubernetes-{}", cluster.release()).parse().map_err(not_set_up)?;
    control.tool(tool, key)?;
    Ok(control.config.cache.tool(tool).map_err(not_set_up)?.with_file_name(""))
}

/// The cluster's ports, with its keys made.
async fn prepare(control: &Control, cluster: &mut ControlPlane) -> Result<Ports> {
    if let Some(ports) = cluster.private.ports {
        return Ok(ports);
    }
    let folder = folder(control, cluster);
    let authority = tokio::task::spawn_blocking(move || pki::create(&folder)).await.map_err(Error::internal)?;
    cluster.public.cluster_ca_certificate = authority.map_err(Error::internal)?;
    Ok(*cluster.private.ports.insert(ports::choose(control).await?))
}

fn not_set_up(cause: impl std::fmt::Display) -> Readiness {
    Readiness::Failed(format!("The control plane could not be set up: {cause}"))
}

/// A name keeps the address that it had unless it now resolves to others, since a change replaces the API server.
async fn exposure(advertised: Option<&Advertised>, before: Option<&Exposure>) -> Option<Exposure> {
    let Advertised { host, bind, .. } = advertised?;
    if host == "localhost" || host.parse::<IpAddr>().is_ok_and(|address| address.is_loopback()) {
        return None;
    }
    let usable = |address: IpAddr| match address {
        IpAddr::V4(it) if !(it.is_loopback() || it.is_unspecified() || it.is_link_local()) => Some(it),
        _ => None,
    };
    let found = tokio::time::timeout(LOOKUP_LIMIT, tokio::net::lookup_host((host.as_str(), 0))).await;
    let found: Vec<Ipv4Addr> = found.into_iter().flatten().flatten().filter_map(|it| usable(it.ip())).collect();
    let before = before.filter(|before| before.host == *host).and_then(|before| before.address);
    let address = match found.first() {
        Some(first) => before.filter(|before| found.contains(before)).or(Some(*first)),
        // A host's own name often resolves to loopback on the host itself.
        None => usable(*bind).or(before),
    };
    Some(Exposure { host: host.clone(), address })
}
