//! The size, MD5 and CRC32C of content, and the check of what a client claims them to be.

use base64::prelude::{BASE64_STANDARD, Engine};
use http::HeaderMap;
use md5::digest::common::hazmat::SerializableState;
use md5::{Digest, Md5};
use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};
use crate::model::fields::{self, Fields};

/// Running checksums. They can be saved, so that the end of a resumable upload need not read it all again.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(into = "SavedChecksums", try_from = "SavedChecksums")]
pub(crate) struct Checksums {
    size: u64,
    crc32c: u32,
    md5: Md5,
}

impl Checksums {
    pub fn update(&mut self, bytes: &[u8]) {
        self.size += bytes.len() as u64;
        self.crc32c = crc32c::crc32c_append(self.crc32c, bytes);
        self.md5.update(bytes);
    }

    pub fn size(&self) -> u64 {
        self.size
    }

    pub fn crc32c(&self) -> u32 {
        self.crc32c
    }

    pub fn md5(&self) -> String {
        BASE64_STANDARD.encode(self.md5.clone().finalize())
    }
}

#[derive(Serialize, Deserialize)]
struct SavedChecksums {
    size: u64,
    crc32c: u32,
    md5_state: Vec<u8>,
}

impl From<Checksums> for SavedChecksums {
    fn from(Checksums { size, crc32c, md5 }: Checksums) -> Self {
        Self { size, crc32c, md5_state: md5.serialize().to_vec() }
    }
}

impl TryFrom<SavedChecksums> for Checksums {
    type Error = &'static str;

    fn try_from(SavedChecksums { size, crc32c, md5_state }: SavedChecksums) -> Result<Self, Self::Error> {
        let md5 = md5_state.as_slice().try_into().ok().and_then(|state| Md5::deserialize(state).ok());
        Ok(Self { size, crc32c, md5: md5.ok_or("the saved MD5 state is not readable")? })
    }
}

pub(crate) fn crc32c_text(crc32c: u32) -> String {
    BASE64_STANDARD.encode(crc32c.to_be_bytes())
}

/// The checksums that a client sent, as pairs of an algorithm and a value in base64.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct ExpectedChecksums(Vec<(String, String)>);

impl ExpectedChecksums {
    pub fn in_resource(resource: &Fields) -> Self {
        let claim = |(algorithm, field): (&str, _)| Some((algorithm.into(), fields::text(resource, field)?.into()));
        Self([("md5", "md5Hash"), ("crc32c", "crc32c")].into_iter().filter_map(claim).collect())
    }

    pub fn and_headers(mut self, headers: &HeaderMap) -> Result<Self> {
        for value in headers.get_all("x-goog-hash") {
            for claim in String::from_utf8_lossy(value.as_bytes()).split(',').map(str::trim).filter(|it| !it.is_empty())
            {
                match claim.split_once('=') {
                    Some((algorithm @ ("crc32c" | "md5"), value)) => self.0.push((algorithm.into(), value.into())),
                    _ => return Err(Error::invalid("X-Goog-Hash must hold crc32c=BASE64, md5=BASE64 or both.")),
                }
            }
        }
        let md5 = headers.get("content-md5").and_then(|value| str::from_utf8(value.as_bytes()).ok());
        self.0.extend(md5.map(|md5| ("md5".into(), md5.into())));
        Ok(self)
    }

    pub fn verify(&self, checksums: &Checksums) -> Result<()> {
        let (crc32c, md5) = (crc32c_text(checksums.crc32c), checksums.md5());
        for (algorithm, claimed) in &self.0 {
            let actual = match algorithm.as_str() {
                "crc32c" => &crc32c,
                "md5" => &md5,
                _ => continue,
            };
            if claimed != actual {
                return Err(Error::invalid(format!("The {algorithm} of the content is {actual}, not {claimed}.")));
            }
        }
        Ok(())
    }
}
