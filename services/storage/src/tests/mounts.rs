use std::fs;
use std::os::unix::fs::symlink;
use std::path::PathBuf;
use std::sync::atomic::{AtomicUsize, Ordering};

use proptest::prelude::*;

use super::*;
use crate::repository::sweep;

/// The bucket `data` is the folder `files`, and `own` is an ordinary one.
async fn mounted(options: &str) -> Fixture {
    let mut f = Fixture::empty(Setup::StateFolder).await;
    fs::create_dir(mounted_file(&f, "")).unwrap();
    let bucket = format!("data={},project=one{options}", mounted_file(&f, "").display()).parse().unwrap();
    let (store, places) =
        (Store::open(&mounted_file(&f, "../db2")).unwrap(), StorageOptions { objects: None, buckets: vec![bucket] });
    f.storage = Storage::open_with(store, &mounted_file(&f, "../storage"), &places).await.unwrap();
    f.storage.ensure_bucket("one", "own", "us").await.unwrap();
    f
}

fn mounted_file(f: &Fixture, name: &str) -> PathBuf {
    f.folder.path().join("files").join(name)
}

async fn delete(f: &Fixture, name: &str) -> u16 {
    f.send("DELETE", &format!("{BUCKET}/o/{}", names::path_segment(name)), &[], ()).await.status
}

#[tokio::test]
async fn files_are_objects_and_objects_are_files() {
    let f = mounted("").await;
    fs::write(mounted_file(&f, "old"), "1234").unwrap();
    let old = f.get(&format!("{BUCKET}/o/old")).await.json();
    assert_eq!((&old["size"], &old["crc32c"]), (&json!("4"), &Value::Null));
    assert_eq!(f.send("GET", old["mediaLink"].as_str().unwrap(), &[("range", "bytes=1-2")], ()).await.text(), "23");

    let url = f.start(json!({"name": "a/b/new", "metadata": {"k": "v"}})).await;
    f.chunk(&url, "0-1/*", "56").await;
    assert_eq!(f.list("", 9).await, "old |");
    let new = f.chunk(&url, "2-4/5", "789").await.json();
    assert_eq!(f.get(&format!("{BUCKET}/o?prefix=a")).await.json()["items"], json!([new]));
    let sources = json!({"sourceObjects": [{"name": "old"}, {"name": "a/b/new"}]});
    assert_eq!(f.call("POST", &format!("{BUCKET}/o/both/compose"), sources).await.json()["crc32c"], "4waSgw==");
    assert_eq!(f.call("POST", &format!("{UPLOAD}?name=both&ifGenerationMatch=0"), json!(0)).await.status, 412);
    f.call("POST", &format!("{BUCKET}/o/both/copyTo/b/own/o/x"), json!({})).await;
    f.call("POST", "/storage/v1/b/own/o/x/rewriteTo/b/data/o/back", json!({})).await;
    assert_eq!(fs::read_to_string(mounted_file(&f, "back")).unwrap(), "123456789");

    let moved = f.call("POST", &format!("{BUCKET}/o/a%2Fb%2Fnew/moveTo/o/moved"), json!({})).await.json();
    assert_eq!((&moved["metadata"]["k"], mounted_file(&f, "a").exists()), (&json!("v"), false));
    fs::write(mounted_file(&f, "moved"), "another program's").unwrap();
    let changed = f.get(&format!("{BUCKET}/o/moved")).await.json();
    assert_eq!([&changed["metadata"], &changed["md5Hash"]], [&Value::Null; 2]);

    f.write("empty/inner/", "").await;
    assert_eq!(f.list("prefix=e", 9).await, "empty/inner/ |");
    assert_eq!((delete(&f, "empty/").await, delete(&f, "empty/inner/").await), (404, 204));
    f.storage.delete_prefix("data", "b").await.unwrap();
    assert_eq!((f.list("", 9).await, f.files("files")), ("moved old |".into(), 2));
    let buckets = f.get("/storage/v1/b?project=one").await.json();
    assert_eq!([&buckets["items"][0]["name"], &buckets["items"][1]["name"]], ["data", "own"]);
    assert_eq!(f.send("DELETE", BUCKET, &[], ()).await.status, 400);
    assert_eq!(f.call("POST", "/storage/v1/b?project=one", json!({"name": "data"})).await.status, 409);
    assert_eq!(f.with(Access::Project("two".into())).read("old").await.status, 403);
}

