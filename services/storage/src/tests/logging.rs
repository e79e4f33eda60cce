use super::*;

#[tokio::test]
async fn an_internal_error_is_logged_once_with_its_request() {
    let log = tempfile::NamedTempFile::new().unwrap();
    tracing_subscriber::fmt().with_writer(Arc::new(log.reopen().unwrap())).init();
    let f = Fixture::new().await;
    for name in ["lost-json", "lost-xml", "lost-part"] {
        f.write(name, "x").await;
    }
    std::fs::remove_dir_all(f.folder.path().join("blobs")).unwrap();

    assert_eq!(f.get(&format!("{BUCKET}/o/lost-json?alt=media&userProject=unlogged")).await.status, 500);
    assert_eq!(f.get("/data/lost-xml").await.status, 500);
    assert_eq!(f.get(&format!("{BUCKET}/o/never-written")).await.status, 404);
    let compose = json!({"sourceObjects": [{"name": "lost-part"}]});
    let batch = format!("--b\r\n\r\nPOST {BUCKET}/o/joined/compose HTTP/1.1\r\n\r\n{compose}\r\n--b--\r\n");
    let answer = f.send("POST", "/batch/storage/v1", &[("content-type", "multipart/mixed; boundary=b")], batch).await;
    assert!(answer.text().contains("HTTP/1.1 500"), "{}", answer.text());

    let log = std::fs::read_to_string(log.path()).unwrap();
    for (method, path) in [("GET", "/o/lost-json"), ("GET", "/data/lost-xml"), ("POST", "/o/joined/compose")] {
        let lines = Vec::from_iter(log.lines().filter(|line| line.contains(path)));
        assert!(matches!(lines[..], [line] if line.contains("ERROR") && line.contains(method)), "{log}");
    }
    assert!(!log.contains("unlogged") && !log.contains("never-written"), "{log}");
}
