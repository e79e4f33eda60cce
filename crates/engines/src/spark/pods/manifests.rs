//! The pods of a driver and of its executors, from Spark's own `spark.kubernetes.*` properties.

use hearth_runtime::pod;
use serde_json::{Value, json};

use crate::config::{MIB, Properties, size_mb, under};
use crate::job_type::workload::{Program, Workload};

pub(crate) const IMAGE: &str = "spark.kubernetes.container.image";
/// The `spark` user of Dataproc's images, and of Hearth's.
const USER: u32 = 1099;
/// What is copied from a dependency image.
const DEPENDENCIES: &str = "/dependencies/.";
const LEAST_OVERHEAD_MB: u64 = 384;

/// What `spark-submit` would make in cluster mode.
pub(crate) fn driver(properties: &Properties, workload: &Workload) -> Value {
    let get = |key: &str| properties.get(&format!("spark.kubernetes.{key}"));
    let all = |start: &str| under(properties, &format!("spark.kubernetes.{start}."));
    let cores = get("driver.request.cores").or(properties.get("spark.driver.cores")).map_or("1", String::as_str);
    let memory = format!("{}Mi", driver_pod_mb(properties, workload));
    let mut resources = json!({"requests": {"cpu": cores, "memory": memory}, "limits": {"memory": memory}});
    if let Some(cores) = get("driver.limit.cores") {
        resources["limits"]["cpu"] = json!(cores);
    }

    // Executors reach the driver by its address, so it needs neither a Service nor the cluster's DNS.
    let mut env =
        vec![json!({"name": "SPARK_LOCAL_HOSTNAME", "valueFrom": {"fieldRef": {"fieldPath": "status.podIP"}}})];
    env.extend(all("driver.secretKeyRef").iter().map(|(name, source)| {
        let (secret, key) = source.split_once(':').unwrap_or((source, ""));
        json!({"name": name, "valueFrom": {"secretKeyRef": {"name": secret, "key": key}}})
    }));
    let (volumes, mounts): (Vec<Value>, Vec<Value>) = volumes(&all("driver.volumes"), &all("driver.secrets")).unzip();
    let pull_secrets = get("container.image.pullSecrets").into_iter().flat_map(|names| names.split(','));
    let (mut labels, mut selector) = (all("driver.label"), all("node.selector"));
    labels.insert("spark-role".into(), "driver".into());
    selector.extend(all("driver.node.selector"));

    let mut pod = base("driver", properties, workload, resources);
    pod["metadata"] = json!({"labels": labels, "annotations": all("driver.annotation")});
    let spec = &mut pod["spec"];
    spec["serviceAccountName"] = json!(get("authenticate.driver.serviceAccountName"));
    spec["schedulerName"] = json!(get("driver.scheduler.name").or(get("scheduler.name")));
    spec["imagePullSecrets"] = pull_secrets.map(|name| json!({"name": name.trim()})).collect();
    (spec["nodeSelector"], spec["volumes"]) = (json!(selector), volumes.into());
    (spec["containers"][0]["env"], spec["containers"][0]["volumeMounts"]) = (env.into(), mounts.into());
    pod
}

/// The template that Spark fills in for each executor.
pub(crate) fn executor(properties: &Properties, workload: &Workload) -> Value {
    // For the init containers. Spark replaces the main one's.
    let resources = json!({"requests": {"cpu": "10m", "memory": "64Mi"}, "limits": {"memory": "256Mi"}});
    let mut pod = base("executor", properties, workload, resources);
    // Only the driver has anything to ask of the API server.
    pod["spec"]["automountServiceAccountToken"] = false.into();
    pod
}

