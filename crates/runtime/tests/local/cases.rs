//! What only the local back end promises.

use std::fs::{self, File};
use std::io::Read;
use std::net::{TcpListener, TcpStream};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use hearth_runtime::shim::OUTPUT_LIMIT;
use hearth_runtime::{Exit, LocalRuntime, Observation, Runtime, Start, UnitSpec};
use rustix::process::{Pid, Resource, Rlimit, Signal, getrlimit, kill_current_process_group, prlimit};
use tempfile::TempDir;

use crate::common::waits::code;
use crate::common::{Case, HOUR};
use crate::support::*;

macro_rules! cases {
    ($($name:ident)*) => { vec![$((stringify!($name), Box::pin($name()) as Case)),*] };
}

pub fn all() -> Vec<(&'static str, Case)> {
    cases! {
        shim_records_the_exit_by_itself
        stop_completes_after_the_server_is_killed
        stray_shim_runs_nothing
        later_stop_shortens_the_grace
        escaped_descendants_are_gone_at_exit
        killed_shim_is_lost_without_survivors
        killed_shim_leaves_no_unmarked_program
        first_connection_starts_the_program
        shim_waits_out_a_lack_of_descriptors
        unit_that_was_not_followed_is_followed_once_observed
        waiting_unit_can_be_stopped
        relative_program_and_taken_port_do_not_start
        adopted_unit_announces_report_and_output
        reading_causes_no_events
        output_past_the_limit_ends_the_unit
        files_are_private_and_the_environment_is_exact
        remove_leaves_no_process_or_file
        shim_inherits_nothing_and_is_reaped
        replaced_binary_still_launches
        broken_shim_is_an_error
    }
}

const KILLED: Observation = Observation::Exited(Exit::Signal(9));
/// Prints four process ids: two in sessions of their own, one without the environment, and the script's.
const FAMILY: &str = "setsid sh -c 'echo $$; exec sleep 300' &
    (setsid sh -c 'echo $$; exec sleep 300' &)
    env -i /bin/sh -c 'echo $$; exec /bin/sleep 300' &
    echo $$";

async fn shim_records_the_exit_by_itself() {
    let (folder, runtime) = fresh();
    runtime.ensure(ID, &script("echo out; echo err > /dev/stderr; await go; exit 42")).await.unwrap();
    let work = runtime.work_dir(ID);
    drop(runtime);
    fs::write(work.join("go"), "").unwrap();
    poll_until(|| work.with_file_name("exit.json").exists()).await;

    let runtime = open(folder.path());
    assert_eq!(runtime.observe(ID).await.unwrap(), code(42));
    assert_eq!(output(&runtime).await, "out\nerr\n");
}

/// Runs as the leader of a process group of its own, which it kills.
pub async fn doomed_server(folder: &Path) {
    let runtime = open(folder);
    runtime.ensure(ID, &script("trap '' TERM; echo ready; await never")).await.unwrap();
    lines(&runtime, 1).await;
    runtime.stop(ID, Duration::from_millis(300)).await.unwrap();
    kill_current_process_group(Signal::KILL).unwrap();
}

async fn stop_completes_after_the_server_is_killed() {
    let folder = TempDir::new().unwrap();
    let mut server = Command::new(std::env::current_exe().unwrap());
    server.arg("server").arg(folder.path()).process_group(0);
    assert_eq!(tokio::process::Command::from(server).output().await.unwrap().status.signal(), Some(9));
    assert_eq!(end(&open(folder.path())).await, KILLED);
}

async fn stray_shim_runs_nothing() {
    let (folder, runtime) = fresh();
    runtime.ensure(ID, &script("echo once; await go")).await.unwrap();
    let stray_shim = || Command::new(std::env::current_exe().unwrap()).arg("shim").arg(folder.path().join(ID)).status();
    assert!(stray_shim().unwrap().success());
    lines(&runtime, 1).await;
    signal(&runtime, "go");
    assert_eq!(end(&runtime).await, code(0));
    assert!(stray_shim().unwrap().success());
    assert_eq!(output(&runtime).await, "once\n");
}

