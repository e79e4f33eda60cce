use futures::channel::mpsc;
use jiff::{SignedDuration, Timestamp};

use super::*;
use crate::backend::stream::Incoming;
use crate::backend::uri::{MountedBucket, Provider};
use crate::backend::{blob_id, remote};
use crate::catalog::pins;
use crate::error::Error;
use crate::model::kinds::CLAIM;
use crate::model::requests::Destination;
use crate::model::resources::Object;
use crate::repository::sweep;

fn hours_ahead(hours: i64) -> Timestamp {
    Timestamp::now() + SignedDuration::from_hours(hours)
}

/// Starts an upload of `a` whose bytes are stored, and which commits when the returned future is awaited.
async fn stall_before_commit(f: &Fixture) -> impl Future<Output = Result<Object>> {
    let bucket = f.storage.repository.catalog.bucket("data").await.unwrap().record;
    let (fields, conditions) = Default::default();
    let destination = Destination { bucket, name: "a".into(), fields, conditions };
    let (staged, checksums) = f.storage.repository.stage(&destination, &mut Incoming::plain("slow")).await.unwrap();
    async move { f.storage.repository.publish(&destination, staged, &(&checksums).into(), None).await }
}

#[tokio::test]
async fn the_sweep_takes_only_orphans_and_old_uploads() {
    for f in Fixture::each().await {
        f.write("kept", "k").await;
        let url = f.start(json!({"name": "b"})).await;
        f.chunk(&url, "0-0/*", "x").await;
        let (mut orphan, _) = f.storage.repository.catalog.blobs.write(&mut Incoming::plain("orphan")).await.unwrap();
        orphan.kept = true;
        let id = orphan.id.clone();
        drop(orphan);

        let in_progress = stall_before_commit(&f).await;
        sweep::sweep(&f.storage.repository, hours_ahead(1)).await.unwrap();
        assert!(!f.storage.repository.catalog.blobs.exists(&id).await.unwrap());
        in_progress.await.unwrap();
        assert_eq!(f.chunk(&url, "1-1/2", "y").await.status, 200);
        assert_eq!(
            [f.read("a").await.text(), f.read("b").await.text(), f.read("kept").await.text()],
            ["slow", "xy", "k"]
        );

        let url = f.start(json!({"name": "c"})).await;
        f.chunk(&url, "0-0/*", "x").await;
        sweep::sweep(&f.storage.repository, hours_ahead(8 * 24)).await.unwrap();
        assert_eq!((f.files("uploads"), f.chunk(&url, "*/*", ()).await.status), (0, 404));
        f.wait_for_blobs(3).await;
    }
}

#[tokio::test]
async fn a_sweep_spares_another_servers_write_or_else_fences_it() {
    for f in Fixture::each_shared().await {
        let other = f.another().await;
        let recent = stall_before_commit(&f).await;
        sweep::sweep(&other.storage.repository, Timestamp::now()).await.unwrap();
        recent.await.unwrap();

        // A blob from an hour ago, as of a long upload, whose server says that it lives.
        let old = format!("{}-{:032}-{:016}", hours_ahead(-1).as_microsecond(), 0, 0);
        f.storage.repository.catalog.blobs.create(&old).await.unwrap().finish().await.unwrap();
        let since = pins::Purpose::WritesSince(blob_id::begun(&old).unwrap());
        pins::keep(&f.storage.repository.catalog.store, "long", since).await.unwrap();
        sweep::sweep(&other.storage.repository, Timestamp::now()).await.unwrap();
        f.wait_for_blobs(2).await;

        // To a server whose clock is an hour ahead, this one has been paused past all its holds.
        let paused = stall_before_commit(&f).await;
        sweep::announce_long_writes(&f.storage.repository, "paused", hours_ahead(1)).await.unwrap();
        assert_eq!(pins::current(&f.storage.repository.catalog.store, Timestamp::now()).await.unwrap().len(), 2);
        sweep::sweep(&other.storage.repository, hours_ahead(1)).await.unwrap();
        f.wait_for_blobs(1).await;
        assert_eq!(paused.await.err().unwrap().status(), 503);
        assert_eq!(f.read("a").await.text(), "slow");
        f.write("a", "later").await;
    }
}

#[tokio::test]
async fn chunks_go_to_any_server_and_a_late_one_changes_nothing() {
    for f in Fixture::each_shared().await {
        let other = f.another().await;
        let url = f.start(json!({"name": "a", "md5Hash": "JfnnlDI7RTiF9RgfG2JNCw=="})).await;
        assert_eq!(other.chunk(&url, "0-2/*", "123").await.header("range"), "bytes=0-2");
        let (mut sender, pieces) = mpsc::channel::<std::io::Result<&str>>(0);
        let late = f.chunk(&url, "3-5/*", Body::from_stream(pieces));
        let overtake = async {
            // This returns once the first server has read it.
            futures::SinkExt::send(&mut sender, Ok("x")).await.unwrap();
            assert_eq!(other.chunk(&url, "3-5/*", "456").await.status, 308);
            futures::SinkExt::send(&mut sender, Ok("xx")).await.unwrap();
            drop(sender);
        };
        assert_eq!(tokio::join!(late, overtake).0.status, 503);
        assert_eq!(f.chunk(&url, "6-8/9", "789").await.status, 200);
        assert_eq!(other.read("a").await.text(), "123456789");
        f.wait_for_blobs(1).await;
    }
}

