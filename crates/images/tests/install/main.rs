#![cfg(test)]

mod channel;

use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::{Arc, Barrier};
use std::{env, fs};

use channel::{Channel, Reply, assert_linked, watch};
use hearth_images::{Cache, Engine, Error};
use tempfile::tempdir;

async fn install(channel: &Channel, folder: &Path) -> Result<PathBuf, Error> {
    channel.cache(folder).ensure_environment("tiny", &channel.lock, watch(|_| {})).await
}

#[tokio::test]
async fn the_second_use_does_nothing() {
    let (channel, folder) = (Channel::serve(vec![]), tempdir().unwrap());
    let prefix = install(&channel, folder.path()).await.unwrap();
    assert_linked(&prefix);
    assert_eq!(fs::read_dir(folder.path().join("scratch")).unwrap().count(), 0);

    let (cache, commented) = (channel.cache(folder.path()), format!("# comment\n{}", channel.lock));
    let again = cache.ensure_environment("tiny", &commented, watch(|stage| panic!("{stage}"))).await;
    assert_eq!((again.unwrap(), channel.requests()), (prefix, 1));
    assert!(cache.installed(Engine::Spark35).is_none());
}

#[tokio::test]
async fn a_moved_cache_is_installed_again() {
    let (channel, folder) = (Channel::serve(vec![]), tempdir().unwrap());
    let (old, new) = (folder.path().join("old"), folder.path().join("new home"));
    install(&channel, &old).await.unwrap();
    fs::rename(old, &new).unwrap();
    assert_linked(&install(&channel, &new).await.unwrap());
}

#[tokio::test]
async fn other_bytes_are_refused_and_not_kept() {
    let (channel, folder) = (Channel::serve(vec![Reply::Corrupt, Reply::TooLong]), tempdir().unwrap());
    for _ in 0..2 {
        let error = install(&channel, folder.path()).await.unwrap_err();
        assert!(matches!(&error, Error::Mismatch { file, .. } if file == "tiny-1-0.conda"), "{error}");
    }
    assert_linked(&install(&channel, folder.path()).await.unwrap());
}

#[tokio::test]
async fn transient_failures_are_retried_and_counted_once() {
    let (channel, folder) = (Channel::serve(vec![Reply::Status(503), Reply::CutShort]), tempdir().unwrap());
    let progress = watch(|_| {});
    let prefix = channel.cache(folder.path()).ensure_environment("tiny", &channel.lock, progress.clone()).await;
    assert_linked(&prefix.unwrap());
    assert_eq!((channel.requests(), *progress.bytes.lock().unwrap()), (3, channel.package_bytes));
}

#[tokio::test]
async fn a_missing_package_fails_at_once_and_shows_no_password() {
    let (channel, folder) = (Channel::serve(vec![Reply::Status(404)]), tempdir().unwrap());
    let message = install(&channel, folder.path()).await.unwrap_err().to_string();
    assert!(message.contains("tiny-1-0.conda") && message.contains("404") && !message.contains("secret"), "{message}");
    assert_eq!(channel.requests(), 1);
}

#[tokio::test]
async fn a_name_cannot_leave_the_cache() {
    let (channel, folder) = (Channel::serve(vec![]), tempdir().unwrap());
    let result = channel.cache(folder.path()).ensure_environment("../tiny", &channel.lock, watch(|_| {})).await;
    assert!(matches!(result, Err(Error::InvalidName(_))));
}

#[tokio::test]
async fn tasks_share_one_install() {
    let (channel, folder) = (Channel::serve(vec![]), tempdir().unwrap());
    let cache = channel.cache(folder.path());
    // The task that got the lock goes on only when the other three are waiting for it.
    let all_started = Arc::new(Barrier::new(4));
    let progress = watch(move |stage| {
        if stage.starts_with("Downloading") || stage.starts_with("Waiting") {
            all_started.wait();
        }
    });
    let tasks = (0..4).map(|_| cache.ensure_environment("tiny", &channel.lock, progress.clone()));
    futures::future::try_join_all(tasks).await.unwrap().iter().for_each(|prefix| assert_linked(prefix));
    assert_eq!(channel.requests(), 1);
}

/// The test runs itself a second time, as the process that stops half-way and is killed.
#[tokio::test]
async fn a_waiting_install_takes_over_from_a_killed_process() {
    if let (Ok(folder), Ok(lock)) = (env::var("VICTIM_CACHE"), env::var("VICTIM_LOCK")) {
        let stop_before_linking = watch(|stage| {
            if stage.starts_with("Installing") {
                println!("\nhalf-way");
                std::io::stdin().read_line(&mut String::new()).unwrap();
            }
        });
        Cache::new(folder.into()).ensure_environment("tiny", &lock, stop_before_linking).await.unwrap();
        panic!("the process was not killed");
    }
    let (channel, folder) = (Channel::serve(vec![]), tempdir().unwrap());
    let mut victim = Command::new(env::current_exe().unwrap())
        .args(["--exact", "a_waiting_install_takes_over_from_a_killed_process", "--nocapture"])
        .env("VICTIM_CACHE", folder.path())
        .env("VICTIM_LOCK", &channel.lock)
        .env("CONDA_CHANNEL_ALIAS", channel.url.trim_end_matches("conda-forge"))
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    assert!(BufReader::new(victim.stdout.as_mut().unwrap()).lines().any(|line| line.unwrap() == "half-way"));
    let mut entries = fs::read_dir(folder.path()).unwrap().map(|entry| entry.unwrap());
    let unfinished = entries.find(|entry| entry.file_name().to_string_lossy().starts_with("tiny-")).unwrap().path();
    fs::write(unfinished.join("leftover"), "").unwrap();

    let (stages, mut first_stage) = tokio::sync::mpsc::unbounded_channel();
    let cache = channel.cache(folder.path());
    let waiting =
        cache.ensure_environment("tiny", &channel.lock, watch(move |stage| drop(stages.send(stage.to_owned()))));
    let (prefix, stage) = tokio::join!(waiting, async {
        let stage = first_stage.recv().await;
        victim.kill().unwrap();
        stage
    });
    victim.wait().unwrap();
    assert_eq!(stage.unwrap(), "Waiting for another install of tiny");
    assert_eq!(prefix.unwrap(), unfinished);
    assert_linked(&unfinished);
    assert!(!unfinished.join("leftover").exists());
    assert_eq!(channel.requests(), 1, "the verified download is reused");
}

#[tokio::test]
async fn a_folder_is_filled_once_for_its_inputs_and_a_failure_is_quoted() {
    let folder = tempdir().unwrap();
    let cache = Cache::new(folder.path().to_owned());
    let fill = async |input: &[u8], script: &str| {
        let commands = |folder: &Path| {
            let mut shell = Command::new("sh");
            shell.current_dir(folder).args(["-c", script]);
            vec![shell]
        };
        cache.ensure_folder("made", &[input], commands, watch(|_| {})).await
    };
    let error = fill(b"a", "echo no luck >&2; exit 3").await.unwrap_err();
    assert!(error.to_string().contains("no luck"), "{error}");
    let first = fill(b"a", "echo done > file").await.unwrap();
    assert_eq!(fs::read_to_string(first.join("file")).unwrap(), "done\n");
    assert_eq!(fill(b"a", "exit 3").await.unwrap(), first);
    assert_ne!(fill(b"b", "true").await.unwrap(), first);
}
