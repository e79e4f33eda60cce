//! Bounds the calls in hand to each Kubernetes target, so that a silent one takes neither all the server's descriptors
//! nor another target's turns.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use hearth_aip::{Code, Error, Result};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::lock;

const CALLS_FOR_EACH_TARGET: usize = 32;
/// After this the pass ends, so that the next can see a cancel or a deletion.
const LONGEST_WAIT: Duration = Duration::from_secs(20);

#[derive(Default)]
pub(crate) struct Turns(Mutex<HashMap<String, Arc<Semaphore>>>);

impl Turns {
    /// The turn lasts until it is dropped.
    pub async fn take(&self, target: &str) -> Result<OwnedSemaphorePermit> {
        let turns = {
            let mut targets = lock(&self.0);
            targets.retain(|_, turns| Arc::strong_count(turns) > 1);
            targets.entry(target.to_owned()).or_insert_with(|| Arc::new(Semaphore::new(CALLS_FOR_EACH_TARGET))).clone()
        };
        let turn = tokio::time::timeout(LONGEST_WAIT, turns.acquire_owned()).await;
        let busy = || Error::new(Code::Unavailable, "the Kubernetes API server has yet to answer earlier calls");
        turn.map_err(|_| busy())?.map_err(Error::internal)
    }
}
