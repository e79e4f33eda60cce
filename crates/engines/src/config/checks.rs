//! The limits on every engine's properties.

use hearth_aip::{Error, Result};

use super::Properties;

/// The error completes a sentence that starts with the name of a property.
pub(crate) type Checked = std::result::Result<(), String>;

const MAX_PROPERTIES: usize = 1000;
const MAX_KEY_BYTES: usize = 1024;
const MAX_VALUE_BYTES: usize = 64 * 1024;

/// Starts of keys that decide where the storage token is sent.
pub(crate) const RESERVED_HADOOP: [&str; 4] =
    ["fs.gs.auth.access.token.provider", "fs.gs.auth.hearth.", "fs.gs.storage.root.url", "fs.gs.storage.service.path"];

const RESERVED_VARIABLES: [&str; 4] = ["HEARTH_INSTANCE", "HEARTH_REPORT_FILE", "SPARK_LOCAL_IP", "_SPARK_AUTH_SECRET"];

/// The refusal names the key.
pub(crate) fn check_each(properties: &Properties, check: impl Fn(&str, &str) -> Checked) -> Result<()> {
    if properties.len() > MAX_PROPERTIES {
        return Err(Error::invalid(format!(
            "There are {} properties, and the limit is {MAX_PROPERTIES}",
            properties.len()
        )));
    }
    for (key, value) in properties {
        let checked = if key.is_empty() || key.len() > MAX_KEY_BYTES || key.contains(char::is_control) {
            Err(format!("must have a name of 1 to {MAX_KEY_BYTES} bytes, with no control characters"))
        } else if value.len() > MAX_VALUE_BYTES || value.contains('\0') {
            Err(format!("must have a value of at most {MAX_VALUE_BYTES} bytes, with no NUL character"))
        } else {
            check(key, value)
        };
        checked.map_err(|problem| {
            Error::invalid(format!("Property '{}' {problem}", &key[..key.floor_char_boundary(200)]))
        })?;
    }
    Ok(())
}

pub(crate) fn check_unreserved(key: &str, reserved: &[&str]) -> Checked {
    if reserved.iter().any(|start| key.starts_with(start)) { Err("is reserved by Hearth".into()) } else { Ok(()) }
}

pub(crate) fn check_variable(name: &str) -> Checked {
    if RESERVED_VARIABLES.contains(&name) {
        Err("is reserved by Hearth".into())
    } else if name.is_empty() || name.contains('=') {
        Err("must name an environment variable".into())
    } else {
        Ok(())
    }
}
