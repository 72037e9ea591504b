//! What the benchmarks share: interleaved runs, and their medians, spread and ratios.

use std::thread;
use std::time::Duration;

use rustix::time::{ClockId, clock_gettime};
use sparktop::Cluster;

/// Many short runs see through a machine's changing moods better than a few long ones.
pub const RUNS: usize = 41;

/// Whether the words on the command line, if any, pick this benchmark.
pub fn is_wanted(name: &str) -> bool {
    let words: Vec<String> = std::env::args().skip(1).filter(|it| !it.starts_with('-')).collect();
    words.is_empty() || words.iter().any(|word| word == name)
}

/// Runs `body` on a cluster with the default settings and a subscriber that reads every frame.
pub fn on_watched_cluster<T>(processors: usize, body: impl FnOnce(&Cluster) -> T) -> T {
    let cluster = Cluster::builder().processors(processors).build().expect("a cluster");
    let frames = cluster.subscribe();
    let subscriber = thread::spawn(move || frames.iter().count());
    let result = body(&cluster);
    drop(cluster);
    assert!(subscriber.join().expect("the subscriber ends") > 0);
    result
}

/// CPU time of the whole process.
pub fn cpu_time() -> Duration {
    clock_gettime(ClockId::ProcessCPUTime).try_into().expect("CPU time is not negative")
}

/// One contender's results, in the order of the runs.
pub struct Runs(pub Vec<f64>);

/// Runs the contenders in turn, so that the machine's noise falls on all alike. Each turn starts
/// with another one, and the first turn only warms up.
pub fn interleave(runs: usize, contenders: &[&dyn Fn() -> f64]) -> Vec<Runs> {
    let mut results: Vec<Runs> = contenders.iter().map(|_| Runs(Vec::new())).collect();
    for turn in 0..=runs {
        for index in (turn..turn + contenders.len()).map(|index| index % contenders.len()) {
            let result = contenders[index]();
            if turn > 0 {
                results[index].0.push(result);
            }
        }
    }
    results
}

impl Runs {
    pub fn quantile(&self, share: f64) -> f64 {
        let mut sorted = self.0.clone();
        sorted.sort_by(f64::total_cmp);
        sorted[((sorted.len() - 1) as f64 * share).round() as usize]
    }

    pub fn median(&self) -> f64 {
        self.quantile(0.5)
    }

    /// The median, and half the interquartile range as a share of it.
    pub fn cell(&self) -> String {
        let spread = (self.quantile(0.75) - self.quantile(0.25)) / 2.0 / self.median();
        let decimals = [10.0, 100.0].iter().filter(|&&limit| self.median() < limit).count();
        format!("{:.decimals$} ±{:.0}%", self.median(), spread * 100.0)
    }

    /// The median of the ratios within each turn.
    pub fn ratio_to(&self, peer: &Self) -> f64 {
        Self(self.0.iter().zip(&peer.0).map(|(ours, theirs)| ours / theirs).collect()).median()
    }
}

/// Says whether `value` is within its target, if it has one.
pub fn verdict(value: f64, at_most: Option<f64>) -> String {
    match at_most {
        Some(target) if value <= target => format!("{target}: met"),
        Some(target) => format!("{target}: MISSED"),
        None => String::new(),
    }
}

/// Starts a Markdown table, so that results can go into the docs as they are.
pub fn table(title: &str, columns: &[&str]) {
    println!("\n{title}\n");
    row(columns);
    row(&vec!["-".repeat(14); columns.len()]);
}

pub fn row(cells: &[impl AsRef<str>]) {
    let cells: Vec<String> = cells.iter().map(|cell| format!("{:<14}", cell.as_ref())).collect();
    println!("| {} |", cells.join(" | "));
}
