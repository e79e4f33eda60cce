//! The JDK trusts only the authorities that it ships with, which leaves out a company's own.

use std::fs;
use std::path::Path;
use std::process::Command;

use crate::Error;
use crate::error::AtPath;

const PROGRAM: &str = include_str!("../../../../jvm/trust-store/src/main/java/TrustStore.java");

/// The command that writes the system's certificates to `store`, for `javax.net.ssl.trustStore`. Its inputs are put
/// beside `store`.
pub fn trust_store_command(java_home: &Path, store: &Path) -> Result<Command, Error> {
    let certificates = rustls_native_certs::load_native_certs().certs;
    let lines: String = certificates.iter().map(|certificate| hex::encode(certificate) + "\n").collect();
    let (program, list) = (store.with_file_name("TrustStore.java"), store.with_file_name("certificates"));
    fs::write(&program, PROGRAM).at(&program)?;
    fs::write(&list, lines).at(&list)?;
    let mut java = Command::new(java_home.join("bin/java"));
    java.arg("-XX:TieredStopAtLevel=1").args([&program, &list, store]);
    Ok(java)
}
