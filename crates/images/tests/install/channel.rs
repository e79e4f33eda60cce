//! A conda channel on loopback that holds one tiny package.

use std::fs;
use std::io::{BufRead, BufReader, Cursor, Write};
use std::net::TcpListener;
use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use hearth_images::{Cache, Progress};
use rattler_conda_types::compression_level::CompressionLevel;
use rattler_package_streaming::write::write_conda_package;
use serde_json::json;
use sha2::{Digest, Sha256};

const PLACEHOLDER: &str = "/opt/placeholder";

pub enum Reply {
    Whole,
    CutShort,
    Corrupt,
    TooLong,
    Status(u16),
}

pub struct Channel {
    pub url: String,
    pub lock: String,
    pub package_bytes: u64,
    requests: Arc<AtomicUsize>,
}

impl Channel {
    /// Gives these replies in order, and the whole package from then on.
    pub fn serve(replies: Vec<Reply>) -> Self {
        let package = package();
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let channel = Self {
            url: format!("http://me:secret@{}/conda-forge", listener.local_addr().unwrap()),
            lock: format!("noarch/tiny-1-0.conda {} {}", package.len(), hex::encode(Sha256::digest(&package))),
            package_bytes: package.len() as u64,
            requests: Arc::default(),
        };
        let requests = channel.requests.clone();
        std::thread::spawn(move || {
            let mut replies = replies.into_iter();
            for mut stream in listener.incoming().flatten() {
                let lines = BufReader::new(&stream).lines().map_while(Result::ok);
                let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
                assert_eq!(head[0], "GET /conda-forge/noarch/tiny-1-0.conda HTTP/1.1");
                requests.fetch_add(1, Ordering::SeqCst);
                let size = package.len();
                let (status, length, body) = match replies.next().unwrap_or(Reply::Whole) {
                    Reply::Whole => (200, size, package.clone()),
                    Reply::CutShort => (200, size, package[..size / 2].to_vec()),
                    Reply::Corrupt => (200, size, vec![0; size]),
                    Reply::TooLong => (200, 2 * size, package.repeat(2)),
                    Reply::Status(status) => (status, 0, Vec::new()),
                };
                let head = format!("HTTP/1.1 {status} X\r\nContent-Length: {length}\r\nConnection: close\r\n\r\n");
                stream.write_all(&[head.into_bytes(), body].concat()).unwrap();
            }
        });
        channel
    }

    pub fn cache(&self, folder: &Path) -> Cache {
        Cache::new(folder.to_owned()).with_channel(&self.url)
    }

    pub fn requests(&self) -> usize {
        self.requests.load(Ordering::SeqCst)
    }
}

/// Its one file holds the prefix that it was linked into.
fn package() -> Vec<u8> {
    let folder = tempfile::tempdir().unwrap();
    let index = json!({"name": "tiny", "version": "1", "build": "0", "build_number": 0});
    let file =
        json!({"_path": "prefix", "path_type": "hardlink", "file_mode": "text", "prefix_placeholder": PLACEHOLDER});
    let files = [
        ("info/index.json", index.to_string()),
        ("info/paths.json", json!({"paths_version": 1, "paths": [file]}).to_string()),
        ("prefix", PLACEHOLDER.to_owned()),
    ];
    fs::create_dir(folder.path().join("info")).unwrap();
    let paths = files.map(|(name, text)| {
        let path = folder.path().join(name);
        fs::write(&path, text).unwrap();
        path
    });
    let mut archive = Cursor::new(Vec::new());
    write_conda_package(&mut archive, folder.path(), &paths, CompressionLevel::Lowest, Some(1), "tiny-1-0", None, None)
        .unwrap();
    archive.into_inner()
}

pub fn assert_linked(prefix: &Path) {
    assert_eq!(Path::new(&fs::read_to_string(prefix.join("prefix")).unwrap()), prefix);
}

/// Counts bytes, and calls a function at each stage.
pub struct Watcher {
    pub bytes: Mutex<u64>,
    on_stage: Box<dyn Fn(&str) + Send + Sync>,
}

pub fn watch(on_stage: impl Fn(&str) + Send + Sync + 'static) -> Arc<Watcher> {
    Arc::new(Watcher { bytes: Mutex::new(0), on_stage: Box::new(on_stage) })
}

impl Progress for Watcher {
    fn stage(&self, text: &str, _total_bytes: Option<u64>) {
        (self.on_stage)(text);
    }

    fn advance(&self, bytes: u64) {
        *self.bytes.lock().unwrap() += bytes;
    }

    fn finish(&self) {}
}
