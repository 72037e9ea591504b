//! Which threads belong together, judged by their names alone.

use std::collections::{BTreeSet, HashMap};

use super::catalogue::Gauge;
use super::frame::{FrameData, ProcessorData};

/// The kernel keeps this many bytes of a thread's name.
const KEPT_BYTES: usize = 15;

/// Threads whose names are the same but for numbers.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct ThreadPool {
    /// Their one name, or else that name with `*` for each number.
    pub(crate) name: String,
    /// Their positions in the frame.
    pub(crate) rows: Vec<usize>,
}

impl ProcessorData {
    /// Empty where the rows are not threads.
    pub fn thread_name(&self) -> &str {
        self.name.as_deref().unwrap_or_default()
    }
}

impl FrameData {
    /// Whether the rows are a process's threads, and not a scheduler's processors.
    pub fn rows_are_threads(&self) -> bool {
        match self.processors.first() {
            Some(row) => row.name.is_some(),
            None => self.gauges.get(Gauge::ThreadsRunnable).is_some(),
        }
    }

    /// Each row is in one of them.
    pub(crate) fn pools(&self) -> Vec<ThreadPool> {
        pools(&Vec::from_iter(self.processors.iter().map(|row| row.0.thread_name())))
    }
}

fn pools(names: &[&str]) -> Vec<ThreadPool> {
    let patterns: Vec<String> = names.iter().map(|name| pattern(name)).collect();
    let known: BTreeSet<&str> = patterns.iter().map(String::as_str).collect();
    let (mut wholes, mut places) = (HashMap::new(), HashMap::new());
    let mut pools: Vec<ThreadPool> = Vec::new();
    for (row, (&name, pattern)) in names.iter().zip(&patterns).enumerate() {
        let pattern = match name.len() {
            KEPT_BYTES => *wholes.entry(pattern).or_insert_with(|| uncut(pattern, &known)),
            _ => pattern.as_str(),
        };
        let place = *places.entry(pattern).or_insert(pools.len());
        let Some(pool) = pools.get_mut(place) else {
            pools.push(ThreadPool { name: name.to_owned(), rows: vec![row] });
            continue;
        };
        if pool.name != name {
            pattern.clone_into(&mut pool.name);
        }
        pool.rows.push(row);
    }
    pools
}

fn pattern(name: &str) -> String {
    let mut letters: Vec<char> =
        name.chars().map(|letter| if letter.is_ascii_digit() { '*' } else { letter }).collect();
    letters.dedup_by(|one, other| (*one, *other) == ('*', '*'));
    letters.into_iter().collect()
}

/// A longer number pushes more of a name past the cut: `pool-10-thread-` is of the same pool as
/// `pool-9-thread-1`. A name that could go on in two ways stays as it is.
fn uncut<'a>(cut: &'a str, known: &BTreeSet<&'a str>) -> &'a str {
    let mut longer = known.range(cut..).take_while(|it| it.starts_with(cut));
    longer.try_fold(cut, |so_far, &next| next.starts_with(so_far).then_some(next)).unwrap_or(cut)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_that_differ_only_in_numbers_make_a_pool() {
        for (names, expected) in [
            ("rayon-3,rayon,rayon-12", "rayon-* 2,rayon 1"),
            ("GC Thread#0,GC Thread#1,G1 Conc#0", "GC Thread#* 2,G1 Conc#0 1"),
            ("tokio-rt-worker,tokio-rt-worker,s3,s3", "tokio-rt-worker 2,s3 2"),
            ("pool-100-thread,pool-1-thread-7,pool-10-thread-", "pool-*-thread-* 3"),
            (
                "worker-9-reader,worker-10-reade,worker-9-writer",
                "worker-*-reader 2,worker-9-writer 1",
            ),
            (
                "shard-1-log-put,shard-1-log-get,shard-1000-log-",
                "shard-1-log-put 1,shard-1-log-get 1,shard-1000-log- 1",
            ),
            ("io-1,io-1-timer,", "io-1 1,io-1-timer 1, 1"),
        ] {
            let found = pools(&Vec::from_iter(names.split(',')));
            let found = found.iter().map(|pool| format!("{} {}", pool.name, pool.rows.len()));
            assert_eq!(Vec::from_iter(found).join(","), expected);
        }
    }
}
