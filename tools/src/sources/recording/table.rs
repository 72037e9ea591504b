//! Frames as CSV: for each, a row of totals and then a row per processor.

use std::io::{self, Write};

use sparktop_model::catalogue::{Counter, Gauge, Metric};
use sparktop_model::frame::{Frame, OsState, ProcessorData};
use sparktop_model::latency::Latency;
use sparktop_model::units::printable;

const FIRST_COLUMNS: &str =
    "source_id,runtime,name,pid,seq,unix_ms,elapsed_ns,processor,state,site,held_ns";
const LAST_COLUMNS: &str = "process.cpu_ns,process.rss_bytes,\
    ready_wait.count,ready_wait.p50_ns,ready_wait.p99_ns,ready_wait.max_ns,\
    run.count,run.p50_ns,run.p99_ns,run.max_ns,\
    process.cpu_quota,process.throttled_ns,process.allowed_cpus,thread,os_state,\
    gc_pause.count,gc_pause.p50_ns,gc_pause.p99_ns,gc_pause.max_ns,\
    timer_late.count,timer_late.p50_ns,timer_late.p99_ns,timer_late.max_ns,\
    process.children_cpu_ns,thread_pid,thread_process";

/// Writes frames as a table with the same columns for every source.
pub struct CsvWriter<W: Write>(csv::Writer<W>);

impl<W: Write> CsvWriter<W> {
    /// Writes the header.
    pub fn new(output: W) -> io::Result<Self> {
        let counters = Counter::ALL.iter().map(|it| it.name());
        let metrics = counters.chain(Gauge::ALL.iter().map(|it| it.name()));
        let mut table = Self(csv::Writer::from_writer(output));
        table.write_row(FIRST_COLUMNS.split(',').chain(metrics).chain(LAST_COLUMNS.split(',')))?;
        Ok(table)
    }

    /// Writes the rows of one frame.
    pub fn write(&mut self, frame: &Frame) -> io::Result<()> {
        self.write_row(row(frame, None))?;
        frame.processors.iter().try_for_each(|it| self.write_row(row(frame, Some(it))))
    }

    /// The crate's own conversion would hide the kind of the error, such as a broken pipe.
    fn write_row(&mut self, cells: impl IntoIterator<Item: AsRef<[u8]>>) -> io::Result<()> {
        self.0.write_record(cells).map_err(|error| match error.kind() {
            csv::ErrorKind::Io(cause) => io::Error::new(cause.kind(), error),
            _ => error.into(),
        })
    }

    /// Writes out what is buffered.
    pub fn finish(mut self) -> io::Result<()> {
        self.0.flush()
    }
}

fn row(frame: &Frame, processor: Option<&ProcessorData>) -> Vec<String> {
    let source = &frame.source;
    let now = frame.unix_ms();
    let mut cells = vec![text(&source.id), text(source.runtime.name()), text(&source.name)];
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
    cells.extend(latency(&frame.latency.timer_late));
    let owner = processor.and_then(|it| it.process.as_ref());
    cells.extend(
        [process.and_then(|it| it.children_cpu_ns), owner.map(|it| it.pid.into())].map(number),
    );
    cells.push(text(owner.map_or("", |it| &it.name)));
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
