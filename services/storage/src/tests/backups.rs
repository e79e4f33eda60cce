use std::path::PathBuf;

use futures::{StreamExt, TryStreamExt};
use hearth_store::{Document, Write};

use super::*;
use crate::catalog::pins;
use crate::model::kinds::PINS;
use crate::repository::sweep;

fn small_files() -> Vec<(String, Vec<u8>)> {
    vec![("token".into(), b"secret".into()), ("keys/empty".into(), vec![])]
}

async fn back_up(f: &Fixture) -> Vec<u8> {
    f.storage.back_up(small_files(), tree(f)).try_collect::<Vec<_>>().await.unwrap().concat()
}

fn tree(f: &Fixture) -> PathBuf {
    f.folder.path().join("tree")
}

fn save(f: &Fixture, backup: &[u8]) -> PathBuf {
    let path = f.folder.path().join("backup.tar");
    std::fs::write(&path, backup).unwrap();
    path
}

#[tokio::test]
async fn a_backup_restores_into_another_kind_of_place() {
    for (from, to) in Setup::all().into_iter().zip(Setup::all().into_iter().rev()) {
        let (f, restored) = (Fixture::at(from).await, Fixture::empty(to).await);
        let objects = [f.write("a", &"long ".repeat(100_000)).await, f.write("empty", "").await];
        let upload = f.start(json!({"name": "unfinished"})).await;
        let tags = [("state".to_owned(), "DONE".to_owned())].into();
        let job = Document { kind: "job".into(), name: "j".into(), private: "{}".into(), tags, ..Document::default() };
        f.storage.repository.own_store.commit(vec![Write::Put(job)]).await.unwrap();
        let backup = back_up(&f).await;
        let entries = tar::Archive::new(&backup[..]).entries().unwrap().map(Result::unwrap).count();
        assert_eq!(entries, 7);

        let path = save(&f, &backup);
        assert_eq!(Storage::check_backup(&path).await.unwrap(), small_files());
        assert!(f.storage.restore(&path, &tree(&f)).await.unwrap_err().to_string().contains("empty one"));
        restored.storage.restore(&path, &tree(&restored)).await.unwrap();
        let restored = restored.another().await;
        assert_eq!(restored.get(&format!("{BUCKET}/o")).await.json()["items"], json!(objects));
        assert_eq!(restored.read("a").await.text(), "long ".repeat(100_000));
        assert_eq!(restored.chunk(&upload, "*/*", ()).await.status, 404);
        let job = async |f: &Fixture| f.storage.repository.own_store.get("job", "j").await.unwrap().unwrap();
        assert_eq!(job(&restored).await, job(&f).await);
        restored.write("a", "new").await;
        restored.wait_for_blobs(2).await;
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_backup_is_of_one_instant_while_another_server_replaces_deletes_and_sweeps() {
    for f in Fixture::each_shared().await {
        let (other, restored) = (f.another().await, Fixture::empty(Setup::StateFolder).await);
        let names = Vec::from_iter((0..8).map(|n| n.to_string()));
        for name in &names {
            f.write(name, "0").await;
        }
        // Between any two pieces, the next object in turn moves on a round. So an instant has at most two rounds.
        let (mut pieces, mut backup, mut step) =
            (Box::pin(f.storage.back_up(vec![], tree(&f))), Vec::new(), names.len());
        while let Some(piece) = pieces.next().await {
            backup.extend(piece.unwrap());
            other.write(&names[step % names.len()], &(step / names.len()).to_string()).await;
            sweep::sweep(&other.storage.repository, jiff::Timestamp::now()).await.unwrap();
            step += 1;
        }
        assert!(step > 3 * names.len());
        restored.storage.restore(&save(&f, &backup), &tree(&restored)).await.unwrap();
        let mut rounds = Vec::new();
        for name in &names {
            rounds.push(restored.read(name).await.text().parse::<usize>().unwrap());
        }
        assert!(rounds.is_sorted_by(|a, b| a >= b) && rounds[0] - rounds[7] <= 1, "{rounds:?}");
        sweep::sweep(&other.storage.repository, jiff::Timestamp::now() + jiff::SignedDuration::from_hours(1))
            .await
            .unwrap();
        f.wait_for_blobs(names.len()).await;
    }
}

#[tokio::test]
async fn a_hold_keeps_deleted_bytes_until_it_expires() {
    let f = Fixture::new().await;
    f.write("a", "1").await;
    pins::keep(&f.storage.repository.catalog.store, "dead", pins::Purpose::Backup).await.unwrap();
    f.storage.delete_prefix("data", "").await.unwrap();
    sweep::sweep(&f.storage.repository, jiff::Timestamp::now()).await.unwrap();
    assert_eq!(f.files("blobs"), 1);
    sweep::sweep(&f.storage.repository, jiff::Timestamp::now() + jiff::SignedDuration::from_mins(6)).await.unwrap();
    assert_eq!((f.files("blobs"), f.storage.repository.own_store.get(PINS, "dead").await.unwrap()), (0, None));
}

#[tokio::test]
async fn a_backup_of_rotten_bytes_fails_and_names_the_object() {
    let f = Fixture::new().await;
    f.write("a", "1").await;
    let id = f.storage.repository.catalog.blobs.ids().await.unwrap().remove(0);
    std::fs::write(f.folder.path().join("blobs").join(id), "2").unwrap();
    let error = f.storage.back_up(vec![], tree(&f)).try_collect::<Vec<_>>().await.unwrap_err();
    assert!(error.to_string().contains("gs://data/a"), "{error}");
    assert!(pins::current(&f.storage.repository.catalog.store, jiff::Timestamp::now()).await.unwrap().is_empty());
}

#[tokio::test]
async fn a_backup_that_is_cut_altered_newer_or_unsafe_is_refused() {
    let f = Fixture::new().await;
    f.write("a", "content").await;
    let backup = back_up(&f).await;
    let refusal = async |bytes: &[u8]| Storage::check_backup(&save(&f, bytes)).await.unwrap_err().to_string();
    for at in (0..backup.len()).step_by(64) {
        refusal(&backup[..at]).await;
        let mut altered = backup.clone();
        altered[at + at / 64 % 64] ^= 1;
        refusal(&altered).await;
    }
    refusal(&[&backup[..], b"\0"].concat()).await;
    let replaced = |old: &str, new: &str| {
        let at = memchr::memmem::find(&backup, old.as_bytes()).unwrap();
        [&backup[..at], new.as_bytes(), &backup[at + old.len()..]].concat()
    };
    assert!(refusal(&replaced("\"backupFormat\":2", "\"backupFormat\":3")).await.contains("upgrade Hearth"));
    for name in ["files/../en", "/iles/token", "blobs/../en"] {
        assert!(refusal(&replaced("files/token", name)).await.contains("unsafe entry"), "{name}");
    }

    let half = Fixture::empty(Setup::StateFolder).await;
    assert!(half.storage.restore(&save(&f, &backup[..backup.len() - 2048]), &tree(&half)).await.is_err());
    let reopened = Storage::open(half.storage.repository.own_store.clone(), half.folder.path()).await;
    assert!(reopened.err().unwrap().to_string().contains("did not finish"));
}

#[tokio::test]
async fn a_tree_is_restored_with_its_long_names_and_empty_folders_and_cannot_lead_outside() {
    let (f, restored) = (Fixture::new().await, Fixture::empty(Setup::StateFolder).await);
    let long = PathBuf::from(format!("one/{}/{}", "é".repeat(100), "x".repeat(200)));
    for folder in [tree(&f).join("one/empty"), tree(&f).join(long.parent().unwrap()), tree(&restored)] {
        std::fs::create_dir_all(folder).unwrap();
    }
    std::fs::write(tree(&f).join(&long), "rows".repeat(1000)).unwrap();
    std::fs::write(tree(&f).join("one/plain"), "").unwrap();
    let backup = back_up(&f).await;
    let mut archive = tar::Archive::new(&backup[..]);
    assert!(archive.entries().unwrap().any(|entry| entry.unwrap().path().unwrap().ends_with(&long)));
    restored.storage.restore(&save(&f, &backup), &tree(&restored)).await.unwrap();
    assert_eq!(std::fs::read_to_string(tree(&restored).join(&long)).unwrap(), "rows".repeat(1000));
    assert!(tree(&restored).join("one/empty").is_dir());

    // Each is refused as it is met, and not only by the checksum at the end.
    let at = memchr::memmem::find(&backup, b"clusters/one/plain").unwrap();
    let refusal = async |name: &str, kind: tar::EntryType| {
        let mut altered = backup.clone();
        altered[at..at + 100].fill(0);
        altered[at..at + name.len()].copy_from_slice(name.as_bytes());
        altered[at + 156] = kind.as_byte();
        Storage::check_backup(&save(&f, &altered)).await.unwrap_err().to_string()
    };
    for name in ["clusters/../token", "clusters//etc/x", "clusters/one/../../x", "clusters/none/x", "clusters/one"] {
        assert!(refusal(name, tar::EntryType::Regular).await.contains("unsafe entry"), "{name}");
    }
    for kind in [tar::EntryType::Symlink, tar::EntryType::Link, tar::EntryType::Fifo] {
        assert!(refusal("clusters/one/plain", kind).await.contains("not a plain file"), "{kind:?}");
    }
}
