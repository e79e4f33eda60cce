//! From a unit's spec to its Pod and Secret.

use std::io;

use hearth_runtime::pod::{self, UNIT_LABEL, literal};
use hearth_runtime::{Start, UnitSpec, validate};
use serde_json::{Map, Value, json};

use crate::kubernetes::object::{CLAIM_ANNOTATION, FINALIZER, RUNTIME_LABEL, SCHEDULING_GATE};

const MAX_SECRET_BYTES: usize = 1 << 20;
const MAX_LABEL_BYTES: usize = 63;
const DOWNWARD: [(&str, &str); 2] = [("HEARTH_POD_NAME", "metadata.name"), ("HEARTH_POD_IP", "status.podIP")];

pub struct Manifests {
    pub pod: Value,
    pub secret: Option<Value>,
}

/// Refuses a spec that is not meant for a pod, or whose Pod has the wrong shape where it is to be filled in.
pub fn check(spec: &UnitSpec) -> io::Result<()> {
    let invalid = |message: &str| Err(io::Error::new(io::ErrorKind::InvalidInput, message));
    validate::spec(spec)?;
    if spec.start != Start::Now {
        return invalid("start: a pod cannot wait for a first connection");
    }
    let Some(pod) = &spec.pod else { return invalid("pod: a unit on Kubernetes needs one") };
    let main = &pod["spec"]["containers"][0];
    if !main["image"].is_string() {
        return invalid("pod: spec.containers[0].image is missing");
    }
    let metadata = &pod["metadata"];
    let maps = [metadata, &metadata["labels"], &metadata["annotations"]];
    if !maps.iter().all(|map| map.is_null() || map.is_object()) {
        return invalid("pod: metadata, its labels and its annotations must be objects");
    }
    let lists = [&metadata["finalizers"], &pod["spec"]["schedulingGates"], &main["env"]];
    if !lists.iter().all(|list| list.is_null() || list.is_array()) {
        return invalid("pod: finalizers, schedulingGates and env must be lists");
    }
    Ok(())
}

/// The spec has passed [`check`]. An error says why the unit cannot start.
pub fn build(id: &str, spec: &UnitSpec, runtime: &str, claim: &str) -> Result<Manifests, String> {
    let size: usize = spec.files.values().map(String::len).sum();
    if size > MAX_SECRET_BYTES {
        return Err(format!("its files are {size} bytes together, and a Kubernetes Secret holds at most 1 MiB"));
    }
    if id.len() > MAX_LABEL_BYTES {
        return Err(format!("its id is longer than the {MAX_LABEL_BYTES} characters of a Kubernetes label"));
    }
    if spec.argv.is_empty() {
        return Err("argv is empty".into());
    }
    let identify = |object: &mut Value, kind: &str| {
        object["apiVersion"] = "v1".into();
        object["kind"] = kind.into();
        let metadata = &mut object["metadata"];
        metadata["name"] = pod::name(id).into();
        metadata["labels"][UNIT_LABEL] = id.into();
        metadata["labels"][RUNTIME_LABEL] = runtime.into();
        metadata["annotations"][CLAIM_ANNOTATION] = claim.into();
    };
    let secret = (!spec.files.is_empty()).then(|| {
        let files: Map<_, _> = spec.files.iter().map(|(path, text)| (pod::secret_key(path), json!(text))).collect();
        let mut secret = json!({"stringData": files, "immutable": true});
        identify(&mut secret, "Secret");
        secret
    });

    let mut pod = spec.pod.clone().unwrap_or_default();
    pod::equip(&mut pod, id, spec.files.keys());
    identify(&mut pod, "Pod");
    append(&mut pod["metadata"]["finalizers"], FINALIZER.into());
    let pod_spec = &mut pod["spec"];
    append(&mut pod_spec["schedulingGates"], json!({"name": SCHEDULING_GATE}));
    pod_spec["restartPolicy"] = "Never".into();
    // As process 1, the program would be deaf to any signal that it has no handler for, and would reap no orphans.
    if pod_spec["shareProcessNamespace"].is_null() && pod_spec["hostPID"] != true {
        pod_spec["shareProcessNamespace"] = true.into();
    }
    let main = &mut pod_spec["containers"][0];
    main["command"] = spec.argv.iter().map(|argument| literal(argument)).collect();
    main["args"] = Value::Null;
    main["env"] = environment(&main["env"], spec);
    Ok(Manifests { pod, secret })
}

/// A name that is given twice takes its value from the runtime first, then from the spec, then from the manifest.
fn environment(given: &Value, spec: &UnitSpec) -> Value {
    let is_downward = |name: &str| DOWNWARD.iter().any(|(own, _)| *own == name);
    let downward = DOWNWARD.map(|(name, path)| json!({"name": name, "valueFrom": {"fieldRef": {"fieldPath": path}}}));
    let from_spec = spec.env.iter().filter(|(name, _)| !is_downward(name));
    let from_spec = from_spec.map(|(name, value)| json!({"name": name, "value": literal(value)}));
    let is_replaced = |name: &str| is_downward(name) || spec.env.contains_key(name);
    let kept = given.as_array().into_iter().flatten().filter(|entry| !entry["name"].as_str().is_some_and(is_replaced));
    // The manifest's come last, since an entry may refer only to earlier ones.
    downward.into_iter().chain(from_spec).chain(kept.cloned()).collect()
}

fn append(list: &mut Value, item: Value) {
    match list {
        Value::Array(items) => items.push(item),
        other => *other = json!([item]),
    }
}
