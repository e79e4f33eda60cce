//! From a unit's records and its life lock to an observation.

use std::collections::BTreeMap;
use std::io::{self, Read};

use crate::folder::{self, EXIT, LOST, REPORT, RUNNING, STARTED, UnitFolder};
use crate::{Exit, Observation, fault, os};

const MAX_REPORT_BYTES: u64 = 1 << 20;

type Report = BTreeMap<String, String>;

pub fn observe(unit: &UnitFolder) -> io::Result<Observation> {
    loop {
        if let Some(exit) = unit.read(EXIT)? {
            return Ok(Observation::Exited(exit));
        }
        if !unit.has(STARTED)? {
            return Ok(Observation::Absent);
        }
        if unit.shim_is_alive()? {
            let Some(own) = unit.read::<Report>(RUNNING)? else { return Ok(Observation::Pending) };
            let mut report = program_report(unit)?;
            report.extend(own);
            return Ok(Observation::Running { report });
        }
        if unit.has(LOST)? {
            return Ok(Observation::Lost);
        }
        if let Some(_gate) = unit.gate()? {
            settle_if_lost(unit)?;
        }
    }
}

/// Kills the survivors of a shim that died without an exit record, and keeps the outcome if it had seen one. The
/// caller holds the gate.
pub fn settle_if_lost(unit: &UnitFolder) -> io::Result<()> {
    let Some(shim_session) = unit.read(STARTED)? else { return Ok(()) };
    // The lock comes first: a shim writes its exit record before it lets go.
    if unit.shim_is_alive()? || unit.has(EXIT)? || unit.has(LOST)? {
        return Ok(());
    }
    os::kill_survivors(unit, shim_session)?;
    if unit.has_draft::<Exit>(EXIT)? {
        return unit.adopt_draft(EXIT);
    }
    folder::private_file().open(unit.path(LOST)).map(drop)
}

/// A malformed report counts as none, so that a program cannot make its unit impossible to observe.
fn program_report(unit: &UnitFolder) -> io::Result<Report> {
    let Some(file) = unit.open(REPORT)? else { return Ok(Report::new()) };
    // One that cannot be read now is unknown: as none, it would say that a master has no address.
    let mut text = Vec::new();
    match file.take(MAX_REPORT_BYTES).read_to_end(&mut text) {
        Err(error) if fault::may_pass(error.kind()) => return Err(error),
        _ => {}
    }
    Ok(serde_json::from_slice(&text).unwrap_or_else(|error| {
        tracing::warn!(unit = %unit.0.display(), %error, "the report is not a JSON object of strings, of up to 1 MiB");
        Report::new()
    }))
}
