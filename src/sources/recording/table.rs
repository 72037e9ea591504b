//! Frames as CSV: for each, a row of totals and then a row per processor.

use std::io::{self, Write};

use crate::stats::catalogue::{Counter, Gauge, Metric};
use crate::stats::frame::{Frame, OsState, ProcessorData};
use crate::stats::latency::Latency;
use crate::stats::units::printable;

const FIRST_COLUMNS: &str =
    "source_id,runtime,name,pid,seq,unix_ms,elapsed_ns,processor,state,site,held_ns";
const LAST_COLUMNS: &str = "process.cpu_ns,process.rss_bytes,\
    ready_wait.count,ready_wait.p50_ns,ready_wait.p99_ns,ready_wait.max_ns,\
    run.count,run.p50_ns,run.p99_ns,run.max_ns,\
    process.cpu_quota,process.throttled_ns,process.allowed_cpus,thread,os_state,\
    gc_pause.count,gc_pause.p50_ns,gc_pause.p99_ns,gc_pause.max_ns";

/// Writes frames as a table with the same columns for every source.
pub struct CsvWriter<W: Write>(csv::Writer<W>);

impl<W: Write> CsvWriter<W> {
    /// Writes the header.
    pub fn new(output: W) -> io::Result<Self> {
        let counters = Counter::ALL.iter().map(|it| it.name());
        let metrics = counters.chain(Gauge::ALL.iter().map(|it| it.name()));
        let mut table = csv::Writer::from_writer(output);
        table
            .write_record(FIRST_COLUMNS.split(',').chain(metrics).chain(LAST_COLUMNS.split(',')))?;
        Ok(Self(table))
    }

    /// Writes the rows of one frame.
    pub fn write(&mut self, frame: &Frame) -> io::Result<()> {
        self.0.write_record(row(frame, None))?;
        for processor in &frame.processors {
            self.0.write_record(row(frame, Some(processor)))?;
        }
        Ok(())
    }

    /// Writes out what is buffered.
    pub fn finish(mut self) -> io::Result<()> {
        self.0.flush()
    }
}

fn row(frame: &Frame, processor: Option<&ProcessorData>) -> Vec<String> {
    let source = &frame.source;
    let now = frame.unix_ms();
    let mut cells = vec![text(&source.id), text(&source.runtime), text(&source.name)];
    cells.extend(
        [source.pid.map(u64::from), Some(frame.seq), now, Some(frame.elapsed_ns)].map(number),
    );
    cells.extend([
        processor.map_or_else(|| "total".to_owned(), |it| it.id.to_string()),
        processor.map_or("", |it| it.state.word()).to_owned(),
        text(processor.and_then(|it| it.site.as_deref()).unwrap_or_default()),
        number(processor.and_then(|it| it.held_ns)),
    ]);
    let (counters, gauges) =
        processor.map_or((&frame.total, &frame.gauges), |it| (&it.counters, &it.gauges));
    cells.extend(Counter::ALL.iter().map(|&it| number(counters.get(it))));
    cells.extend(Gauge::ALL.iter().map(|&it| number(gauges.get(it))));

    let process = frame.process.as_ref().filter(|_| processor.is_none());
    cells.extend(
        [process.and_then(|it| it.cpu_ns), process.and_then(|it| it.rss_bytes)].map(number),
    );
    let latency = |latency: &Option<Latency>| {
        let latency = latency.as_ref().filter(|_| processor.is_none());
        let [p50, p99, max] = [0.5, 0.99, 1.0].map(|at| latency.and_then(|it| it.quantile_ns(at)));
        [latency.map(Latency::count), p50, p99, max].map(number)
    };
    cells.extend([&frame.latency.ready_wait, &frame.latency.run].into_iter().flat_map(latency));
    cells.extend([
        process.and_then(|it| it.cpu_quota).map(|cores| cores.to_string()).unwrap_or_default(),
        number(process.and_then(|it| it.throttled_ns)),
        text(process.and_then(|it| it.allowed_cpus.as_deref()).unwrap_or_default()),
        text(processor.map_or("", ProcessorData::thread_name)),
        processor.and_then(|it| it.os_state).map_or("", OsState::word).to_owned(),
    ]);
    cells.extend(latency(&frame.latency.gc_pause));
    cells
}

fn number(value: Option<u64>) -> String {
    value.map(|value| value.to_string()).unwrap_or_default()
}

/// Another program chose this text, so a spreadsheet must not take it for a formula.
fn text(foreign: &str) -> String {
    let text = printable(foreign).to_string();
    if text.trim_start().starts_with(['=', '+', '-', '@']) { format!("'{text}") } else { text }
}
