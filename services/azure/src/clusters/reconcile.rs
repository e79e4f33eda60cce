//! One pass over an Azure cluster.

use std::net::{IpAddr, Ipv4Addr};
use std::path::PathBuf;
use std::time::Duration;

use hearth_aip::message::pack;
use hearth_aip::{Code, Error, Result};
use hearth_execution::{Advertised, Pass, Supervisor, Targets};
use hearth_images::Tool;
use hearth_kernel::operations::Operation;
use hearth_kernel::{Fault, Next, operations};
use hearth_model::azure::{Component, ControlPlane, Exposure, Ports, Seen, State};
use hearth_model::unit::Readiness;

use super::{access, folder, ports};
use crate::api_server::ApiServer;
use crate::pki;
use crate::progress::{finish, show_wait};

const LOOKUP_LIMIT: Duration = Duration::from_secs(5);

pub(super) async fn reconcile(pass: &Pass) -> Result<Next> {
    let Some(mut cluster) = pass.find::<ControlPlane>(&pass.key().name).await? else { return Ok(None) };

    let folder = folder(&pass.state, &cluster);
    let supervisor = Supervisor::new(pass, cluster.unit_prefix(), folder.clone()).waking(pass.key());
    let mut seen = Seen { endpoint: pass.state.settings.endpoint.clone(), ..Seen::default() };
    let mut ready = None;
    if !matches!(cluster.public.state(), State::Stopping | State::Error) {
        match programs(pass, &cluster) {
            Ok(bin) => match prepare(pass, &mut cluster).await {
                Ok(ports) => ready = Some((bin, ports, ApiServer::open(&pass.state, &cluster).await?)),
                Err(error) => seen.engine = not_set_up(Fault::from(error).final_cause()?),
            },
            Err(readiness) => seen.engine = readiness,
        }
    }
    let wait = if let Readiness::Waiting(what) = &seen.engine { Some(what.clone()) } else { None };
    show_wait(pass, &cluster, pass.wait_to_show(wait).as_deref()).await?;
    if let Some((_, ports, server)) = &ready {
        let exposure = exposure(pass.state.settings.advertised.as_ref(), cluster.private.exposure.as_ref()).await;
        cluster.expose(*ports, exposure, pass.now());
        seen.health = server.health().await;
    }
    seen.units = supervisor.observe().await?;

    let now = pass.now();
    let plan = cluster.plan(&seen, now);
    let mut writes = Vec::new();
    if let Some(result) = plan.finished
        && let Some(name) = cluster.private.operation.take()
    {
        let response = if plan.gone { operations::empty() } else { pack(&cluster.public) };
        let mut operation = pass.get::<Operation>(&name).await?;
        finish(&mut operation, result.map(|()| response).map_err(|cause| Error::new(Code::Aborted, cause)), now);
        writes.push(operation.save()?);
    }
    if plan.gone {
        writes.push(cluster.delete());
        supervisor.retire(writes).await?;
        return Targets::forget(pass, &cluster.public.uid).await.map(|()| None);
    }
    pass.save(&mut cluster, writes).await?;

    for id in &plan.remove {
        supervisor.remove(id, None).await?;
        pass.wake(pass.key().clone());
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
            &access::review_url(&pass.state, &cluster),
        );
        supervisor.start(id, &spec).await?;
    }
    if plan.bind_admins {
        server.bind_admins(&cluster.admins()).await?;
    }
    Ok(plan.next)
}

/// The folder of the release's programs.
fn programs(pass: &Pass, cluster: &ControlPlane) -> std::result::Result<PathBuf, Readiness> {
    let tool: Tool = format!("kubernetes-{}", cluster.release()).parse().map_err(not_set_up)?;
    pass.state.installs.tool(pass, tool)?;
    Ok(pass.state.installs.cache.tool(tool).map_err(not_set_up)?.with_file_name(""))
}

/// The cluster's ports, with its keys made.
async fn prepare(pass: &Pass, cluster: &mut ControlPlane) -> Result<Ports> {
    if let Some(ports) = cluster.private.ports {
        return Ok(ports);
    }
    let folder = folder(&pass.state, cluster);
    let authority = tokio::task::spawn_blocking(move || pki::create(&folder)).await.map_err(Error::internal)?;
    cluster.public.cluster_ca_certificate = authority.map_err(Error::internal)?;
    Ok(*cluster.private.ports.insert(ports::choose(pass).await?))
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
