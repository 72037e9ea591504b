//! Two runs side by side. `docs/diff.md` has the method.
//!
//! Note "Parts": one run of each side cannot show how runs differ among themselves, so a run's own
//! variation stands in for that. The run is cut into parts of equal time, and each measure is taken
//! in each part. A change counts only if the two runs' ranges do not overlap. A standard error would
//! be narrower, but it takes the parts for independent, and it lets one stall hide a hundredfold change.

mod checkpoint;
mod faults;
mod measures;
mod row;
mod run;
#[cfg(test)]
mod tests;

use serde::Serialize;
use sparktop_model::catalogue::Counter;
use sparktop_model::units::{percent, time};

pub use self::faults::{Extent, Fault};
use self::measures::DiffMeasure;
pub use self::measures::{DiffUnit, Group};
pub use self::row::{DiffRow, Pair, Verdict};
pub use self::run::ComparedRun;

/// A run that is granted less of the CPU that it wants gets a note.
const LEAST_GRANTED: f64 = 0.75;
/// In cores. A program that mostly sleeps waits after each wake, and loses little by it.
const LEAST_WAITING: f64 = 0.05;

/// How run `b` differs from run `a`.
#[derive(Debug, Serialize)]
pub struct Diff {
    /// The first run.
    pub a: ComparedRun,
    /// The second.
    pub b: ComparedRun,
    /// Wall time, CPU time and the like. A run has one reading of each, so they get no verdict.
    pub totals: Vec<Pair>,
    /// By group, then by verdict, then the largest change first.
    pub measures: Vec<DiffRow>,
    /// Each kind that either run has, the largest change first.
    pub findings: Vec<Fault>,
    /// What a reader needs to judge the rest, a sentence each.
    pub notes: Vec<String>,
}

impl Diff {
    /// Compares them.
    pub fn between(a: ComparedRun, b: ComparedRun) -> Self {
        let per_processor = a.processors.zip(b.processors).is_some_and(|(a, b)| a != b);
        let rows = DiffMeasure::all(per_processor).into_iter();
        let mut measures: Vec<_> = rows.filter_map(|it| DiffRow::of(&it, &a, &b)).collect();
        measures.sort_by(|one, other| {
            let order = (one.group, one.verdict).cmp(&(other.group, other.verdict));
            order.then(one.pair.largest_first(&other.pair))
        });
        let (totals, findings) = (totals(&a, &b), Fault::all(&a, &b));
        Self { notes: notes(&a, &b, per_processor), a, b, totals, measures, findings }
    }

    /// The measures that changed, the largest change first.
    pub fn changes(&self) -> Vec<&DiffRow> {
        let mut rows =
            Vec::from_iter(self.measures.iter().filter(|row| row.verdict == Verdict::Changed));
        rows.sort_by(|one, other| one.pair.largest_first(&other.pair));
        rows
    }

    /// The same, without those that only repeat the figures of a larger one.
    pub fn distinct_changes(&self) -> Vec<&DiffRow> {
        let is_close = |one: Option<f64>, other: Option<f64>| {
            one.zip(other).is_some_and(|(one, other)| (one - other).abs() <= 0.05 * one.max(other))
        };
        let mut rows = self.changes();
        rows.dedup_by(|next, kept| {
            is_close(next.pair.a, kept.pair.a) && is_close(next.pair.b, kept.pair.b)
        });
        rows
    }
}

fn totals(a: &ComparedRun, b: &ComparedRun) -> Vec<Pair> {
    let pair = |name: &str, unit, of: fn(&ComparedRun) -> Option<u64>| {
        let [a, b] = [a, b].map(|run| of(run).map(|value| value as f64));
        Pair::new(name.to_owned(), unit, a, b)
    };
    vec![
        pair("wall time", DiffUnit::Ns, |run| Some(run.wall_ns())),
        pair("cpu time", DiffUnit::Ns, |run| run.whole().cpu_ns()),
        pair("busy time", DiffUnit::Ns, |run| run.whole().change.delta(&[Counter::TimeBusy])),
        // A few frames may all have come before the program got its memory, or after it freed it.
        pair("peak memory", DiffUnit::Bytes, |run| {
            run.peak_rss_bytes.filter(|_| !run.is_too_short())
        }),
    ]
}

fn notes(a: &ComparedRun, b: &ComparedRun, per_processor: bool) -> Vec<String> {
    let (of_a, of_b) = (notes_of(a), notes_of(b));
    let side = |note| if of_b.contains(note) { "A and B" } else { "A" };
    let mut notes = Vec::from_iter(of_a.iter().map(|note| format!("{}: {note}", side(note))));
    notes.extend(of_b.iter().filter(|note| !of_a.contains(note)).map(|note| format!("B: {note}")));
    if per_processor {
        notes.push("The numbers of processors differ, so rates are per processor.".to_owned());
    }
    if a.source.runtime != b.source.runtime {
        notes.push("The runtimes differ, so a name may be counted differently, and a finding may be beyond one of them.".to_owned());
    }
    notes
}

fn notes_of(run: &ComparedRun) -> Vec<String> {
    let short = run.is_too_short().then(|| {
        format!(
            "Too short to tell a change from the run's own variation, which takes {} intervals and \
             {}. Run for longer, or with a shorter --interval.",
            run::FEWEST_PARTS,
            time(run::FEWEST_PARTS as u64 * run::SHORTEST_PART_NS),
        )
    });
    let late = (run.from_ns > 0)
        .then(|| format!("Counted from the first frame, {} after the start.", time(run.from_ns)));
    let waits = run.waiting() >= Some(LEAST_WAITING);
    let starved = run.granted().filter(|&share| waits && share < LEAST_GRANTED).map(|share| {
        let (share, times) = (percent(share), share.recip());
        format!(
            "Got only {share} of the CPU time that it wanted, so a change of up to {times:.1}× may be the machine's."
        )
    });
    short.into_iter().chain(late).chain(starved).chain(run.notes.iter().cloned()).collect()
}
