//! `unmodified CASE sick|cured [COUNT]` runs until it is ended.
//!
//! A comment `guilty: CASE KIND` marks each line that the sick program's first finding may blame, and
//! `healthy: CASE` a program that has no sick twin. The tests find the cases by these.

mod runtime;
mod server;
mod tasks;
mod threads;

use std::hint::black_box;
use std::time::{Duration, Instant};

fn ms(count: u64) -> Duration {
    Duration::from_millis(count)
}

#[inline(always)]
fn mix(rounds: u64) -> u64 {
    let step = |sum: u64, it: u64| (sum ^ (sum >> 29) ^ it).wrapping_mul(31); // guilty: local-parser hog
    black_box((0..black_box(rounds)).fold(1, step)) // guilty: local-parser hog
}

/// Prints how many steps it has made in each second.
fn report_pace(mut step: impl FnMut()) -> ! {
    loop {
        let (began, mut steps) = (Instant::now(), 0_u64);
        while began.elapsed() < ms(1000) {
            step();
            steps += 1;
        }
        println!("{:.1}", steps as f64 / began.elapsed().as_secs_f64());
    }
}

fn main() {
    let words = Vec::from_iter(std::env::args().skip(1));
    let (case, is_sick) = (words[0].as_str(), words[1] == "sick");
    let count = words.get(2).map_or(1000, |it| it.parse().unwrap());
    threads::run(case, is_sick, count);
    runtime::block_on(case.starts_with("local"), async {
        server::start(case, is_sick).await;
        tasks::start(case, is_sick, count).await;
        std::future::pending::<()>().await;
    });
}
