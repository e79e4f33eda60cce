//! How a unit's files reach a pod. A unit that makes pods of its own gives them its files in the same way.

use std::fmt::Write;

use serde_json::{Value, json};

/// The working folder of every unit that is a pod.
pub const WORK_DIR: &str = "/work";
/// The volume that holds [`WORK_DIR`].
pub const WORK_VOLUME: &str = "hearth-work";
/// The label whose value is a unit's id, on its pod and on whatever is to be removed with it.
pub const UNIT_LABEL: &str = "hearth.local/unit";
const FILES_VOLUME: &str = "hearth-files";
const FILES_DIR: &str = "/hearth-files";

/// The name of a unit's pod, and of the Secret that holds its files.
pub fn name(id: &str) -> String {
    format!("hearth-{id}")
}

/// The key of a file in that Secret.
pub fn secret_key(path: &str) -> String {
    path.bytes().fold(String::from("f"), |mut key, byte| {
        if byte.is_ascii_alphanumeric() || b"-.".contains(&byte) {
            key.push(byte.into());
        } else {
            let _ = write!(key, "_{byte:02x}");
        }
        key
    })
}

/// Labels a Pod as the unit's, and gives its first container a writable working folder that has these of the unit's
/// files before any other init container runs.
pub fn equip<'a>(pod: &mut Value, id: &str, paths: impl IntoIterator<Item = &'a String>) {
    let items: Vec<Value> = paths.into_iter().map(|path| json!({"key": secret_key(path), "path": path})).collect();
    let work = json!({"name": WORK_VOLUME, "mountPath": WORK_DIR});
    pod["metadata"]["labels"][UNIT_LABEL] = id.into();
    let spec = &mut pod["spec"];
    put_first(&mut spec["volumes"], json!({"name": WORK_VOLUME, "emptyDir": {}}));
    if !items.is_empty() {
        let secret = json!({"secretName": name(id), "items": items, "defaultMode": 0o440});
        put_first(&mut spec["volumes"], json!({"name": FILES_VOLUME, "secret": secret}));
        let main = &spec["containers"][0];
        let copy = json!({
            "name": FILES_VOLUME,
            "image": main["image"],
            "imagePullPolicy": main["imagePullPolicy"],
            "resources": main["resources"],
            "securityContext": main["securityContext"],
            // The kubelet keeps the files themselves under this name, and links to them from the volume's top.
            "command": ["cp", "-R", format!("{FILES_DIR}/..data/."), WORK_DIR],
            "volumeMounts": [work, {"name": FILES_VOLUME, "mountPath": FILES_DIR}],
        });
        put_first(&mut spec["initContainers"], copy);
    }
    if let Some(main) = spec["containers"].get_mut(0) {
        main["workingDir"] = WORK_DIR.into();
        put_first(&mut main["volumeMounts"], work);
    }
}

/// Kubernetes expands `$(NAME)` in a container's command, arguments and variables.
pub fn literal(text: &str) -> String {
    text.replace('$', "$$")
}

fn put_first(list: &mut Value, item: Value) {
    match list {
        Value::Array(items) => items.insert(0, item),
        other => *other = json!([item]),
    }
}