#[tokio::test]
async fn a_fence_stops_a_change_before_the_file_is_touched() {
    let mut f = mounted("").await;
    f.write("a", "1").await;
    let fence = hearth_store::Write::Expect(hearth_store::Key::new("lease", "l"), 7);
    f.storage = f.storage.on(f.storage.repository.own_store.with_commit_hook(move |_| vec![fence.clone()]));
    for name in ["a", "b", "c/"] {
        assert_eq!(f.send("POST", &format!("{UPLOAD}?name={name}"), &[], ()).await.status, 503);
    }
    assert_eq!((delete(&f, "a").await, f.read("a").await.text(), f.files("files")), (503, "1", 1));
}

#[tokio::test]
async fn a_write_that_is_cut_off_at_any_commit_can_be_repeated() {
    for (uri, body) in [
        (format!("{BUCKET}/o/a/moveTo/o/b?ifGenerationMatch=0"), "{}"),
        (format!("{UPLOAD}?name=b&ifGenerationMatch=0"), "rows"),
    ] {
        for allowed in 0..3 {
            let f = mounted("").await;
            let object = f.write("a", "rows").await;
            let (commits, mut dying) = (AtomicUsize::new(0), f.clone());
            let store = f.storage.repository.own_store.with_commit_hook(move |_| {
                let fence = hearth_store::Write::Expect(hearth_store::Key::new("lease", "l"), 7);
                Vec::from_iter((commits.fetch_add(1, Ordering::Relaxed) >= allowed).then_some(fence))
            });
            dying.storage = f.storage.on(store.clone());
            dying.storage.repository.own_store = store;
            let token = [("x-goog-gcs-idempotency-token", "t")];
            dying.send("POST", &uri, &token, body).await;
            assert_eq!(
                f.send("POST", &uri, &token, body).await.json()["md5Hash"],
                object["md5Hash"],
                "{uri} {allowed}"
            );
            assert_eq!((f.read("b").await.text(), mounted_file(&f, "a").exists()), ("rows", body == "rows"));
        }
    }
}

#[tokio::test]
async fn driver_output_keeps_its_generation_in_a_folder() {
    let f = mounted("").await;
    f.storage.put("data", "out", "ab".into()).await.unwrap();
    let link = f.get(&format!("{BUCKET}/o/out")).await.json()["mediaLink"].as_str().unwrap().to_owned();
    f.storage.put("data", "out", "abcd".into()).await.unwrap();
    assert_eq!(f.get(&link).await.text(), "abcd");
}

#[tokio::test]
async fn no_name_leads_out_of_the_folder() {
    let f = mounted("").await;
    let outside = f.folder.path().join("outside");
    fs::create_dir(&outside).unwrap();
    fs::write(outside.join("secret"), "s").unwrap();
    symlink(&outside, mounted_file(&f, "door")).unwrap();
    symlink(outside.join("secret"), mounted_file(&f, "link")).unwrap();
    f.write("a/kept", "k").await;
    f.storage.put("own", "x", "x".into()).await.unwrap();
    let absolute = outside.join("secret").display().to_string();
    let names =
        ["../outside/secret", "a/../../outside/secret", "a//kept", "./a/kept", "door/secret", "door/new/", "link"];
    for name in names.into_iter().chain([&*absolute, "a", "a/kept/under", ".hearth-upload-1", &"n".repeat(300)]) {
        let segment = names::path_segment(name);
        assert_eq!((f.read(name).await.status, delete(&f, name).await), (404, 404), "{name}");
        for uri in [format!("{UPLOAD}?name={segment}"), format!("/storage/v1/b/own/o/x/copyTo/b/data/o/{segment}")] {
            let status = f.send("POST", &uri, &[], ()).await.status;
            assert!(matches!(status, 400 | 409), "{uri} {status}");
        }
    }
    for prefix in ["../", "../outside/", "door/", "door", "/", &absolute] {
        assert_eq!(f.list(&format!("prefix={prefix}"), 9).await, "|");
    }
    assert_eq!((f.list("", 9).await, f.files("files"), f.files("outside")), ("a/kept |".into(), 3, 1));
    assert_eq!(fs::read_to_string(outside.join("secret")).unwrap(), "s");
}

