//! The one list of job types, and every question that is put to all of them.

use std::path::Path;
use std::time::SystemTime;

use hearth_aip::fields::{Class, Table};
use hearth_aip::location::Location;
use hearth_aip::message::reflect;
use hearth_aip::{Error, Result};
use hearth_api::dataproc;
use hearth_images::Addon;
use hearth_model::batch::Batch;
use hearth_model::cluster::{Cluster, OnDemandDaemon, Software};
use hearth_model::gdc::Application;
use hearth_model::job::Job;
use hearth_model::warm::Role;
use hearth_runtime::UnitSpec;

use crate::config::Properties;
use crate::config::checks::{RESERVED_HADOOP, check_each, check_unreserved, check_variable};
use crate::job_type::JobType;
use crate::job_type::request::missing;
use crate::job_type::workload::Workload;
use crate::node::context::{ClusterContext, JobContext, StorageAccess};
use crate::node::private_folder::PrivateFolder;
use crate::node::sizing::{Host, RequestedSize, Sizing, fit_to_host};
use crate::node::tools;
use crate::{failure, hadoop, hive, metastore, pig, spark, trino};

static JOB_TYPES: &[&dyn JobType] = &[
    &spark::SparkJobs,
    &hadoop::HadoopJobs,
    &hive::HiveJobs,
    &pig::PigJobs,
    // Presto's jobs too.
    &trino::TrinoJobs,
];

/// The API's other types, each with the reason for its refusal.
const REFUSED_TYPES: &[(&str, &str)] = &[("flinkJob", "it has no Flink.")];

/// Submitted work. Reading it checks the part of the request that is its type's.
pub trait ToWorkload {
    fn workload(&self) -> Result<Workload>;
}

impl ToWorkload for dataproc::Job {
    fn workload(&self) -> Result<Workload> {
        for job_type in JOB_TYPES {
            if let Some(workload) = job_type.read(self)? {
                return Ok(workload.without_generations());
            }
        }
        let job = reflect(self)?;
        Err(match REFUSED_TYPES.iter().find(|(name, _)| job.fields().any(|(field, _)| field.json_name() == *name)) {
            Some((name, reason)) => Error::invalid(format!("Hearth refuses {name}: {reason}")),
            None => missing("The job", "a type, such as pysparkJob"),
        })
    }
}

impl ToWorkload for Batch {
    fn workload(&self) -> Result<Workload> {
        spark::requests::batch::workload(&self.public)
    }
}

impl ToWorkload for Application {
    fn workload(&self) -> Result<Workload> {
        spark::requests::application::workload(self)
    }
}

/// The classes of the resources' fields, with those of each type of job.
pub fn field_table() -> Table {
    let mut table = hearth_model::fields::table();
    JOB_TYPES.iter().for_each(|job_type| table.add(job_type.fields()));
    REFUSED_TYPES.iter().for_each(|&(name, reason)| table.add(&[("Job OrderedJob", name, Class::Refused(reason))]));
    table
}

/// Checks a job's fields, without its cluster. Returns the warnings.
pub fn check_job(job: &dataproc::Job) -> Result<Vec<String>> {
    hearth_model::job::check_common_fields(job)?;
    job.workload()?;
    field_table().review(job)
}

/// Refuses a workflow's step that sets a refused field. Returns the warnings.
pub fn review_step(step: &dataproc::OrderedJob) -> Result<Vec<String>> {
    field_table().review(step)
}

/// The new job, in PENDING, placed on `cluster`.
pub fn accept_job(requested: &dataproc::Job, cluster: &Cluster, uuid: &str, now: SystemTime) -> Result<Job> {
    let job = hearth_model::job::place_on(requested, cluster, uuid, now)?;
    check_cluster_runs(&job.public, cluster).map(|()| job)
}

/// Refuses a job whose engine the cluster does not have.
pub fn check_cluster_runs(job: &dataproc::Job, cluster: &Cluster) -> Result<()> {
    let job_type = job.workload()?.job_type;
    let obstacle = if cluster.is_virtual() && !job_type.runs_on_pods() {
        Some("is a virtual cluster, which runs sparkJob, pysparkJob, sparkRJob and sparkSqlJob alone")
    } else {
        job_type.obstacle(cluster)
    };
    obstacle.map_or(Ok(()), |why| Err(Error::precondition(format!("Cluster '{}' {why}.", cluster.public.cluster_name))))
}

