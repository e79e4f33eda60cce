//! What clients ask for. A seed gives the kinds of request, and each takes its target from what exists at its turn.

use fastrand::Rng;
use hearth_kernel::operations::Operation;
use hearth_model::batch::Batch;
use hearth_model::cluster::Cluster;
use hearth_model::job::Job;
use hearth_record::Record;
use hearth_record::tag;
use hearth_store::Document;
use serde_json::{Value, json};

use super::documents::tag_of;
use super::ledger::{Work, has_ended};
use super::world::{World, last_segment};

const REGION: &str = "projects/p/regions/r";
const METASTORE: &str = "projects/p/locations/r/services/shared";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    CreateCluster { workers: u32 },
    Scale,
    Stop,
    Start,
    DeleteCluster,
    Job,
    Batch,
    ManagedWorkflow,
    SelectingWorkflow,
    Cancel,
    DeleteWork,
}

#[derive(Clone)]
pub struct Request {
    pub kind: Kind,
    pub verb: &'static str,
    /// After `/v1/`, with the query.
    pub path: String,
    pub body: Value,
    /// The work that it makes, or cancels.
    pub works: Vec<String>,
}

/// A few requests, each after those that make it meaningful.
pub fn script(rng: &mut Rng) -> Vec<Kind> {
    use Kind::*;
    let mut script = Vec::new();
    let length = rng.usize(2..=6);
    let workers = if rng.u32(..3) == 0 { rng.u32(2..=3) } else { 0 };
    let with_cluster = rng.u32(..5) < 3;
    if with_cluster {
        script.push(CreateCluster { workers });
    }
    while script.len() < length {
        let has_work = script.iter().any(|kind| matches!(kind, Job | Batch | ManagedWorkflow | SelectingWorkflow));
        match (with_cluster, rng.u32(..20)) {
            (_, 0..3) if has_work => script.push(Cancel),
            (_, 3) if has_work => script.push(DeleteWork),
            (_, 4) if script.len() > 1 => script.push(DeleteCluster),
            (true, 5) if script.contains(&DeleteCluster) => script.push(CreateCluster { workers }),
            (true, 6..10) if workers > 0 => script.push(Scale),
            (true, 10) => script.extend([Stop, Start]),
            (true, 11..17) => script.push(Job),
            (true, 17..19) => script.push(SelectingWorkflow),
            (true, 19) | (false, 5..11) => script.push(Batch),
            (false, 11..15) if !script.contains(&ManagedWorkflow) => script.push(ManagedWorkflow),
            _ => {}
        }
    }
    script
}

/// The name of the work that a text mentions first.
pub fn work_in(text: &str) -> Option<&str> {
    text[text.find("\"work#")? + 1..].split('"').next()
}

/// `None` if there is nothing to aim it at yet. `is_answered` says which earlier requests are over.
pub fn request(world: &mut World, kind: Kind, number: usize, is_answered: impl Fn(usize) -> bool) -> Option<Request> {
    let id = format!("requestId=r{number}");
    let mut works = Vec::new();
    let (verb, path, body) = match kind {
        Kind::CreateCluster { workers } => {
            let config = cluster_config(world, workers);
            let cluster = json!({"clusterName": "standing", "labels": {"pool": "a"}, "config": config});
            ("POST", format!("{REGION}/clusters?{id}"), cluster)
        }
        Kind::Scale => {
            let (cluster, grace) = (cluster_in(world, "RUNNING")?, world.rng.choice([0, 30])?);
            let query = format!("updateMask=config.worker_config.num_instances&gracefulDecommissionTimeout={grace}s");
            let patch = json!({"config": {"workerConfig": {"numInstances": world.rng.u32(2..=4)}}});
            ("PATCH", format!("{cluster}?{query}&{id}"), patch)
        }
        Kind::Stop => ("POST", format!("{}:stop?{id}", cluster_in(world, "RUNNING")?), json!({})),
        Kind::Start => ("POST", format!("{}:start?{id}", cluster_in(world, "STOPPED")?), json!({})),
        Kind::DeleteCluster => {
            let cluster = pick(world, &[Cluster::KIND], |it| tag_of(it, tag::STATE) != "DELETING")?;
            let grace = if world.one_in(3) { "&gracefulTerminationTimeout=60s" } else { "" };
            ("DELETE", format!("{}?{id}{grace}", cluster.name), Value::Null)
        }
        Kind::Job => {
            let cluster = cluster_in(world, "RUNNING")?;
            let restarts = world.rng.usize(..=2);
            let program = program(world, Work { request: number, restarts, ..Work::default() }, &mut works);
            let scheduling = (restarts > 0).then(|| json!({"maxFailuresTotal": restarts}));
            let mut job = json!({"pysparkJob": program, "scheduling": scheduling});
            job["placement"] = json!({"clusterName": last_segment(&cluster)});
            if world.rng.bool() {
                job["reference"] = json!({"jobId": format!("j{number}")});
            }
            let method = world.rng.choice(["submit", "submitAsOperation"])?;
            ("POST", format!("{REGION}/jobs:{method}?{id}"), json!({"job": job}))
        }
        Kind::Batch => {
            let mut batch =
                json!({"pysparkBatch": program(world, Work { request: number, ..Work::default() }, &mut works)});
            if world.one_in(6) {
                batch["environmentConfig"] = json!({"peripheralsConfig": {"metastoreService": METASTORE}});
            }
            let name = if world.rng.bool() { format!("&batchId=batch-{number}") } else { String::new() };
            ("POST", format!("projects/p/locations/r/batches?{id}{name}"), batch)
        }
        Kind::ManagedWorkflow | Kind::SelectingWorkflow => {
            let template = template(world, kind, number, &mut works)?;
            ("POST", format!("{REGION}/workflowTemplates:instantiateInline?{id}"), template)
        }
        Kind::Cancel => ("POST", format!("{}:cancel", cancellable(world, &mut works)?), json!({})),
        Kind::DeleteWork => {
            // A request id is forgotten with what it made, so only what was acknowledged is deleted.
            let known = world.ledger.works.iter().filter(|(_, work)| is_answered(work.request));
            let known: Vec<String> = known.map(|(name, _)| name.clone()).collect();
            let fits = |it: &Document| has_ended(it) && known.iter().any(|name| work_in(&it.body) == Some(name));
            ("DELETE", pick(world, &[Job::KIND, Batch::KIND], fits)?.name, Value::Null)
        }
    };
    Some(Request { kind, verb, path, body, works })
}

