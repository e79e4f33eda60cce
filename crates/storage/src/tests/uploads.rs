use proptest::prelude::*;
use tokio::io::AsyncReadExt;

use super::*;

async fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut compressed = Vec::new();
    async_compression::tokio::bufread::GzipEncoder::new(bytes).read_to_end(&mut compressed).await.unwrap();
    compressed
}

impl Fixture {
    async fn start(&self, resource: Value) -> String {
        self.call("POST", &format!("/resumable{UPLOAD}?uploadType=resumable"), resource).await.header("location").into()
    }

    async fn chunk(&self, url: &str, range: &str, body: impl Into<Body>) -> Answer {
        self.with(Access::UploadSession).send("PUT", url, &[("content-range", &format!("bytes {range}"))], body).await
    }
}

#[tokio::test]
async fn gzip_is_removed_from_a_request_but_kept_in_an_object() {
    let f = Fixture::new().await;
    let stored = gzip(b"hello").await;
    let body =
        [b"--=b=\n\n{\"name\": \"z\", \"contentEncoding\": \"gzip\"}\n--=b=\n\n", &stored[..], b"\n--=b=--"].concat();
    let headers = [("content-type", "multipart/related; boundary='=b='"), ("content-encoding", "gzip")];
    f.send("POST", &format!("{UPLOAD}?uploadType=multipart"), &headers, gzip(&body).await).await;
    assert_eq!(f.read("z").await.text(), "hello");
    let raw = f.send("GET", &format!("{BUCKET}/o/z?alt=media"), &[("accept-encoding", "gzip")], ()).await;
    assert_eq!((raw.header("content-encoding"), &raw.body[..]), ("gzip", &stored[..]));
}

#[tokio::test]
async fn a_wrong_checksum_leaves_nothing() {
    let f = Fixture::new().await;
    assert_eq!(
        f.send("POST", &format!("{UPLOAD}?name=a"), &[("x-goog-hash", "crc32c=AAAAAA==")], "x").await.status,
        400
    );
    let url = f.start(json!({"name": "a", "md5Hash": "JfnnlDI7RTiF9RgfG2JNCw=="})).await;
    assert_eq!(f.chunk(&url, "0-0/1", "x").await.status, 400);
    assert_eq!((f.read("a").await.status, f.files("blobs"), f.files("uploads")), (404, 0, 0));
}

#[tokio::test]
async fn an_upload_goes_on_after_a_broken_connection_and_a_crash() {
    let f = Fixture::new().await;
    let url = f.start(json!({"name": "a", "md5Hash": "JfnnlDI7RTiF9RgfG2JNCw=="})).await;
    assert!(Storage::is_upload_session(&url.parse().unwrap()));
    let broken = futures::stream::iter([Ok("1234"), Err(std::io::Error::other("reset"))]);
    assert_eq!(f.chunk(&url, "0-7/*", Body::from_stream(broken)).await.status, 400);
    let file = f.folder.path().join("uploads").join(url.rsplit('=').next().unwrap());
    std::fs::write(file, "1234 and bytes that were never acknowledged").unwrap();

    let f = Fixture::open(f.folder).await;
    let progress = f.send("POST", &url, &[("content-range", "bytes */*"), ("x-guploader-no-308", "yes")], ()).await;
    assert_eq!((progress.header("x-http-status-code-override"), progress.header("range")), ("308", "bytes=0-3"));
    assert_eq!(f.chunk(&url, "5-8/9", "6789").await.status, 400);
    let object = f.chunk(&url, "4-8/9", "56789").await.json();
    assert_eq!(f.chunk(&url, "4-8/9", "56789").await.json(), object);
    assert_eq!(f.read("a").await.text(), "123456789");
}

#[tokio::test]
async fn an_upload_does_not_land_in_a_later_bucket_of_the_same_name() {
    let f = Fixture::new().await;
    let url = f.start(json!({"name": "a"})).await;
    f.send("DELETE", BUCKET, &[], ()).await;
    f.storage.ensure_bucket("two", "data", "us").await.unwrap();
    assert_eq!(f.chunk(&url, "0-0/1", "x").await.status, 404);
}

#[tokio::test]
async fn the_sweep_takes_only_orphans_and_old_uploads() {
    let f = Fixture::new().await;
    f.write("kept", "k").await;
    let url = f.start(json!({"name": "a"})).await;
    f.chunk(&url, "0-0/*", "x").await;
    let (mut orphan, _) = f.storage.blobs.write(&mut body::Incoming::plain("orphan")).await.unwrap();
    orphan.kept = true;

    let f = Fixture::open(f.folder).await;
    let _in_progress = f.storage.blobs.write(&mut body::Incoming::plain("new")).await.unwrap();
    let now = jiff::Timestamp::now();
    f.storage.sweep(now).await.unwrap();
    assert!(!f.storage.blobs.path(&orphan.id).exists());
    assert_eq!((f.files("blobs"), f.files("uploads"), f.read("kept").await.text()), (2, 1, "k"));
    f.storage.sweep(now + jiff::SignedDuration::from_hours(8 * 24)).await.unwrap();
    assert_eq!((f.files("uploads"), f.chunk(&url, "*/*", ()).await.status), (0, 404));
}

proptest! {
    #![proptest_config(seeded(12))]

    #[test]
    fn any_order_of_chunks_gives_the_acknowledged_bytes(chunks in prop::collection::vec((0..8_usize, 1..12_usize), 0..10)) {
        block_on(async {
            let f = Fixture::new().await;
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
