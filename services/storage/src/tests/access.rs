use hearth_store::{Key, Write};

use super::*;

fn projects(read: &[&str], write: &[&str]) -> Access {
    let set = |names: &[&str]| names.iter().map(|name| name.to_string()).collect();
    Access::Projects { read: set(read), write: set(write) }
}

#[tokio::test]
async fn a_viewer_reads_everything_and_changes_nothing() {
    let f = Fixture::new().await;
    let before = f.write("a", "1").await;
    f.storage.ensure_bucket("two", "own", "us").await.unwrap();
    let viewer = f.with(projects(&["one"], &["two"]));
    let sources = json!({"name": "new", "sourceObjects": [{"name": "a"}]});
    for (method, uri) in [
        ("POST", "/storage/v1/b?project=one"),
        ("PATCH", BUCKET),
        ("PUT", BUCKET),
        ("DELETE", BUCKET),
        ("PATCH", "/storage/v1/b/data/o/a"),
        ("DELETE", "/storage/v1/b/data/o/a"),
        ("DELETE", "/storage/v1/b/data/o/absent"),
        ("POST", "/storage/v1/b/data/o/a/moveTo/o/b"),
        ("POST", "/storage/v1/b/data/o/b/compose"),
        ("POST", "/storage/v1/b/own/o/absent/copyTo/b/data/o/b"),
        ("POST", "/upload/storage/v1/b/data/o?name=a"),
        ("PUT", "/upload/storage/v1/b/data/o?uploadType=resumable"),
    ] {
        assert_eq!(viewer.call(method, uri, sources.clone()).await.status, 403, "{method} {uri}");
        let disguised = viewer.send("POST", uri, &[("x-http-method-override", method)], sources.to_string()).await;
        assert_eq!(disguised.status, 403, "{method} {uri}");
        if uri.starts_with("/storage") {
            let batch = format!("--b\n\n{method} {uri} HTTP/1.1\n\n{sources}\n--b--");
            let headers = [("content-type", "multipart/mixed; boundary=b")];
            assert!(viewer.send("POST", "/batch/storage/v1", &headers, batch).await.text().contains("HTTP/1.1 403"));
        }
    }
    assert_eq!(viewer.get(&format!("{BUCKET}/o")).await.json()["items"], json!([before]));
    assert_eq!(viewer.get("/storage/v1/b?project=one").await.status, 200);
    assert_eq!(viewer.call("POST", &format!("{BUCKET}/o/a/copyTo/b/own/o/b"), json!({})).await.status, 200);
    assert_eq!(viewer.get("/storage/v1/b/own/o/b?alt=media").await.text(), "1");
    let stranger = f.with(projects(&[], &["two"]));
    assert_eq!(stranger.call("POST", &format!("{BUCKET}/o/a/copyTo/b/own/o/c"), json!({})).await.status, 403);
}

#[tokio::test]
async fn a_fence_that_fails_ends_the_request() {
    let mut f = Fixture::new().await;
    f.write("a", "1").await;
    f.storage.ensure_bucket("one", "empty", "us").await.unwrap();
    f.storage = f.storage.on(f
        .storage
        .repository
        .catalog
        .store
        .with_commit_hook(|_| vec![Write::Expect(Key::new("lease", "l"), 7)]));
    for (method, uri) in [
        ("POST", "/upload/storage/v1/b/data/o?name=a"),
        ("PATCH", "/storage/v1/b/data/o/a"),
        ("DELETE", "/storage/v1/b/data/o/a"),
        ("DELETE", "/storage/v1/b/empty"),
    ] {
        assert!(f.call(method, uri, json!({})).await.status >= 500, "{method} {uri}");
    }
    assert!(f.storage.ensure_bucket("one", "new", "us").await.is_err());
    assert_eq!(f.read("a").await.text(), "1");
}

#[tokio::test]
async fn a_prefix_is_deleted_with_its_bytes() {
    let f = Fixture::new().await;
    for name in ["job", "job/1", "job/2/3", "job0"] {
        f.write(name, "x").await;
    }
    f.storage.delete_prefix("data", "job/").await.unwrap();
    f.storage.delete_prefix("absent", "").await.unwrap();
    assert_eq!((f.read("job").await.status, f.read("job0").await.status, f.files("blobs")), (200, 200, 2));
}
