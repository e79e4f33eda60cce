//! Warm JVMs, and the way from a job's command to one of them.
//!
//! A driver or an executor is started as `hearth java`, which has a warm JVM that fits do its work, and otherwise
//! becomes the cold JVM. So a job's unit ends, fails and is stopped in the same way either way.

mod command_line;
mod invocation;

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::Path;

use hearth_images::Engine;
use hearth_model::warm::{Kind, Role};
use hearth_runtime::{Start, UnitSpec};

pub use self::invocation::{Command, Invocation};
pub use super::driver::brings_no_code;
use super::settings::checks::WARM_PROPERTY;
use super::{SparkJobs, driver, settings};
use crate::config::formats::{shell_word, shell_words};
use crate::config::{MIB, Properties, size_mb, text};
use crate::job_type::workload::{Program, Workload};
use crate::jvm;
use crate::node::context::{ClusterContext, JobContext, StorageAccess};
use crate::node::home;

/// Under the cluster's folder: what workers take for Java's home.
const LAUNCHER: &str = "launcher";
const WARM_UP: &str = include_str!("../../../python/warm_up.py");

/// Reads a size such as `512m` or `4g`.
pub fn budget_mb(size: &str) -> Result<u64, String> {
    size_mb(size, MIB).ok_or_else(|| "must be a size such as 512m or 4g, or 0".to_owned())
}

/// The kinds of warm JVM that the cluster's ordinary jobs use. A kind changes with whatever its JVMs are started with.
pub fn kinds(cluster: &ClusterContext) -> Vec<Kind> {
    let roles = [Role::Driver].into_iter().chain((cluster.sizing.workers > 0).then_some(Role::Executor));
    let kind = |role| {
        let (java, mut hasher) = (ordinary_jvm(cluster, role)?, DefaultHasher::new());
        (java.argv(), java.env).hash(&mut hasher);
        Some(Kind { role, version: hasher.finish() })
    };
    roles.filter_map(kind).collect()
}

/// Those of the roles whose warm JVMs the job fits.
pub(super) fn roles(cluster: &ClusterContext, job: &JobContext, workload: &Workload) -> Vec<Role> {
    let may_be_warm = job.pods.is_none() && !matches!(workload.program, Program::R { .. });
    let fits = |warm| Invocation::of_driver(&driver::prepare(cluster, job, workload)).can_run_in(&warm);
    if !may_be_warm || is_off(&workload.properties) || !ordinary_jvm(cluster, Role::Driver).is_some_and(fits) {
        return Vec::new();
    }
    let executors = |cluster, workload| {
        let mut properties = settings::of_job_on_host(cluster, job, workload, &Properties::new()).0;
        properties.retain(|key, _| shapes_executors(key) || key == "spark.executor.memory");
        properties
    };
    let ordinary = (plain(cluster), ordinary_workload());
    let has_executors = job.master_url.is_some() && executors(cluster, workload) == executors(&ordinary.0, &ordinary.1);
    [Role::Driver].into_iter().chain(has_executors.then_some(Role::Executor)).collect()
}

/// `client` is the `hearth java` command, up to Java's own.
pub fn hand_over(mut driver: UnitSpec, client: Vec<String>) -> UnitSpec {
    driver.argv.splice(..0, client);
    driver.files.insert(".hearth/verdict".into(), String::new());
    driver
}

/// The program, by its path under the cluster's folder, that workers start executors with.
pub fn launcher(cluster: &ClusterContext, client: &[String]) -> Option<(String, String)> {
    let java = [vec![text(cluster.install.java_home.join("bin/java"))], jvm::class_data(cluster)].concat();
    let (home, program) = (shell_word(&text(&cluster.install.java_home)), shell_word(client.first()?));
    let (client, java) = (shell_words(client), shell_words(&java));
    // A cluster outlives its server, whose program may be gone. Some other shells drop variables with dots in their names.
    let script = format!(
        "#!/usr/bin/env bash\nexport JAVA_HOME={home}\n\
         test -x {program} && exec {client} {java} \"$@\"\nexec {java} \"$@\"\n"
    );
    cluster.customization.is_none().then(|| (format!("{LAUNCHER}/bin/java"), script))
}

/// Has a worker use the cluster's [`launcher`].
pub fn with_launcher(cluster: &ClusterContext, mut worker: UnitSpec) -> UnitSpec {
    worker.env.insert("JAVA_HOME".into(), text(cluster.folder.join(LAUNCHER)));
    worker
}

