//! The store's back end: it pauses at each call, fails during an outage, and shows each commit to the ledger.

use std::collections::BTreeMap;

use hearth_record::tag;
use hearth_store::{Backend, Document, Error, Key, Query, TagRange, Write};
use tokio::sync::{broadcast, mpsc};

use super::documents::tag_of;
use super::tasks::{Pause, is_in_task, pause};
use super::world::{Sabotage, SharedWorld, World, last_segment};

pub struct FakeStore {
    pub world: SharedWorld,
    pub changes: broadcast::Sender<Key>,
}

impl FakeStore {
    async fn read<T>(&self, read: impl FnOnce(&mut World) -> T) -> Result<T, Error> {
        pause(Pause::BeforeRead).await;
        let mut world = self.world.lock();
        if store_fails(&mut world, "a read") { Err(Error::Closed) } else { Ok(read(&mut world)) }
    }

    fn commit_now(&self, writes: &[Write]) -> Result<i64, Error> {
        let mut world = self.world.lock();
        let fails = store_fails(&mut world, "a commit");
        // Otherwise it is the reply that is lost.
        if fails && world.rng.bool() {
            return Err(Error::Closed);
        }
        if world.sabotage == Some(Sabotage::DropsRequests) && world.actor.request.is_some() {
            return Ok(1);
        }
        let earlier: Vec<Option<Document>> = (writes.iter().filter_map(changed_key))
            .map(|key| world.documents.get(&key.kind, &key.name).cloned())
            .collect();
        let outcome = world.documents.commit(writes);
        if let Err(key) = &outcome {
            world.counts.conflicts += 1;
            let event = format!("  {}: conflict on {} {}", world.actor.name, key.kind, last_segment(&key.name));
            world.log(event);
        } else {
            world.log_effect(format!("commit {}", Vec::from_iter(writes.iter().filter_map(describe)).join(", ")));
            world.committed(writes.iter().filter_map(changed_key).zip(earlier).collect());
            writes.iter().filter_map(changed_key).for_each(|key| drop(self.changes.send(key)));
        }
        if fails { Err(Error::Closed) } else { outcome.map_err(Error::Conflict) }
    }
}

#[async_trait::async_trait]
impl Backend for FakeStore {
    async fn get(&self, kind: &str, name: &str) -> Result<Option<Document>, Error> {
        self.read(|world| {
            let is_forgotten = world.sabotage == Some(Sabotage::ForgetsRequestIds) && kind == "request";
            let document = world.documents.get(kind, name).cloned();
            document.map(|it| if is_forgotten { Document { body: String::new(), ..it } } else { it })
        })
        .await
    }

    async fn list(&self, query: Query, range: Option<TagRange>) -> Result<Vec<Document>, Error> {
        self.read(|world| world.documents.list(query, range)).await
    }

    async fn count_by(&self, kind: &str, tag: &str) -> Result<Vec<(String, u32)>, Error> {
        self.read(|world| {
            let mut counts = BTreeMap::new();
            world.documents.of(kind).for_each(|it| *counts.entry(tag_of(it, tag).to_owned()).or_default() += 1);
            counts.into_iter().collect()
        })
        .await
    }

    async fn count(&self, collection: Key, tag: &'static str, value: &'static str) -> Result<u64, Error> {
        let query = Query::of(&collection.kind).under(collection.name).tagged(tag, value);
        Ok(self.list(query, None).await?.len() as u64)
    }

    async fn announce(&self, key: Key) -> Result<(), Error> {
        self.read(|_| drop(self.changes.send(key))).await
    }

    async fn snapshot(&self, _reader: mpsc::Sender<Result<Document, Error>>) -> Result<(), Error> {
        unreachable!("no schedule makes a backup")
    }

    async fn load(&self, _documents: Vec<Document>) -> Result<(), Error> {
        unreachable!("no schedule restores a backup")
    }

    async fn commit(&self, writes: Vec<Write>) -> Result<i64, Error> {
        let is_setting_up = self.world.lock().actor.name.is_empty();
        assert!(is_in_task() || is_setting_up, "a commit from a spawned task cannot be scheduled");
        pause(Pause::BeforeEffect).await;
        let outcome = self.commit_now(&writes);
        pause(Pause::AfterEffect).await;
        outcome
    }
}

fn store_fails(world: &mut World, call: &str) -> bool {
    let fails = world.outage > 0 && is_in_task();
    if fails {
        world.outage -= 1;
        world.counts.store_errors += 1;
        world.log(format!("  {}: the store fails {call}", world.actor.name));
    }
    fails
}

fn changed_key(write: &Write) -> Option<Key> {
    match write {
        Write::Put(document) => Some(document.key()),
        Write::Delete(key, _) => Some(key.clone()),
        _ => None,
    }
}

fn describe(write: &Write) -> Option<String> {
    let key = changed_key(write)?;
    let state = if let Write::Put(document) = write { tag_of(document, tag::STATE) } else { "deleted" };
    Some(format!("{} {} {state}", key.kind, last_segment(&key.name)).trim_end().to_owned())
}
