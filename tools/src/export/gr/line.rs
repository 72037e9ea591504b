//! The lines after the header. They hold only numbers, so no text of the user's can break one.

use std::io::{self, Write};

/// No trace knows an address in the heap.
const NO_NODE: &str = "________";
/// A real thread's id on a spark's line would change that thread's state in a reader.
const NO_THREAD: u32 = u32::MAX;

#[derive(Clone, Copy)]
pub enum TimeUnit {
    Nanosecond = 1,
    Millisecond = 1_000_000,
}

pub struct GrLine {
    pub pe: u16,
    pub time_ns: u64,
    pub entry: GrEvent,
}

/// The forms of a line. Each begins with the name of the event.
pub enum GrEvent {
    Start { name: &'static str, thread: u32, site: u32, sparks: u64 },
    Remote { name: &'static str, thread: u32, from: u16 },
    Plain { name: &'static str, thread: u32 },
    Spark { name: &'static str, sparks: u64 },
    End { thread: u32, totals: ThreadTotals },
}

/// What an `END` record says of a thread.
#[derive(Clone, Copy, Default)]
pub struct ThreadTotals {
    pub site: u32,
    pub started_ns: u64,
    pub is_exported: bool,
    pub is_spark: bool,
    pub run_ns: u64,
    pub blocked_ns: u64,
    pub blocks: u64,
    pub fetching_ns: u64,
    pub fetches: u64,
    pub folded_joins: u64,
    pub sparks: u64,
}

impl GrLine {
    pub fn write(&self, unit: TimeUnit, out: &mut impl Write) -> io::Result<()> {
        let time = |ns: u64| ns / unit as u64;
        let flag = |is_true| if is_true { 'T' } else { 'F' };
        write!(out, "PE {:2} [{}]: ", self.pe, time(self.time_ns))?;
        match self.entry {
            GrEvent::Start { name, thread, site, sparks } => {
                writeln!(out, "{name:9}\t{thread:x}\t{NO_NODE}\t[SN {site}]\t[sparks {sparks}]")
            }
            GrEvent::Remote { name, thread, from } => {
                writeln!(out, "{name:9}\t{thread:x} \t{NO_NODE}\t(from {from:2})")
            }
            GrEvent::Plain { name, thread } => writeln!(out, "{name:9}\t{thread:x} "),
            GrEvent::Spark { name, sparks } => {
                writeln!(out, "{name:9}\t{NO_THREAD:x}\t{NO_NODE}\t[sparks {sparks}]")
            }
            GrEvent::End { thread, totals } => writeln!(
                out,
                "END {thread:x}, SN {}, ST {}, EXP {}, BB 0, HA 0, RT {}, BT {} ({}), FT {} ({}), \
                 LS {}, GS {}, MY {}",
                totals.site,
                time(totals.started_ns),
                flag(totals.is_exported),
                time(totals.run_ns),
                time(totals.blocked_ns),
                totals.blocks,
                time(totals.fetching_ns),
                totals.fetches,
                totals.folded_joins,
                totals.sparks,
                flag(!totals.is_spark),
            ),
        }
    }
}
