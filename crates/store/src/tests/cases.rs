//! What holds on both databases.

use tokio::task::JoinSet;

use super::{job, names, open, postgres};
use crate::{Document, Error, Key, Order, Query, Store, Write};

macro_rules! on_both {
    ($($case:ident,)*) => {$(
        mod $case {
            #[tokio::test]
            async fn on_sqlite() {
                let (_folder, store) = super::open();
                super::$case(store).await;
            }

            #[tokio::test]
            async fn on_postgres() {
                super::$case(super::postgres::connect(&super::postgres::new_database().await).await).await;
            }
        }
    )*};
}

on_both! {
    a_conflict_writes_nothing,
    a_version_does_not_match_a_later_document_of_the_same_name,
    expectations_guard_a_commit,
    lists_follow_tags_order_and_cursor,
    documents_without_a_tag_count_under_the_empty_string,
    of_racing_commits_only_the_winners_are_announced_and_kept,
    any_text_is_kept_and_sorted_by_its_bytes,
    a_commit_hook_shares_the_fate_of_its_commit,
    a_snapshot_is_of_one_instant_and_loads_as_it_was,
}

async fn a_conflict_writes_nothing(store: Store) {
    store.commit(vec![Write::Put(job("a", &[]))]).await.unwrap();
    let error = store.commit(vec![Write::Put(job("b", &[])), Write::Put(job("a", &[]))]).await.unwrap_err();
    assert!(matches!(error, Error::Conflict(key) if key.name == "a"));
    assert_eq!(store.get("job", "b").await.unwrap(), None);
}

async fn a_version_does_not_match_a_later_document_of_the_same_name(store: Store) {
    let first = store.commit(vec![Write::Put(job("a", &[]))]).await.unwrap();
    store.commit(vec![Write::Delete(Key::new("job", "a"), first)]).await.unwrap();
    store.commit(vec![Write::Put(job("a", &[]))]).await.unwrap();
    let stale = Document { version: first, ..job("a", &[]) };
    assert!(matches!(store.commit(vec![Write::Put(stale)]).await, Err(Error::Conflict(_))));
}

async fn expectations_guard_a_commit(store: Store) {
    assert!(store.commit(vec![Write::ExpectPresent(Key::new("job", "a"))]).await.is_err());
    store.commit(vec![Write::ExpectNoChildren(Key::new("job", "p")), Write::Put(job("a", &[]))]).await.unwrap();
    assert!(store.commit(vec![Write::ExpectNoChildren(Key::new("job", "p"))]).await.is_err());
    assert!(store.commit(vec![Write::Expect(Key::new("job", "a"), 0)]).await.is_err());
}

async fn lists_follow_tags_order_and_cursor(store: Store) {
    for (name, team) in [("b", "x"), ("c", "y"), ("a", "x"), ("d", "x")] {
        store.commit(vec![Write::Put(job(name, &[("team", team), ("all", "")]))]).await.unwrap();
    }
    let mut moved = store.get("job", "d").await.unwrap().unwrap();
    moved.tags.insert("team".into(), "y".into());
    store.commit(vec![Write::Put(moved)]).await.unwrap();

    let all = Query::of("job").under("p");
    assert_eq!(names(&store, all.clone()).await, ["a", "b", "c", "d"]);
    assert_eq!(names(&store, all.clone().tagged("all", "").tagged("team", "x")).await, ["a", "b"]);
    let newest = all.ordered(Order::NewestFirst);
    let last = store.list(Query { limit: Some(2), ..newest.clone() }).await.unwrap().pop().unwrap();
    assert_eq!(names(&store, Query { after: Some((last.created, last.name)), ..newest }).await, ["c", "b"]);
}

async fn documents_without_a_tag_count_under_the_empty_string(store: Store) {
    assert_eq!(store.count_by("job", "team").await.unwrap(), []);
    let jobs = [job("a", &[("team", "x")]), job("b", &[("team", "x")]), job("c", &[("team", "")]), job("d", &[])];
    store.commit(jobs.map(Write::Put).into()).await.unwrap();
    assert_eq!(store.count_by("job", "team").await.unwrap(), [(String::new(), 2), ("x".into(), 2)]);
}

async fn of_racing_commits_only_the_winners_are_announced_and_kept(store: Store) {
    let mut changes = store.changes();
    let race = |index| {
        let store = store.clone();
        async move { store.commit(vec![Write::Put(job(&format!("{}", index % 50), &[]))]).await.is_ok() }
    };
    let outcomes = (0..200).map(race).collect::<JoinSet<_>>().join_all().await;
    assert_eq!(outcomes.into_iter().filter(|won| *won).count(), 50);
    store.announce(Key::new("last", "")).await.unwrap();
    for _ in 0..50 {
        assert_eq!(changes.recv().await.unwrap().kind, "job");
    }
    assert_eq!(changes.recv().await.unwrap().kind, "last");
    assert_eq!(store.list(Query::of("job")).await.unwrap().len(), 50);
}

async fn any_text_is_kept_and_sorted_by_its_bytes(store: Store) {
    let sorted = ["B", "a", "a\0", "a'?", "\u{e9}", "\u{10ffff}"];
    store
        .commit(sorted.iter().rev().map(|name| Write::Put(job(name, &[(name, name), ("k", "")]))).collect())
        .await
        .unwrap();
    assert_eq!(names(&store, Query::of("job")).await, sorted);
    assert_eq!(names(&store, Query::of("job").tagged("a\0", "a\0")).await, ["a\0"]);
    assert_eq!(store.count(Key::new("job", "p"), "k", "").await.unwrap(), 6);
}

async fn a_commit_hook_shares_the_fate_of_its_commit(store: Store) {
    let fenced = store.with_commit_hook(|_| vec![Write::Expect(Key::new("job", "lease"), 0)]);
    let noted =
        fenced.with_commit_hook(|writes| vec![Write::Put(job(&format!("note of {}", writes[0].key().name), &[]))]);
    noted.commit(vec![Write::Put(job("a", &[]))]).await.unwrap();
    store.commit(vec![Write::Put(job("lease", &[]))]).await.unwrap();
    assert!(
        matches!(noted.commit(vec![Write::Put(job("b", &[]))]).await, Err(Error::Conflict(key)) if key.name == "lease")
    );
    assert_eq!(names(&store, Query::of("job")).await, ["a", "lease", "note of a"]);
}

async fn a_snapshot_is_of_one_instant_and_loads_as_it_was(store: Store) {
    let all = || (0..500).map(|index| job(&format!("{index:03}"), &[("k", "x")]));
    store.commit(all().map(Write::Put).collect()).await.unwrap();
    let version = store.commit(all().map(|it| Write::Put(Document { version: 1, ..it })).collect()).await.unwrap();
    let (before, mut snapshot) = (store.list(Query::of("job")).await.unwrap(), store.snapshot());
    let mut documents = vec![snapshot.recv().await.unwrap().unwrap()];
    store.commit(all().map(|it| Write::Delete(it.key(), version)).collect()).await.unwrap();
    while let Some(document) = snapshot.recv().await {
        documents.push(document.unwrap());
    }
    assert_eq!(documents, before);

    documents.iter_mut().for_each(|document| document.version += 100);
    store.load(documents.clone()).await.unwrap();
    assert_eq!(store.list(Query::of("job").tagged("k", "x")).await.unwrap(), documents);
    assert!(store.commit(Vec::new()).await.unwrap() > 102);
    assert!(matches!(store.load(documents).await, Err(Error::Conflict(_))));
}