#[tokio::test]
async fn an_object_of_several_parts_is_whole_in_an_object_store() {
    let f = Fixture::at(Setup::ObjectStore(Arc::default())).await;
    let content = Bytes::from(Vec::from_iter(0..251).repeat(70_000));
    assert_eq!(f.send("POST", &format!("{UPLOAD}?name=a"), &[], content.clone()).await.status, 200);
    assert!(f.read("a").await.body == content);
}

#[tokio::test]
async fn a_database_and_a_place_refuse_each_others_strangers() {
    for f in Fixture::each().await {
        let spare = tempfile::tempdir().unwrap();
        let fresh = Store::open(&spare.path().join("db")).unwrap();
        let refusal = f.setup.open(fresh, f.folder.path()).await.err().unwrap().to_string();
        assert!(refusal.contains("another database"), "{refusal}");
        for setup in Setup::all() {
            let refusal =
                setup.open(f.storage.repository.own_store.clone(), spare.path()).await.err().unwrap().to_string();
            assert!(refusal.contains("same --objects"), "{refusal}");
        }
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn servers_that_start_together_agree() {
    for setup in Setup::all().into_iter().skip(1) {
        let folder = tempfile::tempdir().unwrap();
        let store = Store::open(&folder.path().join("db")).unwrap();
        futures::future::try_join_all((0..6).map(|_| setup.open(store.clone(), folder.path()))).await.unwrap();
    }
}

#[tokio::test]
async fn state_from_before_markers_opens_only_as_a_pair() {
    let f = Fixture::new().await;
    f.write("a", "1").await;
    let store = f.storage.repository.own_store.clone();
    let claim = store.get(CLAIM, "blobs").await.unwrap().unwrap();
    store.commit(vec![hearth_store::Write::Delete(claim.key(), claim.version)]).await.unwrap();
    std::fs::remove_file(f.folder.path().join("hearth-place")).unwrap();

    let spare = tempfile::tempdir().unwrap();
    assert!(Storage::open(store, spare.path()).await.is_err());
    assert!(Storage::open(Store::open(&spare.path().join("db")).unwrap(), f.folder.path()).await.is_err());
    assert_eq!(f.another().await.read("a").await.text(), "1");
}

#[test]
fn places_are_parsed_and_no_refusal_repeats_one() {
    let bucket: MountedBucket = "lake=s3://b-1/x/y,read-only,project=p".parse().unwrap();
    assert_eq!((bucket.uri.to_string(), bucket.read_only, &*bucket.project), ("s3://b-1/x/y/".into(), true, "p"));
    assert_eq!("file:///a%20b".parse::<StorageUri>().unwrap(), StorageUri::Folder("/a b".into()));
    for bad in ["", "s3://key:hunter2@host/b", "s3://abc/x?hunter2", "s3:/hunter2", "gs://abc/../x", "file://hunter2"] {
        assert!(!bad.parse::<StorageUri>().unwrap_err().to_string().contains("hunter2"));
    }
    for bad in ["lake", "Lake=/x", "lake=", "lake=/x,readonly", "lake=/x,project="] {
        assert!(bad.parse::<MountedBucket>().is_err(), "{bad}");
    }
}

#[test]
fn no_client_is_made_without_a_credential() {
    let refusal = |provider, variables: &[(&str, &str)]| {
        let look_up = |name: &str| variables.iter().find(|(own, _)| *own == name).map(|(_, value)| value.to_string());
        remote::connect(provider, "abc", &look_up).err().unwrap().to_string()
    };
    let (key, secret) = (("AWS_ACCESS_KEY_ID", "k"), ("AWS_SECRET_ACCESS_KEY", "s"));
    for variables in [&[][..], &[key], &[key, ("AWS_SECRET_ACCESS_KEY", "")]] {
        assert!(refusal(Provider::S3, variables).contains("set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY"));
    }
    assert!(
        !refusal(Provider::S3, &[key, secret, ("AWS_ENDPOINT_URL", "http://u:hunter2@127.0.0.1:1")])
            .contains("hunter2")
    );
    for variables in [&[][..], &[("GOOGLE_APPLICATION_CREDENTIALS", "/absent")]] {
        assert!(refusal(Provider::CloudStorage, variables).contains("set GOOGLE_APPLICATION_CREDENTIALS"));
    }
}

#[test]
fn failures_name_their_cause_and_no_secret() {
    let remote = Remote::new(Arc::new(InMemory::new()), "", "s3://abc/", vec!["hunter2".into()]);
    let source = "PUT hunter2: 403: <Error><Code>SignatureDoesNotMatch</Code><CanonicalRequest>token</Cano".into();
    let error = Error::from(remote.failure(object_store::Error::Generic { store: "S3", source }));
    assert!(
        error.status() == 503 && error.to_string().ends_with("PUT (hidden): 403: SignatureDoesNotMatch"),
        "{error}"
    );
    let error = Error::from(std::io::Error::from(rustix::io::Errno::NOSPC));
    assert!(error.status() == 503 && error.to_string().contains("disk is full"));
}
