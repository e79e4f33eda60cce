//! The server's view of [`super::processes`]. Like the real runtimes, it forgets a unit that is removed.

use std::path::PathBuf;
use std::time::Duration;

use hearth_runtime::{Error, Exit, Observation, Runtime, UnitSpec, validate};
use tokio::sync::broadcast;

use super::processes::Process;
use super::tasks::{Pause, is_in_task, pause};
use super::world::{Sabotage, SharedWorld, World};

/// `EMFILE`.
const NO_DESCRIPTOR: i32 = 24;

pub struct FakeRuntime {
    pub world: SharedWorld,
    pub folder: PathBuf,
}

impl FakeRuntime {
    async fn read<T>(&self, read: impl FnOnce(&World) -> T) -> Result<T, Error> {
        pause(Pause::BeforeRead).await;
        let mut world = self.world.lock();
        find_descriptor(&mut world, "observe").map(|()| read(&world))
    }

    async fn effect(&self, action: &'static str, id: &str, effect: impl FnOnce(&mut World)) -> Result<(), Error> {
        assert!(is_in_task(), "an effect of a spawned task cannot be scheduled");
        validate::id(id).unwrap();
        pause(Pause::BeforeEffect).await;
        let outcome = find_descriptor(&mut self.world.lock(), action);
        // Otherwise it fails after its effect, as a start does when its shim is up and cannot be followed.
        if outcome.is_err() && self.world.lock().rng.bool() {
            return outcome;
        }
        self.world.lock().log_effect(format_args!("{action} {id}"));
        effect(&mut self.world.lock());
        pause(Pause::AfterEffect).await;
        outcome
    }
}

fn find_descriptor(world: &mut World, action: &'static str) -> Result<(), Error> {
    if world.shortage == 0 {
        return Ok(());
    }
    world.shortage -= 1;
    world.counts.shortages += 1;
    world.log(format!("  {}: the runtime fails to {action}", world.actor.name));
    Err(Error { action, id: "any".to_owned(), source: std::io::Error::from_raw_os_error(NO_DESCRIPTOR) })
}

#[async_trait::async_trait]
impl Runtime for FakeRuntime {
    async fn ensure(&self, id: &str, spec: &UnitSpec) -> Result<(), Error> {
        validate::spec(spec).unwrap();
        self.effect("ensure", id, |world| world.ensure(id, spec)).await
    }

    async fn observe(&self, id: &str) -> Result<Observation, Error> {
        self.read(|world| match (world.sabotage, world.processes.get(id).map(|process| process.state.clone())) {
            (Some(Sabotage::HidesFailures), Some(Observation::Exited(_))) => Observation::Exited(Exit::Code(0)),
            (_, state) => state.unwrap_or(Observation::Absent),
        })
        .await
    }

    async fn stop(&self, id: &str, _grace: Duration) -> Result<(), Error> {
        self.effect("stop", id, |world| world.stop(id)).await
    }

    async fn remove(&self, id: &str) -> Result<(), Error> {
        self.effect("remove", id, |world| world.remove(id)).await
    }

    async fn list(&self) -> Result<Vec<String>, Error> {
        self.read(|world| world.processes.iter().map(|(id, _)| id.clone()).collect()).await
    }

    async fn output_len(&self, id: &str) -> Result<u64, Error> {
        self.read(|world| world.processes.get(id).map_or(0, |process| process.output.len() as u64)).await
    }

    async fn output(&self, id: &str, offset: u64, limit: usize) -> Result<Vec<u8>, Error> {
        let part = |process: &Process| process.output.bytes().skip(offset as usize).take(limit).collect();
        self.read(|world| world.processes.get(id).map(part).unwrap_or_default()).await
    }

    fn work_dir(&self, id: &str) -> PathBuf {
        self.folder.join(id).join("work")
    }

    fn changes(&self) -> broadcast::Receiver<String> {
        self.world.lock().processes.changes.subscribe()
    }
}
