//! Spreads inputs over the threads, and hands their results on in the inputs' order.

use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Condvar, Mutex};
use std::time::Duration;

use anyhow::Result;

use crate::corpus::discover::Input;

/// A batch is closed at this many bytes or files: enough to make the lock rare, and little enough to share out evenly.
const BATCH_BYTES: u64 = 128 << 10;
const BATCH_FILES: usize = 32;
/// While one batch is slow, at most this many later ones are done and held in memory.
const MAX_WAITING: usize = 2048;

/// A pool whose stacks are deep enough for any input within the limits. With 0, it has a thread for each core.
pub fn threads(count: u16) -> rayon::ThreadPoolBuilder {
    rayon::ThreadPoolBuilder::new().num_threads(count.into()).stack_size(16 << 20)
}

/// Tells waiting threads that something behind a mutex has changed.
#[derive(Default)]
pub struct Signal {
    changed: Condvar,
    waiters: AtomicUsize,
}

impl Signal {
    /// Waits until `is_ready` says so, and meanwhile helps with the functions of other threads' modules.
    pub fn wait<T>(&self, state: &Mutex<T>, mut is_ready: impl FnMut(&mut T) -> bool) {
        loop {
            let mut guard = state.lock().expect("no holder panics");
            if is_ready(&mut guard) {
                return;
            }
            self.waiters.fetch_add(1, Ordering::Relaxed);
            drop(self.changed.wait_timeout(guard, Duration::from_millis(2)));
            self.waiters.fetch_sub(1, Ordering::Relaxed);
            rayon::yield_now();
        }
    }

    /// It takes a system call only if a thread waits.
    pub fn notify(&self) {
        if self.waiters.load(Ordering::Relaxed) > 0 {
            self.changed.notify_all();
        }
    }
}

/// Results that wait for an earlier batch, and their consumer while no thread has it.
struct Queue<T, F> {
    next: usize,
    waiting: BTreeMap<usize, T>,
    consume: Option<F>,
    has_stopped: bool,
}

/// Runs `work` over batches of `inputs` on every thread of the current pool, each with its own state from `start`.
///
/// `consume` gets each batch's result as soon as all earlier ones have been consumed. So what it writes does not depend
/// on the number of threads, and few results are held at once. No thread waits for it. The first error stops all threads.
pub fn for_each_batch<'a, State, T: Send>(
    inputs: &'a [Input],
    start: impl Fn() -> State + Sync,
    work: impl Fn(&mut State, &'a [Input]) -> Result<T> + Sync,
    consume: impl FnMut(&'a [Input], T) -> Result<()> + Send,
) -> Result<()> {
    let batches = batches(inputs);
    let taken = AtomicUsize::new(0);
    let room = Signal::default();
    let queue = Mutex::new(Queue { next: 0, waiting: BTreeMap::new(), consume: Some(consume), has_stopped: false });
    let lock = || queue.lock().expect("no holder panics");
    let worker = || -> Result<()> {
        let mut state = None;
        loop {
            room.wait(&queue, |queue| queue.has_stopped || queue.waiting.len() < MAX_WAITING);
            let index = taken.fetch_add(1, Ordering::Relaxed);
            let Some(batch) = batches.get(index) else { return Ok(()) };
            let result = work(state.get_or_insert_with(&start), batch)?;
            let mut queue = lock();
            queue.waiting.insert(index, result);
            let Some(mut consume) = queue.consume.take() else { continue };
            while let (next, Some(result)) = (queue.next, queue.take_next()) {
                drop(queue);
                room.notify();
                consume(batches[next], result)?;
                queue = lock();
            }
            queue.consume = Some(consume);
        }
    };
    let results = rayon::broadcast(|_| {
        // A thread ends when no batch is left, or with an error or a panic. Either way no other may take one.
        let result = catch_unwind(AssertUnwindSafe(worker));
        taken.store(batches.len(), Ordering::Relaxed);
        lock().has_stopped = true;
        result.unwrap_or_else(|panic| resume_unwind(panic))
    });
    results.into_iter().collect()
}

impl<T, F> Queue<T, F> {
    fn take_next(&mut self) -> Option<T> {
        self.waiting.remove(&self.next).inspect(|_| self.next += 1)
    }
}

fn batches(mut inputs: &[Input]) -> Vec<&[Input]> {
    let mut batches = Vec::new();
    while !inputs.is_empty() {
        // Sizes fall, so the first file's bounds them all. Batches shrink towards the end, where a full one would leave
        // the other threads idle.
        let fitting = (BATCH_BYTES / inputs[0].size.max(1)) as usize;
        let batch;
        (batch, inputs) =
            inputs.split_at(fitting.min(inputs.len() / (16 * rayon::current_num_threads())).clamp(1, BATCH_FILES));
        batches.push(batch);
    }
    batches
}