async fn later_stop_shortens_the_grace() {
    let (_folder, runtime) = fresh();
    runtime.ensure(ID, &script("exec 2> /dev/null; trap 'echo warned' TERM; echo ready; await never")).await.unwrap();
    lines(&runtime, 1).await;
    runtime.stop(ID, Duration::MAX).await.unwrap();
    assert_eq!(lines(&runtime, 2).await, ["ready", "warned"]);
    assert!(matches!(runtime.observe(ID).await.unwrap(), Observation::Running { .. }));
    runtime.stop(ID, Duration::from_millis(50)).await.unwrap();
    runtime.stop(ID, HOUR).await.unwrap();
    assert_eq!(end(&runtime).await, KILLED);
}

async fn escaped_descendants_are_gone_at_exit() {
    let (_folder, runtime) = fresh();
    runtime.ensure(ID, &script(&format!("{FAMILY}; await go; exit 3"))).await.unwrap();
    let family = lines(&runtime, 4).await;
    assert!(family.iter().all(|pid| is_running(pid)));
    signal(&runtime, "go");
    assert_eq!(end(&runtime).await, code(3));
    assert!(!family.iter().any(|pid| Path::new("/proc").join(pid).exists()));
}

async fn killed_shim_is_lost_without_survivors() {
    let (folder, runtime) = fresh();
    runtime.ensure(ID, &script(&format!("echo $PPID; {FAMILY}; await never"))).await.unwrap();
    runtime.ensure("unit-10", &script("await never")).await.unwrap();
    let family = lines(&runtime, 5).await;
    drop(runtime);

    let runtime = open(folder.path());
    let mut changes = runtime.changes();
    kill(&family[0]);
    while changes.recv().await.unwrap() != ID {}
    let (first, second) = tokio::join!(runtime.observe(ID), runtime.observe(ID));
    assert_eq!((first.unwrap(), second.unwrap()), (Observation::Lost, Observation::Lost));
    assert!(!family[1..].iter().any(|pid| is_running(pid)));
    runtime.ensure(ID, &script("true")).await.unwrap();
    assert_eq!(runtime.observe(ID).await.unwrap(), Observation::Lost);
    assert!(matches!(runtime.observe("unit-10").await.unwrap(), Observation::Running { .. }));
    runtime.remove("unit-10").await.unwrap();
}

async fn killed_shim_leaves_no_unmarked_program() {
    let (_folder, runtime) = fresh();
    runtime.ensure(ID, &script("echo $PPID; exec env -i /bin/sh -c 'echo $$; exec /bin/sleep 300'")).await.unwrap();
    let pids = lines(&runtime, 2).await;
    kill(&pids[0]);
    assert_eq!(end(&runtime).await, Observation::Lost);
    assert!(!is_running(&pids[1]));
}

