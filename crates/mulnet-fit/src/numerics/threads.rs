//! Work that is spread over threads, and whose results keep their order.

use mulnet_runtime::base::parallel::for_each;

/// `work` on each of `items`.
pub fn parallel_map<T: Send, R: Send>(
    threads: usize,
    items: impl IntoIterator<Item = T>,
    work: impl Fn(T) -> R + Sync,
) -> Vec<R> {
    let items = Vec::from_iter(items);
    let mut results: Vec<Option<R>> = items.iter().map(|_| None).collect();
    let jobs = items.into_iter().zip(&mut results);
    for_each(threads, jobs, || (), |(), (item, result)| *result = Some(work(item)));
    results.into_iter().flatten().collect()
}
