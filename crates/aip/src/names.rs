//! Patterns for ids, and the ids that any API may have.

use std::sync::OnceLock;

use regex::Regex;

use crate::error::Problems;

pub struct Pattern {
    subject: &'static str,
    source: &'static str,
    compiled: OnceLock<Option<Regex>>,
}

pub static PROJECT: Pattern = Pattern::new("Project id", "[a-zA-Z0-9][-a-zA-Z0-9_.:]{0,99}");
pub static REGION: Pattern = Pattern::new("Region", "[a-z][-a-z0-9]{0,29}");
pub static NAMESPACE: Pattern = Pattern::new("Namespace", "[a-z0-9](?:[-a-z0-9]{0,61}[a-z0-9])?");
pub static REQUEST: Pattern = Pattern::new("Request id", "[a-zA-Z0-9_-]{0,40}");

impl Pattern {
    pub const fn new(subject: &'static str, source: &'static str) -> Self {
        Self { subject, source, compiled: OnceLock::new() }
    }

    pub fn check(&self, text: &str) -> Result<(), String> {
        let regex = self.compiled.get_or_init(|| Regex::new(&format!("^{}$", self.source)).ok());
        if regex.as_ref().is_some_and(|regex| regex.is_match(text)) {
            return Ok(());
        }
        Err(format!("{} '{text}' must match pattern {}", self.subject, self.source))
    }

    pub fn require(&self, text: &str, problems: &mut Problems) {
        problems.check(self.check(text));
    }
}
