//! The local back end, with real processes. This binary is also the shim, and a server to be killed.
#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod cases;
mod support;

use std::path::Path;
use std::process::ExitCode;
use std::time::Duration;

const TIMEOUT: Duration = Duration::from_secs(120);

fn main() -> ExitCode {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    match arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["shim", folder] => hearth_runtime::shim::run(Path::new(folder)).unwrap(),
        ["server", folder] => tokio::runtime::Runtime::new().unwrap().block_on(cases::doomed_server(Path::new(folder))),
        _ => return run_cases(&arguments),
    }
    ExitCode::SUCCESS
}

fn run_cases(arguments: &[String]) -> ExitCode {
    let filter = arguments.iter().find(|argument| !argument.starts_with('-'));
    let tokio = tokio::runtime::Runtime::new().unwrap();
    let (mut passed, mut failed) = (0, 0);
    for (name, case) in cases::all().into_iter().filter(|(name, _)| filter.is_none_or(|part| name.contains(part))) {
        let outcome = tokio.block_on(tokio.spawn(async { tokio::time::timeout(TIMEOUT, case).await.unwrap() }));
        println!("test {name} ... {}", if outcome.is_ok() { "ok" } else { "FAILED" });
        *(if outcome.is_ok() { &mut passed } else { &mut failed }) += 1;
    }
    tokio.shutdown_background();
    println!("{passed} passed, {failed} failed");
    if failed == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