/// The new cluster, in CREATING, and the warnings for its operation.
pub fn accept_cluster(
    location: Location,
    requested: &dataproc::Cluster,
    uuid: &str,
    now: SystemTime,
) -> Result<(Cluster, Vec<String>)> {
    let software = Software {
        components: JOB_TYPES.iter().flat_map(|job_type| job_type.components()).copied().collect(),
        property_prefixes: JOB_TYPES.iter().flat_map(|job_type| job_type.property_prefixes()).copied().collect(),
    };
    hearth_model::cluster::accept(location, requested, &software, uuid, now)
}

/// Checks properties with prefixes. The refusal names the key.
pub fn check_cluster_properties(properties: &Properties) -> Result<()> {
    check_each(properties, |key, value| {
        let Some((prefix, name)) = key.split_once(':').filter(|(prefix, name)| !prefix.is_empty() && !name.is_empty())
        else {
            return Err("must have the form prefix:name, as in spark:spark.executor.memory".into());
        };
        match JOB_TYPES.iter().find_map(|job_type| job_type.check_cluster_property(prefix, name, value)) {
            Some(checked) => checked,
            None if prefix.ends_with("-env") => check_variable(name),
            None => check_unreserved(name, &RESERVED_HADOOP),
        }
    })
}

/// Checks properties without prefixes. The refusal names the key. Spark's are checked in a job of any type.
pub fn check_job_properties(properties: &Properties) -> Result<()> {
    check_each(properties, |key, value| {
        check_unreserved(key, &RESERVED_HADOOP).and_then(|()| spark::settings::checks::check_property(key, value))
    })
}

/// Scales a spec to the host, with a warning for each reduction. `properties` have their prefixes.
pub fn size_cluster(requested: &RequestedSize, properties: &Properties, host: &Host) -> (Sizing, Vec<String>) {
    let (sizing, mut warnings) = fit_to_host(requested, host);
    warnings.extend(JOB_TYPES.iter().flat_map(|job_type| job_type.sizing_warnings(properties, &sizing, host)));
    (sizing, warnings)
}

/// Files to write under the cluster's folder before any daemon starts, by relative path. They hold no secret. Those
/// that start with `#!` are programs.
pub fn cluster_files(cluster: &ClusterContext) -> Properties {
    JOB_TYPES.iter().flat_map(|job_type| job_type.cluster_files(cluster)).chain(tools::cluster_files(cluster)).collect()
}

/// The daemon's unit, on `port` or on any free one for 0.
pub fn on_demand_daemon(
    cluster: &ClusterContext,
    daemon: OnDemandDaemon,
    port: u16,
    storage: &StorageAccess,
    work_dir: &Path,
) -> UnitSpec {
    match daemon {
        OnDemandDaemon::Hdfs => hadoop::daemons::hdfs(cluster, port, work_dir),
        OnDemandDaemon::Metastore => metastore::metastore(cluster, port, storage, work_dir),
        OnDemandDaemon::Yarn => hadoop::daemons::yarn(cluster, port, storage, work_dir),
        OnDemandDaemon::Trino => trino::server::server(cluster, port, storage, work_dir),
        OnDemandDaemon::History => spark::history::server(cluster, port, storage, work_dir),
    }
}

/// What must be installed, beside Spark, before a driver on this host starts.
pub fn addon(workload: &Workload) -> Option<Addon> {
    workload.job_type.addon(workload)
}

/// The heap that [`driver`] gives this workload.
pub fn driver_memory_mb(cluster: &ClusterContext, workload: &Workload) -> u64 {
    workload.job_type.driver_memory_mb(cluster, workload)
}

/// The driver's output starts with a warning for each of the job's properties that had to be changed.
pub fn driver(cluster: &ClusterContext, job: &JobContext, workload: &Workload) -> UnitSpec {
    if job.pods.is_some() || cluster.folder != job.work_dir {
        return workload.job_type.driver(cluster, job, workload);
    }
    // A batch on the host is a cluster whose folder is its driver's, so the driver brings that cluster's files.
    let mut folder = PrivateFolder::new(&job.work_dir);
    let cluster = ClusterContext { folder: folder.path.join("cluster"), ..cluster.clone() };
    for (path, content) in cluster_files(&cluster) {
        folder.add(&format!("cluster/{path}"), content);
    }
    let mut spec = workload.job_type.driver(&cluster, job, workload);
    spec.files.extend(folder.files);
    spec
}

/// The roles in which the cluster's warm JVMs can serve this job.
pub fn warm_roles(cluster: &ClusterContext, job: &JobContext, workload: &Workload) -> Vec<Role> {
    workload.job_type.warm_roles(cluster, job, workload)
}

/// The cause of a failure, in a few lines and with any advice, from the end of a failed driver's output.
pub fn failure_cause(output_tail: &str) -> Option<String> {
    failure::cause(output_tail, |cause| JOB_TYPES.iter().find_map(|job_type| job_type.advice(cause)))
}
