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

/// The number of threads that share so many `jobs`.
pub fn threads_for(jobs: usize, requested: usize) -> usize {
    if jobs <= 1 { 1 } else { thread_count(requested).min(jobs) }
}

/// Runs `work` on every job, in no fixed order. Each thread has its own state from `start`.
pub fn for_each<Job, State>(
    threads: usize,
    jobs: impl ExactSizeIterator<Item = Job> + Send,
    start: impl Fn() -> State + Sync,
    work: impl Fn(&mut State, Job) + Sync,
) {
    let threads = threads_for(jobs.len(), threads);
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
