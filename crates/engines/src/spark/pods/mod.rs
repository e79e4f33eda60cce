//! Spark on Kubernetes. The driver is a pod in client mode, and makes its executors' pods itself.

mod manifests;

use hearth_images::Engine;
use hearth_runtime::{UnitSpec, pod};

use self::manifests::IMAGE;
use super::r;
use crate::config::{MIB, Properties, properties_of, size_mb, text, under};
use crate::job_type::workload::Workload;
use crate::node::context::{ClusterContext, PodContext};
use crate::node::private_folder::PrivateFolder;

const ENTRYPOINT: &str = "/opt/hearth/entrypoint";
const DEFAULT_DRIVER_MB: u64 = 1024;
/// The driver's variables that executors have from their image or from Spark.
const DRIVER_ONLY: [&str; 3] = ["PATH", "JAVA_HOME", "SPARK_CONF_DIR"];

impl PodContext {
    /// The workload's properties over the cluster's, placed on Kubernetes, with a warning for each that is ignored.
    pub(crate) fn properties(&self, cluster: &ClusterContext, workload: &Workload) -> (Properties, Vec<String>) {
        let mut properties = properties_of([
            (IMAGE, &self.image),
            ("spark.kubernetes.authenticate.driver.serviceAccountName", &self.service_account),
            // Pods have no shuffle service, so dynamic allocation needs this.
            ("spark.dynamicAllocation.shuffleTracking.enabled", "true"),
        ]);
        for (kind, entries) in [("label", &workload.pod_labels), ("annotation", &workload.pod_annotations)] {
            for (part, (key, value)) in entries.iter().flat_map(|entry| [("driver", entry), ("executor", entry)]) {
                properties.insert(format!("spark.kubernetes.{part}.{kind}.{key}"), value.clone());
            }
        }
        properties.extend(cluster.section("spark"));
        properties.extend(workload.properties.clone());
        properties.extend(workload.container_image.clone().map(|image| (IMAGE.to_owned(), image)));

        let mut warnings = self.warnings.clone();
        properties.retain(|key, value| {
            let reason = match (key.as_str(), value.trim()) {
                ("spark.master", master) if master == "local" || master.starts_with("local[") => return true,
                ("spark.master", "yarn") | ("spark.submit.deployMode", _) => return false,
                ("spark.master", _) => "a job runs on its own target",
                ("spark.kubernetes.namespace", namespace) if namespace != self.namespace => "the resource sets it",
                ("spark.shuffle.service.enabled", "true") => "executors serve their own shuffle files",
                _ => return true,
            };
            warnings.push(format!("{key}={value} is ignored: {reason}."));
            false
        });
        let api_server = properties.get("spark.kubernetes.driver.master").unwrap_or(&self.api_server);
        let master = format!("k8s://{api_server}");
        properties.entry("spark.master".into()).or_insert(master);
        let memory = format!("{}m", driver_memory_mb(&properties));
        properties.extend(properties_of([
            ("spark.driver.memory", &memory),
            ("spark.kubernetes.namespace", &self.namespace),
            // It becomes the owner of its executors.
            ("spark.kubernetes.driver.pod.name", &pod::name(&self.unit)),
            // The map would hold the job's token, which executors have from its Secret.
            ("spark.kubernetes.executor.disableConfigMap", "true"),
            (&format!("spark.kubernetes.executor.label.{}", pod::UNIT_LABEL), &self.unit),
        ]));
        (properties, warnings)
    }

    /// Gives executors the driver's variables, the files that are in `folder` so far, and the dependency images' files.
    pub(crate) fn prepare_executors(
        &self,
        properties: &mut Properties,
        env: &Properties,
        workload: &Workload,
        folder: &mut PrivateFolder,
    ) {
        for (name, value) in env.iter().filter(|(name, _)| !DRIVER_ONLY.contains(&name.as_str())) {
            properties.entry(format!("spark.executorEnv.{name}")).or_insert_with(|| pod::literal(value));
        }
        let mut template = manifests::executor(properties, workload);
        pod::equip(&mut template, &self.unit, folder.files.keys());
        let path = folder.add("executor.json", template.to_string());
        properties.insert("spark.kubernetes.executor.podTemplateFile".into(), text(path));
    }
}

pub(crate) fn driver_memory_mb(properties: &Properties) -> u64 {
    properties.get("spark.driver.memory").and_then(|size| size_mb(size, MIB)).unwrap_or(DEFAULT_DRIVER_MB)
}

pub(crate) fn as_pod(mut spec: UnitSpec, engine: Engine, properties: &Properties, workload: &Workload) -> UnitSpec {
    spec.argv.insert(0, ENTRYPOINT.into());
    // The entrypoint refuses an image that lacks these, and says how to write one that has them.
    let (mut needs, mut flags) = (engine.name().to_owned(), format!("--engine {}", engine.base().name()));
    if let Some(addon) = r::addon(workload) {
        needs += &format!(" {}", addon.name());
        flags += &format!(" --with-{}", addon.name());
    }
    spec.env.extend(properties_of([("HEARTH_IMAGE_NEEDS", &needs), ("HEARTH_IMAGE_FLAGS", &flags)]));
    spec.env.extend(under(properties, "spark.kubernetes.driverEnv."));
    UnitSpec { pod: Some(manifests::driver(properties, workload)), ..spec }
}
