use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::Read;
use std::path::Path;
use std::time::SystemTime;

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::archive::{Entry, Layer, write};

const NAME: &str = "localhost/test:1";

fn long_path() -> String {
    format!("home/{}", "é".repeat(100))
}

fn layers(prefix: &Path) -> [Layer; 2] {
    let (script, jar) = (prefix.join("script"), prefix.join("jar"));
    fs::write(&script, format!("#!{}/python", prefix.display())).unwrap();
    fs::write(&jar, [7; 1000]).unwrap();
    [
        Layer::from([
            ("home".into(), Entry::Folder { mode: 0o1777, owner: 9 }),
            (long_path(), Entry::Link("../jar".into())),
            ("script".into(), Entry::Relocated { file: script, from: prefix.into(), to: "/o" }),
        ]),
        Layer::from([("jar".into(), Entry::File(jar))]),
    ]
}

fn unpack(archive: &[u8]) -> BTreeMap<String, (tar::Header, Vec<u8>)> {
    let mut files = BTreeMap::new();
    for entry in tar::Archive::new(archive).entries().unwrap() {
        let (mut entry, mut content) = (entry.unwrap(), Vec::new());
        entry.read_to_end(&mut content).unwrap();
        files.insert(entry.path().unwrap().display().to_string(), (entry.header().clone(), content));
    }
    files
}

fn archive_of(folder: &Path, layers: &[Layer]) -> Vec<u8> {
    write(&folder.join("out"), &NAME.parse().unwrap(), &json!({"User": "9"}), layers).unwrap();
    fs::read(folder.join("out")).unwrap()
}

#[test]
fn every_descriptor_leads_to_its_content() {
    let folder = tempfile::tempdir().unwrap();
    let files = unpack(&archive_of(folder.path(), &layers(folder.path())));
    let parse = |bytes: &[u8]| serde_json::from_slice::<Value>(bytes).unwrap();
    let blob = |descriptor: &Value| {
        let digest = descriptor["digest"].as_str().unwrap().strip_prefix("sha256:").unwrap();
        let (_, content) = &files[&format!("blobs/sha256/{digest}")];
        assert_eq!(hex::encode(Sha256::digest(content)), digest);
        assert_eq!(descriptor["size"], content.len());
        content
    };

    let index = parse(&files["index.json"].1);
    assert_eq!(index["manifests"][0]["annotations"]["io.containerd.image.name"], NAME);
    let manifest = parse(blob(&index["manifests"][0]));
    let config = parse(blob(&manifest["config"]));
    assert_eq!(config["config"]["User"], "9");
    let docker = parse(&files["manifest.json"].1);
    let [first, second] = [0, 1].map(|number| {
        let layer = &manifest["layers"][number];
        assert_eq!(config["rootfs"]["diff_ids"][number], layer["digest"]);
        assert_eq!(&files[docker[0]["Layers"][number].as_str().unwrap()].1, blob(layer));
        unpack(blob(layer))
    });
    assert_eq!((first["home"].0.mode().unwrap(), first["home"].0.uid().unwrap()), (0o1777, 9));
    assert_eq!(first[&long_path()].0.link_name().unwrap().unwrap(), Path::new("../jar"));
    assert_eq!(first["script"].1, b"#!/o/python");
    assert_eq!(second["jar"].1, [7; 1000]);
}

#[test]
fn the_bytes_depend_on_neither_the_folder_nor_the_time() {
    let [one, other] = ["a", "longer"].map(|prefix| tempfile::TempDir::with_prefix(prefix).unwrap());
    let older = layers(other.path());
    File::open(other.path().join("jar")).unwrap().set_modified(SystemTime::UNIX_EPOCH).unwrap();
    assert!(archive_of(one.path(), &layers(one.path())) == archive_of(other.path(), &older));
}

#[test]
fn a_failure_leaves_the_output_as_it_was() {
    let folder = tempfile::tempdir().unwrap();
    let (output, name) = (folder.path().join("out"), NAME.parse().unwrap());
    fs::write(&output, "earlier").unwrap();
    let broken = Layer::from([("lost".into(), Entry::File(folder.path().join("missing")))]);
    assert!(write(&output, &name, &json!({}), &[broken]).unwrap_err().to_string().starts_with("/lost: "));
    assert!(write(folder.path(), &name, &json!({}), &[]).unwrap_err().to_string().contains("not a regular file"));
    assert_eq!(fs::read(output).unwrap(), b"earlier");
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);
}
