//! Dataproc's rules: validation, defaults, state machines and the workflow graph. Nothing here does I/O.

pub mod workload;
