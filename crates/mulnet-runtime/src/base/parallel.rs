//! Spreading independent jobs over threads.
//!
//! Threads live for one call only. A standing pool would deadlock in a child of Python's `fork`.

use std::{num::NonZero, sync::Mutex, thread};

/// The number of threads that a request stands for; 0 means one for each core.
pub fn thread_count(requested: usize) -> usize {
    match requested {
        0 => thread::available_parallelism().map_or(1, NonZero::get),
        count => count,
    }
}

/// Runs `work` on every job, in no fixed order. Each thread has its own state from `start`.
pub fn for_each<Job, State>(
    threads: usize,
    jobs: impl ExactSizeIterator<Item = Job> + Send,
    start: impl Fn() -> State + Sync,
    work: impl Fn(&mut State, Job) + Sync,
) {
    let threads = if jobs.len() <= 1 { 1 } else { thread_count(threads).min(jobs.len()) };
    let jobs = Mutex::new(jobs);
    let next = || jobs.lock().ok()?.next();
    let drain = || {
        let mut state = start();
        while let Some(job) = next() {
            work(&mut state, job);
        }
    };
    thread::scope(|scope| {
        for _ in 1..threads {
            // If the system has no thread to spare, the others take over its share.
            let _ = thread::Builder::new().spawn_scoped(scope, drain);
        }
        drain();
    });
}
