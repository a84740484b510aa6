//! Spreads inputs over the threads, and hands their results on in the inputs' order.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};

use anyhow::Result;

use super::discover::Input;

/// A batch is closed at this many bytes or files: enough to make the lock rare, and little enough to share out evenly.
const BATCH_BYTES: u64 = 128 << 10;
const BATCH_FILES: usize = 32;

/// Results that wait for an earlier batch, and their consumer.
struct Queue<T, F> {
    next: usize,
    waiting: BTreeMap<usize, T>,
    consume: F,
}

/// Runs `work` over batches of `inputs` on every thread of the current pool, each with its own state from `start`.
///
/// `consume` gets each batch's result as soon as all earlier ones have been consumed. So what it writes does not depend
/// on the number of threads, and few results are held at once. The first error stops all threads.
pub fn for_each_batch<'a, State, T: Send>(
    inputs: &'a [Input],
    start: impl Fn() -> State + Sync,
    work: impl Fn(&mut State, &'a [Input]) -> Result<T> + Sync,
    mut consume: impl FnMut(&'a [Input], T) -> Result<()> + Send,
) -> Result<()> {
    let batches = batches(inputs);
    let taken = AtomicUsize::new(0);
    let consume = |index: usize, result| consume(batches[index], result);
    let queue = Mutex::new(Queue { next: 0, waiting: BTreeMap::new(), consume });
    let worker = || -> Result<()> {
        let mut state = None;
        loop {
            let index = taken.fetch_add(1, Ordering::Relaxed);
            let Some(batch) = batches.get(index) else { return Ok(()) };
            let result = work(state.get_or_insert_with(&start), batch)?;
            let queue = &mut *queue.lock().expect("no consumer panics");
            queue.waiting.insert(index, result);
            while let Some(result) = queue.waiting.remove(&queue.next) {
                (queue.consume)(queue.next, result)?;
                queue.next += 1;
            }
        }
    };
    rayon::broadcast(|_| worker().inspect_err(|_| taken.store(batches.len(), Ordering::Relaxed))).into_iter().collect()
}

fn batches(mut inputs: &[Input]) -> Vec<&[Input]> {
    let mut batches = Vec::new();
    while !inputs.is_empty() {
        // Sizes fall, so the first file's bounds them all. Batches shrink towards the end, where a full one would leave
        // the other threads idle.
        let fitting = (BATCH_BYTES / inputs[0].size.max(1)) as usize;
        let batch;
        (batch, inputs) = inputs.split_at(fitting.min(inputs.len() / 64).clamp(1, BATCH_FILES));
        batches.push(batch);
    }
    batches
}