/// A warm JVM, or `None` for a cluster that can have none. With a `warm_up` bucket, it first runs a job of Hearth's.
pub fn unit(
    cluster: &ClusterContext,
    role: Role,
    work_dir: &Path,
    warm_up: Option<(&StorageAccess, &str)>,
) -> Option<UnitSpec> {
    let mut java = warm_jvm(cluster, role, work_dir)?;
    let mut files = Properties::from([("conf/.keep".into(), String::new())]);
    if let Some((storage, bucket)) = warm_up {
        let job = JobContext { storage: storage.clone(), ..warm_up_job(work_dir) };
        // None of the cluster's daemons is to start for this, and none of its settings to take effect but its time
        // zone and locale, which classes note as they load.
        let mut alone = ClusterContext { ports: Default::default(), ..cluster.clone() };
        alone.properties.retain(|key, _| home::is_sparks_region(key));
        let program = Program::Python { uri: text(work_dir.join(".hearth/warm_up.py")) };
        let workload = Workload { args: vec![format!("gs://{bucket}/")], ..Workload::new(&SparkJobs, program) };
        let driver = driver::prepare(&alone, &job, &workload);
        let command = Invocation::of_driver(&driver).command(work_dir);
        files.extend(driver.files);
        files.insert(".hearth/warm_up.py".into(), WARM_UP.into());
        files.insert("warm-up.json".into(), serde_json::to_string(&command).ok()?);
        java.arguments.push("warm-up.json".into());
    }
    Some(UnitSpec { argv: java.argv(), env: java.env, files, start: Start::Warm, pod: None })
}

/// The JVM of an ordinary job, less what each job has its own of.
fn warm_jvm(cluster: &ClusterContext, role: Role, work_dir: &Path) -> Option<Invocation> {
    if cluster.customization.is_some() || is_off(&cluster.section("spark")) {
        return None;
    }
    let (cluster, workload) = (plain(cluster), ordinary_workload());
    let master_url = (cluster.sizing.workers > 0).then(|| "spark://master".into());
    let job = JobContext { master_url, ..warm_up_job(work_dir) };
    let mut java = Invocation::of_driver(&driver::prepare(&cluster, &job, &workload));
    if role == Role::Executor {
        let properties = settings::of_job_on_host(&cluster, &job, &workload, &Properties::new()).0;
        as_executor(&mut java, &cluster, size_mb(properties.get("spark.executor.memory")?, MIB)?);
    }
    java.options.retain(|option| invocation::late_property(option).is_none());
    java.options.push(format!("-D{}={}", invocation::TEMPORARY, text(work_dir.join("tmp"))));
    java.options.extend(access_options(cluster.install.engine));
    (java.main, java.arguments) = (invocation::WARM_CLASS.into(), Vec::new());
    java.folders = vec![text(work_dir.join("conf"))];
    Some(java)
}

fn warm_up_job(work_dir: &Path) -> JobContext {
    JobContext {
        id: "warm-up".into(),
        unit: "warm-up".into(),
        work_dir: work_dir.to_owned(),
        storage_folder: String::new(),
        master_url: None,
        storage: StorageAccess { endpoint: String::new(), token: String::new(), authority: None },
        pods: None,
    }
}

fn ordinary_jvm(cluster: &ClusterContext, role: Role) -> Option<Invocation> {
    warm_jvm(cluster, role, Path::new("/work"))
}

fn ordinary_workload() -> Workload {
    Workload::new(&SparkJobs, Program::Python { uri: String::new() })
}

fn is_off(properties: &Properties) -> bool {
    properties.get(WARM_PROPERTY).is_some_and(|value| value.trim().eq_ignore_ascii_case("false"))
}

/// The cluster without the options, class paths and libraries that it gives to JVMs, which may be or load code.
fn plain(cluster: &ClusterContext) -> ClusterContext {
    let mut plain = cluster.clone();
    let shapes_jvms = |key: &str| shapes_executors(&key.replace("spark.driver.", "spark.executor."));
    plain.properties.retain(|key, _| !key.strip_prefix("spark:").is_some_and(shapes_jvms));
    plain
}

fn shapes_executors(key: &str) -> bool {
    ["spark.executor.extra", "spark.executor.defaultJavaOptions", "spark.executorEnv."]
        .iter()
        .any(|start| key.starts_with(start))
}

/// Turns a driver's options into those that a worker gives an executor.
fn as_executor(java: &mut Invocation, cluster: &ClusterContext, memory_mb: u64) {
    let drivers_own = ["-Xmx", "-XX:+UseParallelGC", "-XX:MetaspaceSize"];
    java.options.retain(|option| !drivers_own.iter().chain(jvm::COORDINATING).any(|start| option.starts_with(start)));
    let sparks_own = ["-Djava.net.preferIPv6Addresses=false", "-Djdk.reflect.useDirectMethodHandle=false"];
    java.options.extend(jvm::computing(cluster).iter().chain(&sparks_own).map(ToString::to_string));
    java.options
        .extend((cluster.install.engine == Engine::Spark41).then(|| "--add-modules=jdk.incubator.vector".to_owned()));
    java.options.push(format!("-Xmx{memory_mb}m"));
}

/// What `hearth.Resident` needs to change its process's folder, environment and output.
fn access_options(engine: Engine) -> impl Iterator<Item = String> {
    let packages = ["java.base/sun.nio.fs", "java.base/java.security", "java.sql/java.sql"];
    let packages = packages.map(|name| format!("--add-opens={name}=ALL-UNNAMED"));
    let on_java_17 = ["--add-modules=jdk.incubator.foreign", "--enable-native-access=ALL-UNNAMED"];
    packages.into_iter().chain(on_java_17.into_iter().filter(move |_| engine != Engine::Spark41).map(String::from))
}
