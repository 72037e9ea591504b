//! Frames as counter tracks, in a process for each source.

use std::collections::HashMap;
use std::io::{self, Write};

use super::json::{FIRST_PID, Json};
use crate::stats::catalogue::{Counter, Metric};
use crate::stats::frame::Frame;

#[derive(Default)]
pub struct Counters {
    /// Those that have not ended, by their ids.
    sources: HashMap<String, Tracks>,
    begun: u32,
}

struct Tracks {
    /// Numbered by us, since one process may have several sources.
    pid: u32,
    name: String,
    time_ns: u64,
    /// Each processor's busy time at `time_ns`.
    busy_ns: HashMap<u32, u64>,
}

impl Counters {
    pub fn take(
        &mut self,
        json: &mut Json<impl Write>,
        frame: &Frame,
        start_ns: u64,
    ) -> io::Result<()> {
        let (source, time_ns) = (&frame.source, start_ns.saturating_add(frame.elapsed_ns));
        let tracks = self.sources.entry(source.id.clone()).or_insert_with(|| {
            self.begun += 1;
            let pid = FIRST_PID + self.begun - 1;
            Tracks { pid, name: String::new(), time_ns, busy_ns: HashMap::new() }
        });
        let pid = source.pid.map(|pid| format!(", pid {pid}")).unwrap_or_default();
        let name = format!("{} ({}{pid})", source.name, source.runtime);
        if name != tracks.name {
            json.name_process(tracks.pid, &name)?;
            tracks.name = name;
        }
        let counters = frame.total.iter().map(|(it, value)| (it.name(), value));
        let gauges = frame.gauges.iter().map(|(it, value)| (it.name(), value));
        let process = frame.process.iter().flat_map(|it| {
            [("process.cpu_ns", it.cpu_ns), ("process.rss_bytes", it.rss_bytes)]
                .into_iter()
                .filter_map(|(name, value)| Some((name, value?)))
        });
        for (name, value) in counters.chain(gauges).chain(process) {
            json.counter(name, (tracks.pid, time_ns), value)?;
        }
        tracks.write_loads(json, frame, time_ns)?;
        if frame.last {
            self.sources.remove(&source.id);
        }
        Ok(())
    }
}

impl Tracks {
    /// A point holds until the next, so a share stands at the start of the time that it covers.
    fn write_loads(
        &mut self,
        json: &mut Json<impl Write>,
        frame: &Frame,
        time_ns: u64,
    ) -> io::Result<()> {
        let since_ns = std::mem::replace(&mut self.time_ns, time_ns);
        let before = std::mem::take(&mut self.busy_ns);
        for processor in &frame.processors {
            let kinds = [(Counter::TimeBusy, "busy"), (Counter::OsCpu, "cpu")];
            let known = |(counter, word)| Some((processor.counters.get(counter)?, word));
            let Some((busy_ns, word)) = kinds.into_iter().find_map(known) else { continue };
            self.busy_ns.insert(processor.id, busy_ns);
            let more_ns = before.get(&processor.id).and_then(|&it| busy_ns.checked_sub(it));
            if let Some(more_ns) = more_ns.filter(|_| time_ns > since_ns) {
                let percent = 100.0 * more_ns as f64 / (time_ns - since_ns) as f64;
                let name = format!("processor {} {word} %", processor.id);
                json.counter(&name, (self.pid, since_ns), format_args!("{percent:.1}"))?;
            }
        }
        Ok(())
    }
}
