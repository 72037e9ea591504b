//! Frames as counter tracks and their findings as spans, in a process for each source.

use std::collections::HashMap;
use std::io::{self, Write};
use std::sync::Arc;

use serde_json::json;
use sparktop_model::catalogue::{Counter, Metric};
use sparktop_model::findings::FindingLog;
use sparktop_model::frame::Frame;
use sparktop_model::units::printable;

use super::json::{FIRST_PID, TraceJson};

/// Of one source.
const MOST_SITES: usize = 64;

#[derive(Default)]
pub struct CounterTracks {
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
    /// The same for each label or site that has a track.
    site_ns: HashMap<Arc<str>, u64>,
    /// The time at which the source's own was zero.
    start_ns: u64,
    findings: FindingLog,
}

impl CounterTracks {
    pub fn take(
        &mut self,
        json: &mut TraceJson<impl Write>,
        frame: &Frame,
        start_ns: u64,
    ) -> io::Result<()> {
        let (source, time_ns) = (&frame.source, start_ns.saturating_add(frame.elapsed_ns));
        let tracks = self.sources.entry(source.id.clone()).or_insert_with(|| {
            self.begun += 1;
            let pid = FIRST_PID + self.begun - 1;
            Tracks {
                pid,
                name: String::new(),
                time_ns,
                busy_ns: HashMap::new(),
                site_ns: HashMap::new(),
                start_ns,
                findings: FindingLog::default(),
            }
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
        tracks.write_sites(json, frame, time_ns)?;
        tracks.write_loads(json, frame, time_ns)?;
        tracks.findings.follow(&frame.findings);
        let ended = frame.last.then(|| self.sources.remove(&source.id)).flatten();
        ended.map_or(Ok(()), |it| it.write_findings(json))
    }

    /// Writes the findings of the sources that have not ended.
    pub fn finish(self, json: &mut TraceJson<impl Write>) -> io::Result<()> {
        self.sources.into_values().try_for_each(|it| it.write_findings(json))
    }
}

impl Tracks {
    fn write_findings(&self, json: &mut TraceJson<impl Write>) -> io::Result<()> {
        self.findings.findings().iter().try_for_each(|finding| {
            let name =
                [Some(finding.kind.word().to_owned()), finding.place()].into_iter().flatten();
            let args =
                json!({ "message": printable(&finding.message), "place": finding.place_lines() });
            let times = [finding.from_ns, finding.until_ns.max(finding.from_ns)]
                .map(|ns| self.start_ns.saturating_add(ns));
            json.span(&Vec::from_iter(name).join(" at "), self.pid, times, &args)
        })
    }

    /// Each as a share of one processor, like a load.
    fn write_sites(
        &mut self,
        json: &mut TraceJson<impl Write>,
        frame: &Frame,
        time_ns: u64,
    ) -> io::Result<()> {
        for site in &frame.sites {
            let has_track =
                self.site_ns.len() < MOST_SITES || self.site_ns.contains_key(&site.site);
            let Some(busy_ns) = site.busy_ns.filter(|&ns| ns > 0 && has_track) else { continue };
            let before_ns = self.site_ns.insert(Arc::clone(&site.site), busy_ns).unwrap_or(0);
            if time_ns > self.time_ns {
                let percent = 100.0 * busy_ns.saturating_sub(before_ns) as f64
                    / (time_ns - self.time_ns) as f64;
                json.counter(
                    &format!("label {} %", site.site),
                    (self.pid, self.time_ns),
                    format_args!("{percent:.1}"),
                )?;
            }
        }
        Ok(())
    }

    /// A point holds until the next, so a share stands at the start of the time that it covers.
    fn write_loads(
        &mut self,
        json: &mut TraceJson<impl Write>,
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