async fn first_connection_starts_the_program() {
    let (_folder, runtime) = fresh();
    let program = script(r#"report '{"state": "up"}'; readlink /proc/self/fd/0; await go"#);
    runtime.ensure(ID, &UnitSpec { start: Start::OnFirstConnection { port: 0 }, ..program }).await.unwrap();
    let port = port(&runtime).await;
    assert_eq!(output(&runtime).await, "");
    let _client = TcpStream::connect(("127.0.0.1", port)).unwrap();
    assert!(lines(&runtime, 1).await[0].starts_with("socket:"));
    let report = [("port".into(), port.to_string()), ("state".into(), "up".into())].into();
    assert_eq!(runtime.observe(ID).await.unwrap(), Observation::Running { report });
    signal(&runtime, "go");
    assert_eq!(end(&runtime).await, code(0));
}

async fn shim_waits_out_a_lack_of_descriptors() {
    let (_folder, runtime) = fresh();
    runtime.ensure(ID, &UnitSpec { start: Start::OnFirstConnection { port: 0 }, ..script("echo ran") }).await.unwrap();
    let (port, ample) = (port(&runtime).await, getrlimit(Resource::Nofile));
    let shim = fs::read_to_string(runtime.work_dir(ID).with_file_name("started.json")).unwrap();
    // Until it waits for a caller, it may have its folder open to sync its report.
    poll_until(|| fs::read_to_string(format!("/proc/{shim}/status")).unwrap().contains("S (sleeping)")).await;
    let mut free = (0u64..).filter(|number| fs::read_link(format!("/proc/{shim}/fd/{number}")).is_err());
    // Two are left, and a start needs three.
    let (scarce, shim) = (Rlimit { current: free.nth(2), ..ample }, Pid::from_raw(shim.parse().unwrap()));
    prlimit(shim, Resource::Nofile, scarce).unwrap();
    let _client = TcpStream::connect(("127.0.0.1", port)).unwrap();
    // Nothing shows that the shim has tried.
    tokio::time::sleep(Duration::from_millis(300)).await;
    prlimit(shim, Resource::Nofile, ample).unwrap();
    assert_eq!((end(&runtime).await, output(&runtime).await), (code(0), "ran\n".to_owned()));
}

/// As after a start that failed once its shim was up.
async fn unit_that_was_not_followed_is_followed_once_observed() {
    let (folder, runtime) = fresh();
    open(folder.path()).ensure(ID, &script("await go")).await.unwrap();
    let mut changes = runtime.changes();
    assert!(matches!(runtime.observe(ID).await.unwrap(), Observation::Running { .. }));
    signal(&runtime, "go");
    assert_eq!(changes.recv().await.unwrap(), ID);
    assert_eq!(end(&runtime).await, code(0));
}

async fn waiting_unit_can_be_stopped() {
    let (_folder, runtime) = fresh();
    runtime.ensure(ID, &UnitSpec { start: Start::OnFirstConnection { port: 0 }, ..script("echo ran") }).await.unwrap();
    runtime.stop(ID, HOUR).await.unwrap();
    assert_eq!(not_started(&runtime).await, "stopped before it started");
    assert_eq!(output(&runtime).await, "");
}

async fn relative_program_and_taken_port_do_not_start() {
    let (_folder, runtime) = fresh();
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let start = Start::OnFirstConnection { port: taken.local_addr().unwrap().port() };
    for (spec, cause) in [
        (UnitSpec { argv: vec!["sh".into()], ..UnitSpec::default() }, "not absolute"),
        (UnitSpec { start, ..script("true") }, "could not listen"),
    ] {
        runtime.ensure(ID, &spec).await.unwrap();
        let given = not_started(&runtime).await;
        assert!(given.contains(cause), "{given}");
        runtime.remove(ID).await.unwrap();
    }
}

async fn adopted_unit_announces_report_and_output() {
    let (folder, runtime) = fresh();
    let steps = r#"report nonsense; echo ready; await a; report '{"k": "v"}'; await b; echo more; await c"#;
    runtime.ensure(ID, &script(steps)).await.unwrap();
    lines(&runtime, 1).await;
    drop(runtime);

    let runtime = open(folder.path());
    let running = |report: &[(String, String)]| Observation::Running { report: report.iter().cloned().collect() };
    assert_eq!(runtime.observe(ID).await.unwrap(), running(&[]));
    let mut changes = runtime.changes();
    signal(&runtime, "a");
    assert_eq!(changes.recv().await.unwrap(), ID);
    assert_eq!(runtime.observe(ID).await.unwrap(), running(&[("k".into(), "v".into())]));
    signal(&runtime, "b");
    assert_eq!(lines(&runtime, 2).await[1], "more");
    signal(&runtime, "c");
    assert_eq!(end(&runtime).await, code(0));
}

async fn reading_causes_no_events() {
    let (folder, runtime) = fresh();
    runtime.ensure(ID, &script("report '{}'; echo ready; await never")).await.unwrap();
    runtime.ensure("fence", &script("await go; echo passed; await never")).await.unwrap();
    lines(&runtime, 1).await;
    drop(runtime);

    let runtime = open(folder.path());
    let mut changes = runtime.changes();
    runtime.observe(ID).await.unwrap();
    output(&runtime).await;
    signal(&runtime, "output");
    fs::write(runtime.work_dir("fence").join("go"), "").unwrap();
    assert_eq!(changes.recv().await.unwrap(), "fence");
    assert!(changes.is_empty());
    runtime.remove(ID).await.unwrap();
    runtime.remove("fence").await.unwrap();
}

async fn output_past_the_limit_ends_the_unit() {
    let (_folder, runtime) = fresh();
    runtime.ensure(ID, &script("await go; exec yes")).await.unwrap();
    // A hole stands in for the first 4 GiB.
    let file = File::options().write(true).open(runtime.work_dir(ID).with_file_name("output")).unwrap();
    file.set_len(OUTPUT_LIMIT - 10).unwrap();
    signal(&runtime, "go");
    assert_eq!(end(&runtime).await, KILLED);
    let tail = runtime.output(ID, OUTPUT_LIMIT, usize::MAX).await.unwrap();
    assert!(tail.ends_with(b"its output passed the limit of 4 GiB.\n"));
}

async fn files_are_private_and_the_environment_is_exact() {
    let (_folder, runtime) = fresh();
    let spec = UnitSpec {
        argv: vec!["/usr/bin/env".into()],
        env: [("A".into(), "b c".into())].into(),
        files: [("conf/secret".into(), "text".into())].into(),
        ..UnitSpec::default()
    };
    runtime.ensure(ID, &spec).await.unwrap();
    assert_eq!(end(&runtime).await, code(0));
    let work = runtime.work_dir(ID);
    let report = work.with_file_name("report.json");
    assert_eq!(output(&runtime).await, format!("A=b c\nHEARTH_REPORT_FILE={}\n", report.display()));
    assert_eq!(fs::read_to_string(work.join("conf/secret")).unwrap(), "text");
    assert_eq!(fs::read_dir(&work).unwrap().count(), 1);
    let mode = |path: &str| fs::metadata(work.join(path)).unwrap().permissions().mode() & 0o777;
    assert_eq!(["conf/secret", "../spec.json", "../output"].map(mode), [0o600; 3]);
    assert_eq!(["conf", ".", "..", "../.."].map(mode), [0o700; 4]);
}

async fn remove_leaves_no_process_or_file() {
    let (folder, runtime) = fresh();
    let text = format!("trap '' TERM; mkdir -p a/b; chmod 500 a; {FAMILY}; await never");
    runtime.ensure(ID, &script(&text)).await.unwrap();
    let family = lines(&runtime, 4).await;
    runtime.remove(ID).await.unwrap();
    assert!(!family.iter().any(|pid| is_running(pid)));
    assert_eq!(runtime.observe(ID).await.unwrap(), Observation::Absent);
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 0);
}

