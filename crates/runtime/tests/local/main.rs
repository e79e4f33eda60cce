//! The local back end, with real processes. This binary is also the shim, and a server to be killed.
#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod cases;
#[path = "../common/mod.rs"]
mod common;
mod support;

use std::path::Path;
use std::process::ExitCode;
use std::sync::Arc;

fn main() -> ExitCode {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    match arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["shim", folder] => hearth_runtime::shim::run(Path::new(folder)).unwrap(),
        ["server", folder] => tokio::runtime::Runtime::new().unwrap().block_on(cases::doomed_server(Path::new(folder))),
        _ => return run_cases(),
    }
    ExitCode::SUCCESS
}

fn run_cases() -> ExitCode {
    let mut all = common::cases::all(&(Arc::new(support::Local) as _));
    all.extend(cases::all());
    let tokio = tokio::runtime::Runtime::new().unwrap();
    // One at a time, since some cases count on which descriptors this process has open.
    let exit = tokio.block_on(common::run(all, 1));
    tokio.shutdown_background();
    exit
}
