//! Writes an OCI image layout as one tar file, in a single pass. The same layers give the same bytes.

use std::collections::BTreeMap;
use std::fs::{self, File, Permissions};
use std::io::{self, BufWriter, Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use tar::{Builder, EntryType, Header};
use tempfile::NamedTempFile;

use super::Reference;
use super::relocate::relocate;

const MANIFEST: &str = "application/vnd.oci.image.manifest.v1+json";
const BUFFER_BYTES: usize = 1 << 20;
const BLOCK_BYTES: u64 = 512;

/// Entries by their path from the image's root. Their order is the map's, so a folder comes before its content.
pub(super) type Layer = BTreeMap<String, Entry>;

pub(super) enum Entry {
    Folder {
        mode: u32,
        owner: u64,
    },
    Link(PathBuf),
    Text {
        mode: u32,
        text: String,
    },
    /// A file that is copied as it is.
    File(PathBuf),
    /// A file in which the prefix `from` becomes `to`.
    Relocated {
        file: PathBuf,
        from: PathBuf,
        to: &'static str,
    },
}

/// A file beside `output`, which replaces it once it is whole.
pub(super) fn stand_in(output: &Path) -> io::Result<NamedTempFile> {
    if fs::symlink_metadata(output).is_ok_and(|existing| !existing.is_file()) {
        return Err(io::Error::other("it exists and is not a regular file"));
    }
    let folder = output.parent().unwrap_or(output);
    tempfile::Builder::new().prefix("hearth-unfinished-").permissions(Permissions::from_mode(0o644)).tempfile_in(folder)
}

/// `settings` is the `config` object of the image's configuration.
pub(super) fn write(output: &Path, name: &Reference, settings: &Value, layers: &[Layer]) -> io::Result<()> {
    let file = stand_in(output)?;
    let mut blobs = Blobs { file: file.as_file(), end: 0 };
    let layers = layers
        .iter()
        .map(|layer| blobs.add("application/vnd.oci.image.layer.v1.tar", |out| write_layer(layer, out)))
        .collect::<io::Result<Vec<_>>>()?;
    let digests: Vec<_> = layers.iter().map(|layer| &layer["digest"]).collect();
    let root = json!({"type": "layers", "diff_ids": digests});
    let config = json!({"architecture": architecture(), "os": "linux", "config": settings, "rootfs": root});
    let config = blobs.add("application/vnd.oci.image.config.v1+json", |out| write!(out, "{config}"))?;
    let manifest = json!({"schemaVersion": 2, "mediaType": MANIFEST, "config": config, "layers": layers});
    let mut manifest = blobs.add(MANIFEST, |out| write!(out, "{manifest}"))?;
    manifest["annotations"] =
        json!({"io.containerd.image.name": name.to_string(), "org.opencontainers.image.ref.name": name.tag});

    let paths: Vec<_> = layers.iter().map(blob_path).collect();
    let mut rest = Builder::new(file.as_file());
    for (path, document) in [
        ("oci-layout", json!({"imageLayoutVersion": "1.0.0"})),
        ("index.json", json!({"schemaVersion": 2, "manifests": [manifest]})),
        // Docker's own image store reads this instead of the index.
        ("manifest.json", json!([{"Config": blob_path(&config), "RepoTags": [name.to_string()], "Layers": paths}])),
    ] {
        append_bytes(&mut rest, path, 0o644, document.to_string().as_bytes())?;
    }
    rest.into_inner()?;
    file.persist(output).map(drop).map_err(io::Error::from)
}

fn architecture() -> &'static str {
    match std::env::consts::ARCH {
        "x86_64" => "amd64",
        "aarch64" => "arm64",
        other => other,
    }
}

fn blob_path(descriptor: &Value) -> String {
    format!("blobs/{}", descriptor["digest"].as_str().unwrap_or_default().replace(':', "/"))
}

struct Blobs<'a> {
    file: &'a File,
    end: u64,
}

impl Blobs<'_> {
    /// Returns the blob's descriptor. Its name is its digest, so its header is filled in afterwards.
    fn add(&mut self, media_type: &str, fill: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> io::Result<Value> {
        self.file.write_all(&[0; BLOCK_BYTES as usize])?;
        let mut out =
            BufWriter::with_capacity(BUFFER_BYTES, Hashed { file: self.file, digest: Sha256::new(), size: 0 });
        fill(&mut out)?;
        let Hashed { digest, size, .. } = out.into_inner().map_err(io::IntoInnerError::into_error)?;
        let padded = size.next_multiple_of(BLOCK_BYTES);
        io::copy(&mut io::repeat(0).take(padded - size), &mut self.file)?;

        let digest = format!("sha256:{}", hex::encode(digest.finalize()));
        let descriptor = json!({"mediaType": media_type, "digest": digest, "size": size});
        let mut header = header(EntryType::Regular, 0o644, 0, size);
        header.set_path(blob_path(&descriptor))?;
        header.set_cksum();
        std::os::unix::fs::FileExt::write_all_at(self.file, header.as_bytes(), self.end)?;
        self.end += BLOCK_BYTES + padded;
        Ok(descriptor)
    }
}

struct Hashed<'a> {
    file: &'a File,
    digest: Sha256,
    size: u64,
}

impl Write for Hashed<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.file.write_all(bytes)?;
        self.digest.update(bytes);
        self.size += bytes.len() as u64;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.flush()
    }
}

fn write_layer(layer: &Layer, out: &mut dyn Write) -> io::Result<()> {
    let mut tar = Builder::new(out);
    for (path, entry) in layer {
        append(&mut tar, path, entry).map_err(|error| io::Error::new(error.kind(), format!("/{path}: {error}")))?;
    }
    tar.finish()
}

fn append(tar: &mut Builder<impl Write>, path: &str, entry: &Entry) -> io::Result<()> {
    match entry {
        Entry::Folder { mode, owner } => {
            tar.append_data(&mut header(EntryType::Directory, *mode, *owner, 0), path, io::empty())
        }
        Entry::Link(target) => tar.append_link(&mut header(EntryType::Symlink, 0o777, 0, 0), path, target),
        Entry::Text { mode, text } => append_bytes(tar, path, *mode, text.as_bytes()),
        Entry::File(file) => {
            let size = fs::metadata(file)?.len();
            tar.append_data(&mut header(EntryType::Regular, mode_of(file)?, 0, size), path, File::open(file)?)
        }
        Entry::Relocated { file, from, to } => {
            match relocate(file, fs::read(file)?, from.as_os_str().as_encoded_bytes(), to.as_bytes()) {
                Some(content) => append_bytes(tar, path, mode_of(file)?, &content),
                None => Ok(()),
            }
        }
    }
}

fn append_bytes(tar: &mut Builder<impl Write>, path: &str, mode: u32, content: &[u8]) -> io::Result<()> {
    tar.append_data(&mut header(EntryType::Regular, mode, 0, content.len() as u64), path, content)
}

/// Whatever the umask of the install was.
fn mode_of(file: &Path) -> io::Result<u32> {
    Ok(if fs::metadata(file)?.permissions().mode() & 0o100 == 0 { 0o644 } else { 0o755 })
}

fn header(kind: EntryType, mode: u32, owner: u64, size: u64) -> Header {
    let mut header = Header::new_gnu();
    header.set_entry_type(kind);
    header.set_mode(mode);
    header.set_uid(owner);
    header.set_gid(owner);
    header.set_mtime(0);
    header.set_size(size);
    header
}
