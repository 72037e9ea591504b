//! The summary's table: processors, or threads by pool.

use std::cmp::Reverse;
use std::fmt::{self, Formatter};

use super::LABEL;
use crate::catalogue::Counter::*;
use crate::catalogue::{Counter, Gauge};
use crate::frame::{FrameData, ProcessorData};
use crate::process_name::ProcessName;
use crate::units::{count, or_absent, percent, printable, share, time};
use crate::values::Counters;

/// So many fit in 80 columns.
const MOST_COLUMNS: usize = 8;
const MOST_PROCESSORS: usize = 256;
const MOST_POOLS: usize = 20;

/// A title, and a processor's cell given the time since the start.
type SummaryColumn = (&'static str, fn(&ProcessorData, u64) -> Option<String>);

/// The first that any processor has are shown.
const COLUMNS: &[SummaryColumn] = &[
    ("busy", |it, ns| part(it, TimeBusy, ns)),
    ("search", |it, ns| part(it, TimeSearch, ns)),
    ("gc", |it, ns| part(it, TimeGc, ns)),
    ("halted", |it, ns| part(it, TimeHalted, ns)),
    ("runs", |it, _| it.counters.get(TasksRuns).map(count)),
    ("steals", |it, _| it.counters.sum(Counter::STEALS).map(count)),
    ("halts", |it, _| it.counters.get(SleepHalts).map(count)),
    ("rolled", |it, _| it.counters.get(PreemptRollforward).map(count)),
    ("cpu", |it, _| it.counters.get(OsCpu).map(time)),
    ("ready", |it, _| it.gauges.get(Gauge::TasksReady).map(count)),
    ("sparks", |it, _| it.counters.sum(Counter::SPARK_CALLS).map(count)),
    ("waiting", |it, _| it.counters.get(OsWait).map(time)),
];

fn part(processor: &ProcessorData, counter: Counter, elapsed_ns: u64) -> Option<String> {
    Some(or_absent(share(Some(processor.counters.get(counter)?), Some(elapsed_ns)), percent))
}

pub(super) fn write(f: &mut Formatter<'_>, frame: &FrameData) -> fmt::Result {
    match frame.rows_are_threads() {
        _ if frame.processors.is_empty() => Ok(()),
        true => threads(f, frame),
        false => processors(f, frame),
    }
}

fn processors(f: &mut Formatter<'_>, frame: &FrameData) -> fmt::Result {
    let rows = frame.processors.iter().map(|row| &row.0).take(MOST_PROCESSORS);
    let is_there = |(_, cell): &&SummaryColumn| rows.clone().any(|row| cell(row, 0).is_some());
    let columns: Vec<_> = COLUMNS.iter().filter(is_there).take(MOST_COLUMNS).collect();
    write!(f, "\n\n{:<LABEL$}", "processor")?;
    columns.iter().try_for_each(|(title, _)| write!(f, "{title:>8}"))?;
    for row in rows {
        write!(f, "\n{:<LABEL$}", format!("  {}", row.id))?;
        for (_, cell) in &columns {
            write!(f, "{:>8}", or_absent(cell(row, frame.elapsed_ns), |cell| cell))?;
        }
        held(f, row)?;
    }
    match frame.processors.len().saturating_sub(MOST_PROCESSORS) {
        0 => Ok(()),
        rest => write!(f, "\n  and {rest} more"),
    }
}

/// Names the culprit, which is what someone who dumps a stuck program wants to know.
fn held(f: &mut Formatter<'_>, processor: &ProcessorData) -> fmt::Result {
    let Some(held_ns) = processor.held_ns else { return Ok(()) };
    let (lead, link) = processor.hold_words();
    write!(f, "  {lead} {}", time(held_ns))?;
    if let Some(site) = &processor.site {
        write!(f, " {link} {}", printable(site))?;
    }
    processor.os_state.map_or(Ok(()), |state| write!(f, ", {}", state.word()))
}

fn threads(f: &mut Formatter<'_>, frame: &FrameData) -> fmt::Result {
    let add_up = |rows: &[usize]| {
        let mut sum = Counters::default();
        rows.iter().for_each(|&row| sum.add_all(&frame.processors[row].0.counters));
        sum
    };
    let mut pools = frame.pools();
    pools.sort_by_cached_key(|pool| Reverse(add_up(&pool.rows).get(OsCpu)));
    let rest = pools.split_off(pools.len().min(MOST_POOLS));
    let rest: Vec<usize> = rest.into_iter().flat_map(|pool| pool.rows).collect();

    let titles = ["threads", "cpu", "waiting", "switches", "forced", "migrated"];
    write!(f, "\n\n{:<19}", "thread or pool")?;
    titles.iter().try_for_each(|title| write!(f, "{title:>9}"))?;
    let mut line = |name: &str, rows: &[usize], counters: &Counters| {
        let cells = [
            or_absent(Some(rows.len()).filter(|&it| it > 0), |threads| threads.to_string()),
            or_absent(counters.get(OsCpu), time),
            or_absent(counters.get(OsWait), time),
            or_absent(counters.sum(Counter::SWITCHES), count),
            or_absent(counters.get(OsSwitchesForced), count),
            or_absent(counters.get(OsMigrations), count),
        ];
        write!(f, "\n  {:<17}", printable(name))?;
        cells.iter().try_for_each(|cell| write!(f, "{cell:>9}"))?;
        match ProcessName::of_all(
            rows.iter().filter_map(|&row| frame.processors[row].process.as_ref()),
        ) {
            none if none.is_empty() => Ok(()),
            processes => write!(f, "  {processes}"),
        }
    };
    for pool in &pools {
        line(&pool.name, &pool.rows, &add_up(&pool.rows))?;
    }
    if !rest.is_empty() {
        line("(the rest)", &rest, &add_up(&rest))?;
    }
    if frame.outside.get(OsCpu) > Some(0) {
        line("(ended threads)", &[], &frame.outside)?;
    }
    Ok(())
}
