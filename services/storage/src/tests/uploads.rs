use proptest::prelude::*;
use tokio::io::AsyncReadExt;

use super::*;

async fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut compressed = Vec::new();
    async_compression::tokio::bufread::GzipEncoder::new(bytes).read_to_end(&mut compressed).await.unwrap();
    compressed
}

#[tokio::test]
async fn gzip_is_removed_from_a_request_but_kept_in_an_object() {
    for f in Fixture::each().await {
        let stored = gzip(b"hello").await;
        let body = [b"--=b=\n\n{\"name\": \"z\", \"contentEncoding\": \"gzip\"}\n--=b=\n\n", &stored[..], b"\n--=b=--"]
            .concat();
        let headers = [("content-type", "multipart/related; boundary='=b='"), ("content-encoding", "gzip")];
        f.send("POST", &format!("{UPLOAD}?uploadType=multipart"), &headers, gzip(&body).await).await;
        assert_eq!(f.read("z").await.text(), "hello");
        let raw = f.send("GET", &format!("{BUCKET}/o/z?alt=media"), &[("accept-encoding", "gzip")], ()).await;
        assert_eq!((raw.header("content-encoding"), &raw.body[..]), ("gzip", &stored[..]));
    }
}

#[tokio::test]
async fn a_wrong_checksum_leaves_nothing() {
    for f in Fixture::each().await {
        assert_eq!(
            f.send("POST", &format!("{UPLOAD}?name=a"), &[("x-goog-hash", "crc32c=AAAAAA==")], "x").await.status,
            400
        );
        let url = f.start(json!({"name": "a", "md5Hash": "JfnnlDI7RTiF9RgfG2JNCw=="})).await;
        assert_eq!(f.chunk(&url, "0-0/1", "x").await.status, 400);
        assert_eq!((f.read("a").await.status, f.files("uploads")), (404, 0));
        f.wait_for_blobs(0).await;
    }
}

#[tokio::test]
async fn an_upload_goes_on_after_a_broken_connection_and_a_crash() {
    for f in Fixture::each().await {
        let url = f.start(json!({"name": "a", "md5Hash": "JfnnlDI7RTiF9RgfG2JNCw=="})).await;
        assert!(Storage::is_upload_session(&url.parse().unwrap()));
        let broken = futures::stream::iter([Ok("1234"), Err(std::io::Error::other("reset"))]);
        assert_eq!(f.chunk(&url, "0-7/*", Body::from_stream(broken)).await.status, 400);
        if let Some(file) = f.storage.repository.upload_file(url.rsplit('=').next().unwrap()) {
            std::fs::write(file, "1234 and bytes that were never acknowledged").unwrap();
        }

        let f = f.another().await;
        let progress = f.send("POST", &url, &[("content-range", "bytes */*"), ("x-guploader-no-308", "yes")], ()).await;
        assert_eq!((progress.header("x-http-status-code-override"), progress.header("range")), ("308", "bytes=0-3"));
        assert_eq!(f.chunk(&url, "5-8/9", "6789").await.status, 400);
        let object = f.chunk(&url, "4-8/9", "56789").await.json();
        assert_eq!(f.chunk(&url, "4-8/9", "56789").await.json(), object);
        assert_eq!(f.read("a").await.text(), "123456789");
        f.wait_for_blobs(1).await;
    }
}

#[tokio::test]
async fn an_upload_does_not_land_in_a_later_bucket_of_the_same_name() {
    for f in Fixture::each().await {
        let url = f.start(json!({"name": "a"})).await;
        f.send("DELETE", BUCKET, &[], ()).await;
        f.storage.ensure_bucket("two", "data", "us").await.unwrap();
        assert_eq!(f.chunk(&url, "0-0/1", "x").await.status, 404);
    }
}

proptest! {
    #![proptest_config(seeded(12))]

    #[test]
    fn any_order_of_chunks_gives_the_acknowledged_bytes(chunks in prop::collection::vec((0..8_usize, 1..12_usize), 0..10), setup in 0..3_usize) {
        block_on(async {
            let f = Fixture::at(Setup::all()[setup].clone()).await;
            let content = Bytes::from_iter(0..=255);
            let url = f.start(json!({"name": "a"})).await;
            let mut had = 0_usize;
            for (back, length) in chunks {
                let start = (had + 2).saturating_sub(back);
                let end = start + length;
                let answer = f.chunk(&url, &format!("{start}-{}/*", end - 1), content.slice(start..end)).await;
                if start > had {
                    assert_eq!(answer.status, 400);
                } else {
                    had = had.max(end);
                    assert_eq!(answer.header("range"), format!("bytes=0-{}", had - 1));
                }
            }
            assert_eq!(f.chunk(&url, &format!("*/{had}"), ()).await.status, 200);
            assert_eq!(f.read("a").await.body, content.slice(..had));
        });
    }
}