async fn shim_inherits_nothing_and_is_reaped() {
    let (_folder, runtime) = fresh();
    let (mut reader, writer) = std::io::pipe().unwrap();
    rustix::io::fcntl_setfd(&writer, rustix::io::FdFlags::empty()).unwrap();
    rustix::io::ioctl_fionbio(&reader, true).unwrap();
    runtime.ensure(ID, &script("echo $PPID; ls /proc/$$/fd; await go")).await.unwrap();
    drop(writer);
    assert_eq!(reader.read(&mut [0]).expect("no other process holds the pipe"), 0);
    let printed = lines(&runtime, 4).await;
    assert_eq!(printed[1..], ["0", "1", "2"]);
    signal(&runtime, "go");
    poll_until(|| !Path::new("/proc").join(&printed[0]).exists()).await;
}

async fn replaced_binary_still_launches() {
    let folder = TempDir::new().unwrap();
    let binary = folder.path().join("server");
    fs::copy(std::env::current_exe().unwrap(), &binary).unwrap();
    let runtime = LocalRuntime::open(&folder.path().join("units"), vec![binary.clone().into(), "shim".into()]).unwrap();
    fs::remove_file(&binary).unwrap();
    fs::write(&binary, "half a build").unwrap();
    runtime.ensure(ID, &script("exit 7")).await.unwrap();
    assert_eq!(end(&runtime).await, code(7));
}

async fn broken_shim_is_an_error() {
    let folder = TempDir::new().unwrap();
    let broken =
        LocalRuntime::open(folder.path(), vec!["/bin/sh".into(), "-c".into(), "echo oops >&2".into()]).unwrap();
    assert!(broken.ensure(ID, &script("exit 1")).await.unwrap_err().to_string().ends_with("oops"));
    assert_eq!(broken.observe(ID).await.unwrap(), Observation::Absent);

    let runtime = open(folder.path());
    runtime.ensure(ID, &script("exit 2")).await.unwrap();
    assert_eq!(end(&runtime).await, code(2));
}
