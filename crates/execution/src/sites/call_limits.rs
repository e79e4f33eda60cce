//! Bounds the calls in hand to each Kubernetes target, so that a silent one takes neither all the server's descriptors
//! nor another target's share.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use hearth_aip::{Code, Error, Result};
use hearth_kernel::lock;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

const CALLS_FOR_EACH_TARGET: usize = 32;
/// After this the pass ends, so that the next can see a cancel or a deletion.
const LONGEST_WAIT: Duration = Duration::from_secs(20);

#[derive(Default)]
pub(crate) struct CallLimits(Mutex<HashMap<String, Arc<Semaphore>>>);

impl CallLimits {
    pub async fn acquire(&self, target: &str) -> Result<OwnedSemaphorePermit> {
        let permits = {
            let mut targets = lock(&self.0);
            targets.retain(|_, permits| Arc::strong_count(permits) > 1);
            targets.entry(target.to_owned()).or_insert_with(|| Arc::new(Semaphore::new(CALLS_FOR_EACH_TARGET))).clone()
        };
        let permit = tokio::time::timeout(LONGEST_WAIT, permits.acquire_owned()).await;
        let busy = || Error::new(Code::Unavailable, "the Kubernetes API server has yet to answer earlier calls");
        permit.map_err(|_| busy())?.map_err(Error::internal)
    }
}
