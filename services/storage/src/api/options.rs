//! The parameters and headers that Google acts on and Hearth cannot. Each is refused, since a request that succeeded
//! without it would mislead. What Google itself ignores is ignored here too.

use crate::api::call::Call;
use crate::error::{Error, Result};

const PARAMETERS: [&str; 8] = [
    "callback",
    "destinationKmsKeyName",
    "filter",
    "httpHeaders",
    "httpMethod",
    "kmsKeyName",
    "restoreToken",
    // A rewrite ends in its first call, so no token is Hearth's.
    "rewriteToken",
];
const FLAGS: [&str; 2] = ["enableObjectRetention", "softDeleted"];
const ACL_PARAMETERS: [&str; 3] = ["destinationPredefinedAcl", "predefinedAcl", "predefinedDefaultObjectAcl"];
/// An ACL only adds to what roles allow, and these add nobody from outside the project.
const PRIVATE_ACLS: [&str; 4] = ["bucketOwnerFullControl", "bucketOwnerRead", "private", "projectPrivate"];
/// The starts of their names.
const HEADERS: [&str; 11] = [
    "x-goog-acl",
    "x-goog-allowed-resources",
    "x-goog-content-length-range",
    "x-goog-copy-source",
    "x-goog-custom-time",
    "x-goog-encryption-",
    "x-goog-metadata-directive",
    "x-goog-object-lock-",
    "x-goog-resumable",
    "x-goog-storage-class",
    "x-goog-upload-file-name",
];

pub(crate) fn refuse_unsupported(call: &Call) -> Result<()> {
    let parameters = &call.parameters;
    if let Some(name) = PARAMETERS.into_iter().find(|name| parameters.text(name).is_some()) {
        return Err(Error::refused(name));
    }
    for name in FLAGS {
        if parameters.flag(name)? {
            return Err(Error::refused(name));
        }
    }
    for name in ACL_PARAMETERS {
        if let Some(acl) = parameters.text(name).filter(|acl| !PRIVATE_ACLS.contains(acl)) {
            return Err(Error::refused(&format!("{name}={acl}")));
        }
    }
    if let Some(format) = parameters.text("alt").filter(|format| !matches!(*format, "json" | "media")) {
        return Err(Error::refused(&format!("alt={format}")));
    }
    let is_refused = |name: &str| HEADERS.iter().any(|start| name.starts_with(start));
    match call.headers.iter().find(|(name, value)| is_refused(name.as_str()) && !value.is_empty()) {
        Some((name, _)) => Err(Error::refused(&format!("the header {name}"))),
        None => Ok(()),
    }
}
