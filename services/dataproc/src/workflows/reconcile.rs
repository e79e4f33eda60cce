//! One pass over a workflow. All that it does is one commit; the clusters' and jobs' own passes do the rest.

use hearth_aip::{Code, Error, Result};
use hearth_api::dataproc::workflow_node::NodeState;
use hearth_execution::Pass;
use hearth_kernel::operations::Operation;
use hearth_kernel::{Next, Storable, operations};
use hearth_model::cluster::Cluster;
use hearth_model::job::{Job, State};
use hearth_model::workflow::{Command, Seen, StepOutcome, Workflow};
use hearth_store::Write;

use crate::{clusters, jobs};

pub(super) async fn reconcile(pass: &Pass) -> Result<Next> {
    let Some(mut workflow) = pass.find::<Workflow>(&pass.key().name).await? else { return Ok(None) };
    let seen = observe(pass, &workflow).await?;
    let mut operation = pass.get::<Operation>(&pass.key().name).await?;
    let mut writes = Vec::new();
    for command in workflow.plan(&seen, pass.now()) {
        match command {
            Command::Submit { step, job } => match submit(pass, &workflow, &job).await {
                Ok(submission) => writes.extend(submission),
                Err(error) if matches!(error.code, Code::Unavailable | Code::Internal) => return Err(error),
                Err(refusal) => workflow.end_step(&step, &StepOutcome::Failed(refusal.message)),
            },
            Command::CancelJob { job_id } => writes.extend(cancel_job(pass, &workflow, &job_id).await?),
            Command::DeleteCluster => writes.extend(delete_cluster(pass, &mut workflow).await?),
            Command::Finish(result) => operation.finish(result.map(|()| operations::empty())),
        }
    }
    operation.report(&workflow.public);
    if operation.is_changed() {
        writes.push(operation.save()?);
    }
    if operation.public.done {
        writes.push(workflow.delete());
        return pass.commit(writes).await.map(|()| None);
    }
    pass.save(&mut workflow, writes).await?;
    Ok(workflow.deadline())
}

async fn observe(pass: &Pass, workflow: &Workflow) -> Result<Seen> {
    let mut seen = Seen::default();
    if let Some(name) = workflow.awaited_operation() {
        // Only a finished operation can have been deleted.
        seen.cluster_operation =
            pass.find::<Operation>(name).await?.map_or(Some(Ok(())), |operation| operation.outcome());
    }
    for node in workflow.nodes().iter().filter(|node| node.state() == NodeState::Running) {
        let job = pass.find::<Job>(&workflow.private.location.member("jobs", &node.job_id)).await?;
        let outcome = match job.as_ref().map(|job| (job.state(), job.details())) {
            Some((State::Done, _)) => StepOutcome::Succeeded,
            Some((State::Error, details)) => StepOutcome::Failed(details.to_owned()),
            Some((State::Cancelled, _)) => StepOutcome::Cancelled,
            Some(_) => continue,
            None => StepOutcome::Failed("its job was deleted before its outcome was read".to_owned()),
        };
        seen.steps.insert(node.step_id.clone(), outcome);
    }
    Ok(seen)
}

async fn submit(pass: &Pass, workflow: &Workflow, requested: &hearth_api::dataproc::Job) -> Result<[Write; 2]> {
    let cluster = jobs::choose_cluster(pass, &workflow.private.location, requested).await?;
    let (mut job, guard) = jobs::begin_submit(pass, &pass.state.buckets, &cluster, requested).await?;
    if job.cluster_uuid() != workflow.public.cluster_uuid {
        return Err(Error::precondition(format!("Cluster '{}' was deleted and made again", job.cluster_name())));
    }
    job.private.workflow = Some(workflow.name());
    Ok([guard, job.create()?])
}

async fn cancel_job(pass: &Pass, workflow: &Workflow, id: &str) -> Result<Option<Write>> {
    let Some(mut job) = pass.find::<Job>(&workflow.private.location.member("jobs", id)).await? else {
        return Ok(None);
    };
    (job.cancel(pass.now()).is_ok() && job.is_changed()).then(|| job.save()).transpose()
}

async fn delete_cluster(pass: &Pass, workflow: &mut Workflow) -> Result<Vec<Write>> {
    let cluster =
        pass.find::<Cluster>(&workflow.private.location.member("clusters", &workflow.public.cluster_name)).await?;
    let Some(cluster) = cluster.filter(|cluster| cluster.public.cluster_uuid == workflow.public.cluster_uuid) else {
        workflow.deleting_cluster(None);
        return Ok(Vec::new());
    };
    let (operation, writes) = clusters::begin_delete(pass, cluster, std::time::Duration::ZERO).await?;
    workflow.deleting_cluster(Some(operation.name));
    Ok(writes)
}