/// Meets Kubernetes' `restricted` security standard.
fn base(part: &str, properties: &Properties, workload: &Workload, resources: Value) -> Value {
    let container = |name: &str, image: Option<&String>| {
        json!({
            "name": name,
            "image": image,
            "imagePullPolicy": properties.get(&format!("{IMAGE}.pullPolicy")).map_or("IfNotPresent", String::as_str),
            "resources": resources,
            "securityContext": {"allowPrivilegeEscalation": false, "capabilities": {"drop": ["ALL"]}},
        })
    };
    let copies = workload.dependency_images.iter().enumerate().map(|(index, image)| {
        let mut copy = container(&format!("dependencies-{}", index + 1), Some(image));
        copy["command"] = json!(["cp", "-Rf", DEPENDENCIES, pod::WORK_DIR]);
        copy["volumeMounts"] = json!([{"name": pod::WORK_VOLUME, "mountPath": pod::WORK_DIR}]);
        copy
    });
    let image = properties.get(&format!("spark.kubernetes.{part}.container.image")).or(properties.get(IMAGE));
    json!({
        "apiVersion": "v1",
        "kind": "Pod",
        "spec": {
            "securityContext": {
                "runAsUser": USER,
                "runAsGroup": USER,
                "fsGroup": USER,
                "runAsNonRoot": true,
                "seccompProfile": {"type": "RuntimeDefault"},
            },
            "enableServiceLinks": false,
            "initContainers": copies.collect::<Value>(),
            "containers": [container(&format!("spark-kubernetes-{part}"), image)],
        },
    })
}

/// The heap, and what Spark allows beside it.
fn driver_pod_mb(properties: &Properties, workload: &Workload) -> u64 {
    let heap = super::driver_memory_mb(properties);
    let factor = ["spark.driver.memoryOverheadFactor", "spark.kubernetes.memoryOverheadFactor"]
        .iter()
        .find_map(|key| properties.get(*key)?.trim().parse().ok())
        .unwrap_or(if matches!(workload.program, Program::Python { .. }) { 0.4 } else { 0.1 });
    let asked = properties.get("spark.driver.memoryOverhead").and_then(|size| size_mb(size, MIB));
    heap.saturating_add(asked.unwrap_or(((heap as f64 * factor) as u64).max(LEAST_OVERHEAD_MB)))
}

/// Each volume with its mount, from `TYPE.NAME.mount.*` and `TYPE.NAME.options.*`, and from Secrets' names.
fn volumes<'a>(settings: &'a Properties, secrets: &'a Properties) -> impl Iterator<Item = (Value, Value)> + 'a {
    let declared = settings.iter().filter_map(|(key, path)| {
        let (kind, name) = key.strip_suffix(".mount.path")?.split_once('.')?;
        let own = under(settings, &format!("{kind}.{name}."));
        let read_only = own.get("mount.readOnly").is_some_and(|flag| flag.trim() == "true");
        let mount =
            json!({"name": name, "mountPath": path, "readOnly": read_only, "subPath": own.get("mount.subPath")});
        Some((json!({"name": name, kind: under(&own, "options.")}), mount))
    });
    declared.chain(secrets.iter().enumerate().map(|(index, (secret, path))| {
        let name = format!("secret-{index}");
        (json!({"name": name, "secret": {"secretName": secret}}), json!({"name": name, "mountPath": path}))
    }))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::properties_of;
    use crate::spark::SparkJobs;

    #[test]
    fn sparks_driver_properties_shape_the_pod() {
        let properties = properties_of([
            (IMAGE, "mine:1"),
            ("spark.driver.memory", "2g"),
            ("spark.kubernetes.node.selector.disk", "ssd"),
            ("spark.kubernetes.executor.node.selector.pool", "big"),
            ("spark.kubernetes.driver.secretKeyRef.PASSWORD", "db:key"),
            ("spark.kubernetes.driver.volumes.persistentVolumeClaim.data.mount.path", "/data"),
            ("spark.kubernetes.driver.volumes.persistentVolumeClaim.data.options.claimName", "claim"),
        ]);
        let mut workload = Workload::new(&SparkJobs, Program::Python { uri: "a.py".into() });
        workload.dependency_images = vec!["first".into(), "second".into()];
        let spec = &driver(&properties, &workload)["spec"];
        let main = &spec["containers"][0];
        assert_eq!((&main["image"], &main["resources"]["limits"]), (&json!("mine:1"), &json!({"memory": "2867Mi"})));
        assert_eq!(spec["nodeSelector"], json!({"disk": "ssd"}));
        assert_eq!(main["env"][1]["valueFrom"], json!({"secretKeyRef": {"name": "db", "key": "key"}}));
        assert_eq!(spec["volumes"], json!([{"name": "data", "persistentVolumeClaim": {"claimName": "claim"}}]));
        assert_eq!(spec["initContainers"][1]["image"], "second");
    }
}
