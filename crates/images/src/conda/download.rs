//! Fetches locked packages and checks them.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::Path;
use std::time::Duration;

use reqwest::{Client, StatusCode, Url};
use sha2::{Digest, Sha256};

use crate::error::{AtPath, with_causes};
use crate::{Error, Package, Progress};

const RETRY_DELAYS: [Duration; 3] = [Duration::from_millis(200), Duration::from_secs(1), Duration::from_secs(5)];
const CONNECT_TIMEOUT: Duration = Duration::from_secs(20);
/// Generous, because a caching mirror may fetch a whole package before it sends the first byte.
const READ_TIMEOUT: Duration = Duration::from_secs(120);

pub(crate) struct Downloader<'a> {
    client: Client,
    channel: Url,
    progress: &'a dyn Progress,
}

enum Failure {
    Network(reqwest::Error),
    Final(Error),
}

impl<'a> Downloader<'a> {
    pub fn new(channel: Url, progress: &'a dyn Progress) -> Result<Self, Error> {
        let client = Client::builder()
            .user_agent(concat!("hearth/", env!("CARGO_PKG_VERSION")))
            .connect_timeout(CONNECT_TIMEOUT)
            .read_timeout(READ_TIMEOUT)
            .build()
            .map_err(|error| Error::tool("set up HTTPS (check SSL_CERT_FILE)", with_causes(&error)))?;
        Ok(Self { client, channel, progress })
    }

    /// Leaves the package, verified, at `path`. A good copy from an interrupted install is kept.
    pub async fn fetch(&self, package: &Package, path: &Path) -> Result<(), Error> {
        if sha256_of(path).is_ok_and(|sha256| sha256 == package.sha256) {
            self.progress.advance(package.size);
            return Ok(());
        }
        let mut reported = 0;
        let mut delays = RETRY_DELAYS.into_iter();
        loop {
            match self.attempt(package, path, &mut reported).await {
                Ok(()) => return Ok(()),
                Err(Failure::Final(error)) => {
                    // The first error is the one worth reporting.
                    let _ = fs::remove_file(path);
                    return Err(error);
                }
                Err(Failure::Network(error)) => match delays.next().filter(|_| is_transient(&error)) {
                    Some(delay) => tokio::time::sleep(delay).await,
                    // A mirror's URL may hold a password or a token, so only its origin is shown.
                    None => {
                        return Err(Error::Download {
                            file: package.file.clone(),
                            server: self.channel.origin().ascii_serialization(),
                            problem: with_causes(&error.without_url()),
                        });
                    }
                },
            }
        }
    }

    async fn attempt(&self, package: &Package, path: &Path, reported: &mut u64) -> Result<(), Failure> {
        let mismatch =
            |expected, actual| Failure::Final(Error::Mismatch { file: package.file.clone(), expected, actual });
        let url = format!("{}/{}/{}", self.channel.as_str().trim_end_matches('/'), package.subdir, package.file);
        let response = self.client.get(url).send().await;
        let mut response = response.and_then(reqwest::Response::error_for_status).map_err(Failure::Network)?;
        let mut file = File::create(path).at(path).map_err(Failure::Final)?;
        let mut digest = Sha256::new();
        let mut received = 0;
        while let Some(chunk) = response.chunk().await.map_err(Failure::Network)? {
            received += chunk.len() as u64;
            if received > package.size {
                return Err(mismatch(format!("{} bytes", package.size), "more".to_owned()));
            }
            digest.update(&chunk);
            file.write_all(&chunk).at(path).map_err(Failure::Final)?;
            // Bytes that a retry fetches again are counted once.
            self.progress.advance(received.saturating_sub(*reported));
            *reported = received.max(*reported);
        }
        let actual = hex::encode(digest.finalize());
        if actual == package.sha256 { Ok(()) } else { Err(mismatch(format!("sha256 {}", package.sha256), actual)) }
    }
}

fn is_transient(error: &reqwest::Error) -> bool {
    error.status().is_none_or(|status| {
        status.is_server_error() || matches!(status, StatusCode::REQUEST_TIMEOUT | StatusCode::TOO_MANY_REQUESTS)
    })
}

pub(crate) fn sha256_of(path: &Path) -> io::Result<String> {
    let mut file = File::open(path)?;
    let mut digest = Sha256::new();
    let mut buffer = vec![0; 1 << 16];
    loop {
        match file.read(&mut buffer)? {
            0 => return Ok(hex::encode(digest.finalize())),
            count => digest.update(&buffer[..count]),
        }
    }
}
