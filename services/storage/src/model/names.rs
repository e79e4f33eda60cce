//! Which names are allowed, and how they are written in links and page tokens.

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use uuid::Uuid;

use crate::error::{Error, Result};

pub(crate) fn check_bucket(name: &str) -> Result<()> {
    let plain = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit();
    let valid = (3..=222).contains(&name.len())
        && name.split('.').all(|part| (1..=63).contains(&part.len()))
        && name.starts_with(plain)
        && name.ends_with(plain)
        && name.chars().all(|c| plain(c) || "-_.".contains(c));
    valid.then_some(()).ok_or_else(|| {
        Error::invalid(
            "A bucket's name must have 3 to 63 lowercase letters, digits, dashes, underscores or dots, \
             and start and end with a letter or digit.",
        )
    })
}

pub(crate) fn check_object(name: &str) -> Result<()> {
    let valid = (1..=1024).contains(&name.len()) && !name.contains(['\r', '\n', '\0']) && !matches!(name, "." | "..");
    valid.then_some(()).ok_or_else(|| {
        Error::invalid("An object's name must have 1 to 1024 bytes, no line break or NUL, and not be . or ..")
    })
}

/// Whether the name is a relative path that stays under its root. It may end in a slash.
pub(crate) fn is_path(name: &str) -> bool {
    !name.is_empty()
        && !name.contains(|c: char| c.is_ascii_control())
        && name.split_terminator('/').all(|part| !matches!(part, "" | "." | ".."))
}

/// The least name after this one, since no name holds a NUL.
pub(crate) fn after(name: &str) -> String {
    format!("{name}\u{1}")
}

pub(crate) fn path_segment(name: &str) -> String {
    const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');
    utf8_percent_encode(name, RESERVED).to_string()
}

/// The least string that is greater than every string with this prefix, if there is one.
pub(crate) fn after_prefix(prefix: &str) -> Option<String> {
    let mut bound = prefix.trim_end_matches(char::MAX).to_owned();
    let last = bound.pop()?;
    bound.push((last..=char::MAX).nth(1)?);
    Some(bound)
}

/// A page token holds the least name that the next page may show.
pub(crate) fn page_token(name: &str) -> String {
    BASE64_URL_SAFE_NO_PAD.encode(name)
}

pub(crate) fn page_start(token: Option<&str>) -> Result<String> {
    let bytes = BASE64_URL_SAFE_NO_PAD.decode(token.unwrap_or_default()).ok();
    bytes.and_then(|bytes| String::from_utf8(bytes).ok()).ok_or_else(|| Error::invalid("pageToken is not valid."))
}

/// Refuses `dataproc-staging-REGION-HASH` and `dataproc-temp-REGION-HASH`, unless the hash is of this project's id.
/// Whoever took one would be sent the other project's programs, and could change them before they run.
pub(crate) fn check_unreserved(project: &str, bucket: &str) -> Result<()> {
    let own = hearth_aip::project::short_hash(project);
    let rest = ["dataproc-staging-", "dataproc-temp-"].iter().find_map(|start| bucket.strip_prefix(start));
    let is_hash = |text: &str| text.len() == own.len() && text.bytes().all(|byte| byte.is_ascii_hexdigit());
    match rest.and_then(|rest| rest.rsplit_once('-')) {
        Some((_, hash)) if is_hash(hash) && !hash.eq_ignore_ascii_case(&own) => {
            Err(Error::forbidden(format!("The name {bucket} is reserved for another project's Dataproc bucket.")))
        }
        _ => Ok(()),
    }
}

pub(crate) fn new_id() -> String {
    Uuid::new_v4().simple().to_string()
}
