use super::*;

#[tokio::test]
async fn a_bucket_is_made_changed_listed_and_deleted() {
    let f = Fixture::new().await;
    let sent = json!({"name": "more", "location": "eu", "labels": {"a": "1", "b": "2"}, "lifecycle": {"rule": []}});
    assert_eq!(f.call("POST", "/storage/v1/b?project=one", sent.clone()).await.json()["location"], "EU");
    assert_eq!(f.call("POST", "/storage/v1/b?project=two", sent).await.status, 409);
    let patch = json!({"labels": {"a": null}}).to_string();
    let patched = f.send("POST", "/storage/v1/b/more", &[("x-http-method-override", "PATCH")], patch).await.json();
    assert_eq!((&patched["labels"], &patched["metageneration"]), (&json!({"b": "2"}), &json!("2")));

    let first = f.get("/storage/v1/b?project=one&maxResults=1").await.json();
    let token = first["nextPageToken"].as_str().unwrap();
    let second = f.get(&format!("/storage/v1/b?project=one&pageToken={token}")).await.json();
    assert_eq!([&first["items"][0]["name"], &second["items"][0]["name"]], ["data", "more"]);

    f.write("a", "").await;
    assert_eq!(f.send("DELETE", BUCKET, &[], ()).await.status, 409);
    assert_eq!(f.send("DELETE", "/storage/v1/b/more?ifMetagenerationMatch=1", &[], ()).await.status, 412);
    assert_eq!(f.send("DELETE", "/storage/v1/b/more", &[], ()).await.status, 204);
    assert_eq!(f.get("/storage/v1/b/more").await.json()["error"]["errors"][0]["reason"], "notFound");
}

#[tokio::test]
async fn what_is_not_built_is_refused_by_name() {
    let f = Fixture::new().await;
    for (field, value) in
        [("versioning", json!({"enabled": true})), ("retentionPolicy", json!({"retentionPeriod": "5"}))]
    {
        let answer = f.call("PATCH", BUCKET, json!({field: value})).await;
        assert!(answer.status == 400 && answer.text().contains(field));
    }
    assert_eq!(f.call("PATCH", BUCKET, json!({"versioning": {"enabled": false}})).await.status, 200);
    let unserved = f.get(&format!("{BUCKET}/iam")).await;
    assert_eq!((unserved.status, &unserved.json()["error"]["errors"][0]["reason"]), (400, &json!("notImplemented")));
    assert_eq!(f.get(&format!("{BUCKET}/anywhereCaches/")).await.status, 200);
}

#[tokio::test]
async fn a_credential_reaches_only_its_own_project() {
    let f = Fixture::new().await;
    f.write("secret", "s").await;
    f.storage.ensure_bucket("two", "own", "us").await.unwrap();
    f.storage.put("own", "a", "a".into()).await.unwrap();
    for other in [f.with(Access::Project("two".into())), f.with(Access::UploadSession)] {
        for (method, uri) in [
            ("GET", "/storage/v1/b?project=one"),
            ("POST", "/storage/v1/b?project=one"),
            ("DELETE", BUCKET),
            ("GET", "/storage/v1/b/data/o?upload_id=x"),
            ("GET", "/download/storage/v1/b/data/o/secret"),
            ("DELETE", "/storage/v1/b/data/o/secret"),
            ("POST", "/upload/storage/v1/b/data/o?name=a&upload_id="),
            ("POST", "/storage/v1/b/data/o/secret/copyTo/b/own/o/b"),
            ("POST", "/storage/v1/b/own/o/a/rewriteTo/b/data/o/b"),
        ] {
            assert_eq!(other.send(method, uri, &[], ()).await.status, 403, "{method} {uri}");
        }
    }

    let part = |id, line| format!("--b\nContent-ID: <{id}>\n\n{line} HTTP/1.1\n\n");
    let batch =
        part(1, "DELETE /storage/v1/b/data/o/secret") + &part(2, "DELETE http://h/storage/v1/b/own/o/a") + "--b--";
    let headers = [("content-type", "multipart/mixed; boundary=b")];
    let answer = f.with(Access::Project("two".into())).send("POST", "/batch/storage/v1", &headers, batch).await;
    assert!(answer.text().contains("<response-1>\r\n\r\nHTTP/1.1 403"));
    assert!(answer.text().contains("<response-2>\r\n\r\nHTTP/1.1 204"));
    assert_eq!(f.storage.size("data", "secret").await.unwrap(), Some(1));
    assert_eq!(f.storage.size("own", "a").await.unwrap(), None);
}
