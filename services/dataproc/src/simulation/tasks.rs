//! Runs a future from one pause to the next. Real file I/O happens in between, and its timing decides nothing.

use std::cell::Cell;
use std::future::poll_fn;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::{Context, Poll, Wake, Waker};

use futures::future::LocalBoxFuture;
use tokio::runtime::{Builder, Runtime};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pause {
    BeforeRead,
    BeforeEffect,
    AfterEffect,
}

pub enum Step<T> {
    Paused(Pause),
    /// It waits for a lock that another task holds.
    Blocked,
    Done(T),
}

thread_local! {
    static IS_POLLING: Cell<bool> = const { Cell::new(false) };
    static PAUSE: Cell<Option<Pause>> = const { Cell::new(None) };
}

/// False while the simulation itself opens or reads storage.
pub fn is_in_task() -> bool {
    IS_POLLING.get()
}

pub async fn pause(pause: Pause) {
    let mut pause = Some(pause).filter(|_| is_in_task());
    poll_fn(|_| match pause.take() {
        None => Poll::Ready(()),
        first => {
            PAUSE.set(first);
            Poll::Pending
        }
    })
    .await
}

/// Has one thread for blocking calls, so they end in the order that they began.
pub fn io_runtime() -> Runtime {
    Builder::new_current_thread().enable_time().max_blocking_threads(1).build().unwrap()
}

struct Runnable(AtomicBool);

impl Wake for Runnable {
    fn wake(self: Arc<Self>) {
        self.0.store(true, Ordering::SeqCst);
    }
}

pub struct Task<T> {
    future: LocalBoxFuture<'static, T>,
    runnable: Arc<Runnable>,
}

impl<T> Task<T> {
    pub fn new(future: impl Future<Output = T> + 'static) -> Self {
        Self { future: Box::pin(future), runnable: Arc::new(Runnable(true.into())) }
    }

    pub fn is_runnable(&self) -> bool {
        self.runnable.0.load(Ordering::SeqCst)
    }

    pub fn step(&mut self, io: &Runtime) -> Step<T> {
        let waker = Waker::from(self.runnable.clone());
        while self.runnable.0.swap(false, Ordering::SeqCst) {
            IS_POLLING.set(true);
            let poll = self.future.as_mut().poll(&mut Context::from_waker(&waker));
            IS_POLLING.set(false);
            if let Poll::Ready(value) = poll {
                return Step::Done(value);
            }
            if let Some(pause) = PAUSE.take() {
                waker.wake();
                return Step::Paused(pause);
            }
            // Once this has had its turn, any I/O that the task was waiting for has woken it.
            if !self.is_runnable() {
                io.block_on(io.spawn_blocking(|| ())).unwrap();
            }
        }
        Step::Blocked
    }
}
