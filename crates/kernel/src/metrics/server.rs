//! The server's own state. Requests are counted in the gateway's crate.

use std::sync::LazyLock;
use std::time::Duration;

use hearth_aip::{Error, Result};
use hearth_record::tag;
use prometheus::{HistogramVec, register_histogram_vec};
use sysinfo::{ProcessRefreshKind, ProcessesToUpdate, System};

use super::sheet::Sheet;
use crate::Context;
use crate::records::store_error;
use crate::registry::ResourceKind;

static PASSES: LazyLock<Option<HistogramVec>> = LazyLock::new(|| {
    let help = "Passes of the reconcilers.";
    register_histogram_vec!("hearth_reconcile_duration_seconds", help, &["kind", "outcome"]).ok()
});

pub(crate) fn record_pass<T>(kind: &str, result: &Result<T>, took: Duration) {
    let outcome = match result {
        Ok(_) => "done",
        Err(error) if error.is_conflict() => "conflict",
        Err(_) => "failed",
    };
    PASSES.iter().for_each(|passes| passes.with_label_values(&[kind, outcome]).observe(took.as_secs_f64()));
}

pub(super) async fn add(ctx: &Context, sheet: &mut Sheet) -> Result<()> {
    for ResourceKind { name: kind, .. } in &ctx.kernel.registered.kinds {
        for (state, count) in ctx.store().count_by(kind, tag::STATE).await.map_err(store_error)? {
            let labels = [("kind", *kind), ("state", &state)];
            sheet.add("hearth_resources", "Resources in the store.", &labels, count.into())?;
        }
    }
    let (due, running) = ctx.kernel.queue.load(ctx.now());
    for (state, length) in [("due", due), ("running", running)] {
        let help = "Resources that wait for a pass, or are having one.";
        sheet.add("hearth_reconcile_queue_length", help, &[("state", state)], length as f64)?;
    }
    let version = [("version", env!("CARGO_PKG_VERSION"))];
    sheet.add("hearth_build_info", "The server's version.", &version, 1.0)?;
    add_process(sheet)
}

fn add_process(sheet: &mut Sheet) -> Result<()> {
    let (mut system, id) = (System::new().map_err(Error::internal)?, sysinfo::Pid::from_u32(std::process::id()));
    let wanted = ProcessRefreshKind::nothing().with_cpu().with_memory();
    let _ = system.refresh_processes_specifics(ProcessesToUpdate::Some(&[id]), true, wanted);
    let Some(process) = system.process(id) else { return Ok(()) };
    let cpu_seconds = process.accumulated_cpu_time() as f64 / 1000.0;
    sheet.add_counter("process_cpu_seconds_total", "Processor time that the server has used.", cpu_seconds)?;
    sheet.add("process_resident_memory_bytes", "The server's resident memory.", &[], process.memory() as f64)?;
    sheet.add(
        "process_start_time_seconds",
        "When the server started, in Unix time.",
        &[],
        process.start_time() as f64,
    )?;
    let open = process.open_files();
    open.map_or(Ok(()), |open| sheet.add("process_open_fds", "The server's open files.", &[], open as f64))
}
