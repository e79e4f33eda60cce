//! The settings that a shell had before `hearth env --proxy` replaced them. Hearth's own downloads and its jobs need
//! those, and starting from them makes a second `hearth env --proxy` the same as the first.

use std::env;
use std::os::unix::process::CommandExt;
use std::process::Command;

use anyhow::{Context, Result};
use hearth_gateway::PROXY_CREDENTIAL_PREFIX;

use super::proxy::PROXIES;
use super::roots::{BUNDLE_STEM, BUNDLES};

fn replaced() -> impl Iterator<Item = &'static str> {
    PROXIES.into_iter().chain(BUNDLES.map(|(name, _)| name))
}

fn saved_as(name: &str) -> String {
    format!("HEARTH_OUTER_{name}")
}

fn is_ours(value: &str) -> bool {
    value.contains(PROXY_CREDENTIAL_PREFIX) || value.contains(BUNDLE_STEM)
}

/// The user's own value of a variable.
pub fn var(name: &str) -> Option<String> {
    let value = env::var(name).ok()?;
    if !is_ours(&value) {
        return Some(value);
    }
    env::var(saved_as(name)).ok().filter(|saved| !saved.is_empty() && !is_ours(saved))
}

/// The variables that keep the user's own values.
pub(super) fn saved() -> impl Iterator<Item = (String, String)> {
    replaced().map(|name| (saved_as(name), var(name).unwrap_or_default()))
}

/// Starts this command again with the user's own values, if any is replaced. Libraries read them from the process's
/// environment, which is not safe to change in place.
pub fn restore() -> Result<()> {
    let mut command = Command::new(env::current_exe()?);
    for name in replaced().filter(|name| env::var(name).is_ok_and(|value| is_ours(&value))) {
        match var(name) {
            Some(value) => command.env(name, value),
            None => command.env_remove(name),
        };
    }
    if command.get_envs().len() == 0 {
        return Ok(());
    }
    Err(command.args(env::args_os().skip(1)).exec()).context("could not start again without Hearth's proxy")
}
