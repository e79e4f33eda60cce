use super::*;
use crate::backend::stream::Source;
use crate::model::requests::ObjectQuery;
use crate::model::resources::Object;

#[tokio::test]
async fn an_object_is_served_with_its_checksums_and_by_range() {
    for f in Fixture::each().await {
        let object = f.write("../a b", "123456789").await;
        assert_eq!([&object["crc32c"], &object["md5Hash"]], ["4waSgw==", "JfnnlDI7RTiF9RgfG2JNCw=="]);
        let link = object["mediaLink"].as_str().unwrap();
        assert!(link.starts_with("http://hearth.test:1/download/storage/v1/b/data/o/..%2Fa%20b?"));
        let part = f.send("GET", link, &[("range", "bytes=2-4")], ()).await;
        assert_eq!((part.status, part.text(), part.header("content-range")), (206, "345", "bytes 2-4/9"));
        assert_eq!(part.header("x-goog-hash"), "crc32c=4waSgw==,md5=JfnnlDI7RTiF9RgfG2JNCw==");
        assert_eq!(f.send("GET", link, &[("range", "bytes=9-")], ()).await.status, 416);
        assert_eq!(f.get(&format!("{link}&ifMetagenerationNotMatch=1")).await.status, 304);
        f.write("../a b", "other").await;
        assert_eq!(f.get(link).await.status, 404);
        f.wait_for_blobs(1).await;
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn one_of_many_racing_creators_wins() {
    for f in Fixture::each().await {
        let uri = format!("{UPLOAD}?name=lock&ifGenerationMatch=0");
        let answers = futures::future::join_all((0..8).map(|n| f.send("POST", &uri, &[], n.to_string()))).await;
        let mut statuses: Vec<_> = answers.iter().map(|answer| answer.status).collect();
        statuses.sort_unstable();
        assert_eq!(statuses, [200, 412, 412, 412, 412, 412, 412, 412]);
        f.wait_for_blobs(1).await;
    }
}

#[tokio::test]
async fn a_reader_survives_growth_between_any_two_of_its_steps() {
    for f in Fixture::each().await {
        f.storage.put("data", "out", "ab".into()).await.unwrap();
        let link = f.get(&format!("{BUCKET}/o/out")).await.json()["mediaLink"].as_str().unwrap().to_owned();
        let wanted = ObjectQuery { bucket: "data", name: "out", generation: None, conditions: Default::default() };
        let grown = tokio::sync::OnceCell::new();
        let grow_then_read = |object: &Object| {
            let (id, grown, storage) = (object.blob.clone(), &grown, &f.storage);
            async move {
                grown.get_or_init(|| async { storage.put("data", "out", "abcd".into()).await.unwrap() }).await;
                storage.repository.catalog.blobs.read(&id, None).await
            }
        };
        let (_, mut bytes) = f.storage.repository.catalog.open_object(&wanted, grow_then_read).await.unwrap();
        assert_eq!(Source::read_all(&mut bytes, "", 9).await.unwrap(), b"abcd");
        assert_eq!(f.send("GET", &link, &[("range", "bytes=0-1")], ()).await.text(), "ab");
        f.storage.put("data", "out", "different".into()).await.unwrap();
        assert_eq!(f.get(&link).await.status, 404);
    }
}

#[tokio::test]
async fn objects_are_copied_moved_and_composed() {
    for f in Fixture::each().await {
        f.write("a", "1234").await;
        f.write("b", "56789").await;
        f.call("PATCH", &format!("{BUCKET}/o/a"), json!({"metadata": {"k": "v"}})).await;
        let rewrite = format!("{BUCKET}/o/a/rewriteTo/b/data/o/c");
        assert_eq!(f.call("POST", &format!("{rewrite}?ifSourceMetagenerationMatch=1"), json!({})).await.status, 412);
        assert_eq!(f.call("POST", &rewrite, json!({})).await.json()["resource"]["metadata"]["k"], "v");
        assert_eq!(
            f.call("POST", &format!("{BUCKET}/o/a/moveTo/o/b?ifGenerationMatch=0"), json!({})).await.status,
            412
        );
        assert_eq!(f.call("POST", &format!("{BUCKET}/o/a/moveTo/o/d"), json!({})).await.status, 200);
        assert_eq!((f.read("a").await.status, f.read("d").await.text()), (404, "1234"));
        let mut sources = json!({"sourceObjects": [{"name": "c"}, {"name": "b"}], "deleteSourceObjects": true});
        sources["destination"] = json!({"crc32c": "AAAAAA=="});
        assert_eq!(f.call("POST", &format!("{BUCKET}/o/c/compose"), sources.clone()).await.status, 400);
        sources["destination"] = f.get(&format!("{BUCKET}/o/c")).await.json();
        assert_eq!(f.call("POST", &format!("{BUCKET}/o/c/compose"), sources).await.json()["crc32c"], "4waSgw==");
        assert_eq!((f.read("c").await.text(), f.read("b").await.status), ("123456789", 404));
        f.wait_for_blobs(2).await;
    }
}

#[tokio::test]
async fn a_listing_is_the_same_at_every_page_size() {
    let f = Fixture::new().await;
    for name in ["a", "a/", "a/1", "a/2", "a/b/3", "a0", "b/x.csv", "é"] {
        f.write(name, "").await;
    }
    for (query, expected) in [
        ("versions=True", "a a/ a/1 a/2 a/b/3 a0 b/x.csv é |"),
        ("delimiter=/", "a a0 é | a/ b/"),
        ("delimiter=/&includeTrailingDelimiter=True", "a a/ a0 é | a/ b/"),
        ("delimiter=/&prefix=a/", "a/ a/1 a/2 | a/b/"),
        ("startOffset=a/2&endOffset=a0", "a/2 a/b/3 |"),
        ("matchGlob=**/[13]", "a/1 a/b/3 |"),
    ] {
        for size in [1, 2, 3, 1000] {
            assert_eq!(f.list(query, size).await, expected, "{query} {size}");
        }
    }
}
