//! What must hold once nothing more will happen unasked.

use hearth_kernel::Stored;
use hearth_kernel::operations::Operation;
use hearth_model::batch::Batch;
use hearth_model::cluster::Cluster;
use hearth_model::job::Job;
use hearth_model::metastore::Metastore;
use hearth_model::tags::METASTORE;
use hearth_model::unit::WAITING;
use hearth_model::workflow::Workflow;
use hearth_record::{Record, tag, with_regions};
use hearth_store::Document;
use serde_json::Value;

use super::clients::Client;
use super::documents::tag_of;
use super::ledger::has_ended;
use super::requests::{Kind, work_in};
use super::world::Invariant::*;
use super::world::World;

pub fn check_at_rest(world: &mut World, clients: &[Client]) {
    let kinds = [Job::KIND, Batch::KIND, Workflow::KIND, Operation::KIND];
    let unfinished = kinds.iter().flat_map(|kind| world.documents.of(kind)).find(|it| !has_ended(it));
    let problem = unfinished.map(|it| format!("{} {} never ends", it.kind, it.name));
    world.require(EverythingEnds, problem.is_none(), || problem.unwrap());
    for (number, client) in clients.iter().enumerate() {
        world.require(EverythingEnds, client.is_done(), || format!("request {number} is never answered"));
        client.accepted().into_iter().for_each(|answer| check_accepted(world, client, answer));
    }
    check_units(world);
    let status = |cluster| Stored::<Cluster>::decode(cluster).unwrap().record.public.status;
    let waiting = world.documents.of(Cluster::KIND).filter_map(status).find(|it| it.detail.contains(WAITING));
    world.require(FaultsPass, waiting.is_none(), || format!("a cluster is left with {waiting:?}"));
}

fn check_accepted(world: &mut World, client: &Client, answer: &Value) {
    let request = &client.request;
    if matches!(request.kind, Kind::Job | Kind::Batch) {
        let has_ended = world.ledger.works[&request.works[0]].ending.is_some();
        world.require(NothingLost, has_ended, || format!("{} has no outcome", request.works[0]));
    }
    let Some(name) = answer["name"].as_str() else { return };
    let operation = world.documents.get(Operation::KIND, &with_regions(name));
    let Some(operation) = operation.map(|it| serde_json::from_str::<Value>(&it.body).unwrap()) else {
        return world.require(NothingLost, false, || format!("operation {name} is gone"));
    };
    match (request.kind, operation.get("response")) {
        (Kind::Scale, Some(cluster)) => {
            let size = |cluster: &Value| cluster["config"]["workerConfig"]["numInstances"].clone();
            let (asked, got) = (size(&request.body), size(cluster));
            world.require(NothingLost, asked == got, || format!("{name} ends with {got} workers, not {asked}"));
        }
        (Kind::Job | Kind::ManagedWorkflow | Kind::SelectingWorkflow, Some(_)) => {
            let failed = request.works.iter().find(|work| !world.ledger.works[*work].has_succeeded);
            world.require(NoFalseSuccess, failed.is_none(), || format!("{name} succeeds without {failed:?}"));
        }
        _ => {}
    }
    if request.kind == Kind::ManagedWorkflow {
        let uuid = &operation["metadata"]["clusterUuid"];
        let is_left = world.documents.of(Cluster::KIND).any(|cluster| uuid == tag_of(cluster, tag::UUID));
        world.require(NoLeak, !is_left, || format!("{name} has left its cluster"));
    }
}

/// The units are exactly the daemons of running clusters, and of the metastores that those use.
fn check_units(world: &mut World) {
    let owners = world.documents.of(Cluster::KIND).chain(world.documents.of(Metastore::KIND));
    let owners: Vec<(String, usize)> = owners.map(|it| (tag_of(it, tag::UUID).into(), daemons(world, it))).collect();
    let mut units: Vec<(String, bool)> = world.processes.iter().map(|(id, it)| (id.clone(), it.is_alive())).collect();
    for (uuid, wanted) in owners {
        let own = Vec::from_iter(units.extract_if(.., |(id, is_alive)| *is_alive && id.starts_with(&uuid)));
        let invariant = if own.len() < wanted { NothingLost } else { NoLeak };
        world.require(invariant, own.len() == wanted, || format!("{uuid} has {} daemons, not {wanted}", own.len()));
    }
    world.require(NoLeak, units.is_empty(), || format!("unit {} is left", units[0].0));
}

fn daemons(world: &World, owner: &Document) -> usize {
    if owner.kind == Metastore::KIND {
        return world.documents.of(Cluster::KIND).any(|it| tag_of(it, METASTORE) == owner.name).into();
    }
    let cluster = Stored::<Cluster>::decode(owner).unwrap();
    let services = cluster.on_demand_daemons().len() - usize::from(cluster.private.metastore_service.is_some());
    let spark = if cluster.is_single_node() { 0 } else { 1 + cluster.requested_workers() as usize };
    if cluster.accepts_jobs() { services + spark } else { 0 }
}

/// For each job or batch that has succeeded: its work, the URI of its output, and what its driver printed.
pub fn outputs(world: &World) -> Vec<(String, String, u64)> {
    let documents = world.documents.of(Job::KIND).chain(world.documents.of(Batch::KIND));
    let output = |document: &Document| {
        let (name, body) = (work_in(&document.body)?, serde_json::from_str::<Value>(&document.body).ok()?);
        let uri = body["driverOutputResourceUri"].as_str().or(body["runtimeInfo"]["outputUri"].as_str())?;
        Some((name.to_owned(), uri.to_owned(), world.ledger.works[name].printed))
    };
    let succeeded = documents.filter(|it| ["DONE", "SUCCEEDED"].contains(&tag_of(it, tag::STATE)));
    succeeded.map(|document| output(document).unwrap()).collect()
}