fn pick(world: &mut World, kinds: &[&str], fits: impl Fn(&Document) -> bool) -> Option<Document> {
    let documents = kinds.iter().flat_map(|kind| world.documents.of(kind)).filter(|document| fits(document));
    world.rng.choice(Vec::from_iter(documents)).cloned()
}

fn cluster_in(world: &mut World, state: &str) -> Option<String> {
    Some(pick(world, &[Cluster::KIND], |cluster| tag_of(cluster, tag::STATE) == state)?.name)
}

fn cancellable(world: &mut World, works: &mut Vec<String>) -> Option<String> {
    let has_work = |it: &Document| ["WORKFLOW", "BATCH", "SUBMIT_JOB"].contains(&tag_of(it, "operationType"));
    let fits = |it: &Document| !has_ended(it) && (it.kind == Job::KIND || has_work(it));
    let target = pick(world, &[Job::KIND, Operation::KIND], fits)?;
    let mut text = target.body;
    if target.kind == Operation::KIND {
        let private: hearth_kernel::operations::Private = serde_json::from_str(&target.private).unwrap();
        let owner = world.documents.get(&private.owner_kind, &private.owner)?;
        text = format!("{}{}", owner.body, owner.private);
    }
    works.extend(world.ledger.works.keys().filter(|name| text.contains(&format!("\"{name}\""))).cloned());
    Some(target.name)
}

fn cluster_config(world: &mut World, workers: u32) -> Value {
    let mut config = json!({"softwareConfig": {"properties": {}}});
    match workers {
        0 => config["softwareConfig"]["properties"]["dataproc:dataproc.allow.zero.workers"] = "true".into(),
        _ => config["workerConfig"] = json!({"numInstances": workers}),
    }
    if world.one_in(3) {
        config["softwareConfig"]["properties"][hearth_model::cluster::CONCURRENCY_PROPERTY] = "1".into();
    }
    match world.rng.u32(..12) {
        0 => config["metastoreConfig"] = json!({"dataprocMetastoreService": METASTORE}),
        1 => config["lifecycleConfig"] = json!({"idleDeleteTtl": "600s"}),
        _ => {}
    }
    config
}

fn template(world: &mut World, kind: Kind, request: usize, works: &mut Vec<String>) -> Option<Value> {
    let placement = if kind == Kind::ManagedWorkflow {
        let workers = if world.one_in(5) { 2 } else { 0 };
        json!({"managedCluster": {"clusterName": "managed", "config": cluster_config(world, workers)}})
    } else {
        cluster_in(world, "RUNNING")?;
        json!({"clusterSelector": {"clusterLabels": {"pool": "a"}}})
    };
    let mut steps = Vec::new();
    for index in 0..world.rng.usize(2..=3) {
        let earlier: Vec<usize> = (0..index).filter(|_| !world.one_in(3)).collect();
        let prerequisites = earlier.iter().map(|index| works[*index].clone()).collect();
        let program = program(world, Work { request, prerequisites, ..Work::default() }, works);
        let ids = Vec::from_iter(earlier.iter().map(|index| format!("step{index}")));
        let step = json!({"stepId": format!("step{index}"), "prerequisiteStepIds": ids, "pysparkJob": program});
        steps.push(step);
    }
    Some(json!({"placement": placement, "jobs": steps, "dagTimeout": world.one_in(4).then_some("600s")}))
}

fn program(world: &mut World, work: Work, works: &mut Vec<String>) -> Value {
    let name = format!("work#{}.{}", work.request, works.len());
    world.ledger.works.insert(name.clone(), work);
    works.push(name.clone());
    json!({"mainPythonFileUri": "gs://code/main.py", "args": [name]})
}