#[tokio::test]
async fn read_only_refuses_every_write() {
    let f = mounted(",read-only").await;
    fs::write(mounted_file(&f, "a"), "1").unwrap();
    assert_eq!(f.call("POST", &format!("{BUCKET}/o/a/copyTo/b/own/o/a"), json!({})).await.status, 200);
    for (method, uri) in [
        ("POST", "/upload/storage/v1/b/data/o?name=b"),
        ("POST", "/upload/storage/v1/b/data/o?name=b&uploadType=resumable"),
        ("PATCH", "/storage/v1/b/data/o/a"),
        ("DELETE", "/storage/v1/b/data/o/a"),
        ("POST", "/storage/v1/b/data/o/a/moveTo/o/b"),
        ("POST", "/storage/v1/b/data/o/b/compose"),
        ("POST", "/storage/v1/b/own/o/a/copyTo/b/data/o/b"),
        ("DELETE", BUCKET),
    ] {
        let answer = f.call(method, uri, json!({"sourceObjects": [{"name": "a"}]})).await;
        assert!(answer.status == 403 && answer.text().contains("read-only"), "{method} {uri}");
    }
    assert!(
        f.storage.put("data", "b", "2".into()).await.is_err() && f.storage.delete_prefix("data", "").await.is_err()
    );
    assert_eq!((f.read("a").await.text(), f.files("files")), ("1", 1));
}

#[tokio::test]
async fn a_failed_upload_leaves_no_file_and_the_sweep_takes_a_crashs() {
    let f = mounted("").await;
    let broken = futures::stream::iter([Ok("1234"), Err(std::io::Error::other("reset"))]);
    assert_eq!(f.send("POST", &format!("{UPLOAD}?name=a/b"), &[], Body::from_stream(broken)).await.status, 400);
    assert_eq!(f.send("POST", &format!("{UPLOAD}?name=a/b"), &[("x-goog-hash", "md5=A")], "x").await.status, 400);
    fs::write(mounted_file(&f, ".hearth-upload-1"), "").unwrap();
    sweep::sweep(&f.storage.repository, jiff::Timestamp::now()).await.unwrap();
    assert_eq!((f.list("", 9).await, f.files("files")), ("|".into(), 1));
    sweep::sweep(&f.storage.repository, jiff::Timestamp::now() + jiff::SignedDuration::from_hours(1)).await.unwrap();
    assert_eq!(f.files("files"), 0);
}

proptest! {
    #![proptest_config(seeded(12))]

    #[test]
    fn a_folder_lists_as_an_ordinary_bucket_does(
        names in prop::collection::btree_set("([ab]-?/){0,2}[ab][-0.]x", 1..12),
        queries in prop::collection::vec(("(a|a/|b-/)?", "(/|-)?", "(a/b|a0|b)?", "(b/a|b)?", 1..4_u32), 8),
    ) {
        block_on(async {
            let (mounted, ordinary) = (mounted("").await, Fixture::new().await);
            for name in &names {
                fs::create_dir_all(mounted_file(&mounted, name).parent().unwrap()).unwrap();
                fs::write(mounted_file(&mounted, name), "").unwrap();
                ordinary.write(name, "").await;
            }
            for (prefix, delimiter, start, end, size) in queries {
                let query = format!("prefix={prefix}&delimiter={delimiter}&startOffset={start}");
                // A folder is listed if its own name is before the end, whatever it holds.
                let query = if delimiter == "/" { query } else { format!("{query}&endOffset={end}") };
                assert_eq!(mounted.list(&query, size).await, ordinary.list(&query, size).await, "{query}");
            }
        });
    }
}
