use jiff::{SignedDuration, Timestamp};
use proptest::prelude::*;

use super::*;
use crate::backend::stream::Incoming;
use crate::repository::sweep;

async fn sweep_tomorrow(f: &Fixture) {
    sweep::sweep(&f.storage.repository, Timestamp::now() + SignedDuration::from_hours(24)).await.unwrap();
}

/// One that nothing but its content tells from the original, as in a disk's snapshot.
async fn copy_of_database(f: &Fixture) -> Store {
    let copy = Store::open(&f.folder.path().join(names::new_id())).unwrap();
    let (mut snapshot, mut documents) = (f.storage.repository.own_store.snapshot(), Vec::new());
    let identities = [f.storage.repository.own_store.identity().await.unwrap(), copy.identity().await.unwrap()];
    while let Some(mut document) = snapshot.recv().await.transpose().unwrap() {
        document.body = document.body.replace(&identities[0], &identities[1]);
        documents.push(document);
    }
    copy.load(documents).await.unwrap();
    copy
}

async fn on_database(f: &Fixture, store: Store) -> Fixture {
    Fixture { storage: f.setup.open(store, f.folder.path()).await.unwrap(), ..f.clone() }
}

async fn leave_orphan(f: &Fixture) -> String {
    let (mut orphan, _) = f.storage.repository.catalog.blobs.write(&mut Incoming::plain("orphan")).await.unwrap();
    orphan.kept = true;
    orphan.id.clone()
}

async fn has_blob(f: &Fixture, id: &str) -> bool {
    f.storage.repository.catalog.blobs.exists(id).await.unwrap()
}

#[tokio::test]
async fn an_old_copy_of_the_database_and_the_original_each_sweep_only_their_own() {
    for f in Fixture::each().await {
        f.write("both", "1").await;
        let old = copy_of_database(&f).await;
        f.write("newer", "2").await;
        let url = f.start(json!({"name": "unfinished"})).await;
        f.chunk(&url, "0-0/*", "3").await;

        let copy = on_database(&f, old).await;
        copy.write("own", "4").await;
        let orphans = [leave_orphan(&f).await, leave_orphan(&copy).await];
        f.storage.delete_prefix("data", "both").await.unwrap();
        sweep_tomorrow(&copy).await;
        assert!(!has_blob(&f, &orphans[1]).await);
        sweep_tomorrow(&f).await;
        assert!(!has_blob(&f, &orphans[0]).await);

        assert_eq!(f.chunk(&url, "1-1/2", "3").await.status, 200);
        assert_eq!([f.read("newer").await.text(), f.read("unfinished").await.text()], ["2", "33"]);
        assert_eq!([copy.read("both").await.text(), copy.read("own").await.text()], ["1", "4"]);
    }
}

#[tokio::test]
async fn a_running_server_notices_that_an_exact_copy_has_taken_its_branch() {
    for f in Fixture::each_shared().await {
        f.write("both", "1").await;
        let copy = on_database(&f, copy_of_database(&f).await).await;
        f.write("original", "2").await;
        copy.write("copy", "3").await;
        copy.storage.delete_prefix("data", "both").await.unwrap();
        sweep_tomorrow(&f).await;
        sweep_tomorrow(&copy).await;
        assert_eq!([f.read("both").await.text(), f.read("original").await.text()], ["1", "2"]);
        assert_eq!(copy.read("copy").await.text(), "3");
    }
}

#[tokio::test]
async fn a_blob_of_format_1_is_swept_only_if_the_database_knows_a_newer_one() {
    let f = Fixture::new().await;
    let ids = [1, 2, 3].map(|time| format!("{time}-{:032}", 0));
    f.write("a", "").await;
    let mut object = f.storage.repository.catalog.find_object("data", "a").await.unwrap().unwrap();
    object.record.blob = ids[1].clone();
    f.storage.repository.own_store.commit(vec![object.put().unwrap()]).await.unwrap();
    for id in &ids {
        f.storage.repository.catalog.blobs.create(id).await.unwrap().finish().await.unwrap();
    }
    sweep_tomorrow(&f).await;
    assert_eq!(
        [has_blob(&f, &ids[0]).await, has_blob(&f, &ids[1]).await, has_blob(&f, &ids[2]).await],
        [false, true, true]
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_copy_that_races_the_deletion_of_its_source_is_whole_or_absent() {
    let f = Fixture::new().await;
    let (copy, source) = (format!("{BUCKET}/o/a/copyTo/b/data/o/b"), format!("{BUCKET}/o/a"));
    for round in 0..40 {
        f.write("a", &round.to_string()).await;
        if round % 2 == 0 {
            f.call("POST", &format!("{BUCKET}/o/a/copyTo/b/data/o/a"), json!({})).await;
        }
        let (copied, _) = tokio::join!(f.call("POST", &copy, json!({})), f.send("DELETE", &source, &[], ()));
        match copied.status {
            200 => assert_eq!(f.read("b").await.text(), round.to_string()),
            status => assert_eq!(status, 404),
        }
        f.storage.delete_prefix("data", "b").await.unwrap();
        f.wait_for_blobs(0).await;
    }
}

proptest! {
    #![proptest_config(seeded(12))]

    #[test]
    fn a_blob_lasts_exactly_as_long_as_its_last_name(
        steps in prop::collection::vec((0..5_u8, 0..4_usize, 0..4_usize), 30),
        setup in 0..3_usize,
    ) {
        block_on(async {
            let f = Fixture::at(Setup::all()[setup].clone()).await;
            f.storage.ensure_bucket("one", "other", "us").await.unwrap();
            let names = ["data/o/a", "data/o/b", "data/o/c", "other/o/a"];
            let mut model = [None; 4];
            for (number, (verb, from, to)) in steps.into_iter().enumerate() {
                let source = format!("/storage/v1/b/{}", names[from]);
                let (bucket, name) = names[to].split_once("/o/").unwrap();
                match verb {
                    0 => {
                        f.storage.put(bucket, name, format!("{number:02}").into()).await.unwrap();
                        model[to] = Some(number);
                    }
                    1 => {
                        f.send("DELETE", &source, &[], ()).await;
                        model[from] = None;
                    }
                    2 if from != to && from.max(to) < 3 => {
                        f.call("POST", &format!("{source}/moveTo/o/{name}"), json!({})).await;
                        model[to] = model[from].take().or(model[to]);
                    }
                    _ => {
                        f.call("POST", &format!("{source}/copyTo/b/{}", names[to]), json!({})).await;
                        model[to] = model[from].or(model[to]);
                    }
                }
                f.wait_for_blobs(BTreeSet::from_iter(model.iter().flatten()).len()).await;
            }
            sweep_tomorrow(&f).await;
            for (name, number) in names.iter().zip(model) {
                let answer = f.get(&format!("/storage/v1/b/{name}?alt=media")).await;
                assert_eq!(answer.text().parse().ok(), number, "{name}");
            }
        });
    }
}
