//! The threads' time by stack, for pprof and for flame graphs.

mod pprof;

use std::collections::BTreeMap;
use std::io::{self, BufWriter, Write};
use std::sync::Arc;

use sparktop_model::frame::Frame;
use sparktop_model::stack::{Profile, ProfileEntry};
use sparktop_model::units::printable;

/// The latest profile of each process in a recording.
#[derive(Default)]
pub struct Profiles {
    /// The sources of one process share its stacks.
    by_process: BTreeMap<(Option<String>, Option<u32>), Arc<Profile>>,
    /// The first and the last wall-clock time with a profile.
    unix_ms: Option<(u64, u64)>,
}

impl Profiles {
    /// Takes the next frame.
    pub fn take(&mut self, frame: &Frame) {
        let Some(profile) = frame.profile.clone().filter(|it| !it.entries.is_empty()) else {
            return;
        };
        self.by_process.insert((frame.source.host.clone(), frame.source.pid), profile);
        if let Some(ms) = frame.unix_ms() {
            self.unix_ms =
                Some(self.unix_ms.map_or((ms, ms), |(first, last)| (first.min(ms), last.max(ms))));
        }
    }

    /// Whether no frame has had one.
    pub fn is_empty(&self) -> bool {
        self.by_process.is_empty()
    }

    fn entries(&self) -> impl Iterator<Item = &ProfileEntry> {
        self.by_process.values().flat_map(|it| &it.entries).filter(|it| !it.stack.is_empty())
    }

    /// A line for each chain of functions, in microseconds, under the roots `on CPU` and `off CPU`.
    pub fn write_folded(&self, output: impl Write) -> io::Result<()> {
        let mut lines = BTreeMap::<String, u64>::new();
        for entry in self.entries() {
            // The format has no escape for its separator, which Rust's arrays have in their names.
            let functions = entry
                .stack
                .locations()
                .iter()
                .rev()
                .map(|it| printable(&it.function).replace(';', ","));
            let chain = Vec::from_iter(functions).join(";");
            for (root, ns) in [("on CPU", entry.cpu_ns), ("off CPU", entry.wait_ns)] {
                let sum = lines.entry(format!("{root};{chain}")).or_default();
                *sum = sum.saturating_add(ns);
            }
        }
        let mut output = BufWriter::new(output);
        lines
            .iter()
            .filter(|(_, ns)| **ns >= 1000)
            .try_for_each(|(chain, ns)| writeln!(output, "{chain} {}", ns / 1000))?;
        output.flush()
    }

    /// With the sample types `cpu` and `wait`.
    pub fn write_pprof(&self, output: impl Write) -> io::Result<()> {
        pprof::write(self.entries(), self.unix_ms, output)
    }
}

#[cfg(test)]
mod tests {
    use sparktop_model::frame::FrameData;
    use sparktop_model::stack::{Location, Stack};

    use super::*;

    #[test]
    fn folded_stacks_add_up_lines_and_keep_odd_names_in_one_piece() {
        let entry = |line, cpu_ns, wait_ns| {
            let call = |function: &str| Location {
                function: function.into(),
                line: Some(line),
                ..Location::default()
            };
            ProfileEntry {
                cpu_ns,
                wait_ns,
                stack: Stack::new([call("<[u8; 4]>::f\n"), call("main")]),
            }
        };
        let profile = Some(Arc::new(Profile {
            partial: false,
            entries: vec![entry(1, 2000, 0), entry(2, 3000, 7000)],
        }));
        let (mut profiles, mut text) = (Profiles::default(), Vec::new());
        (0..2).for_each(|_| {
            profiles.take(
                &FrameData { profile: profile.clone(), ..FrameData::empty(Arc::default()) }.into(),
            )
        });
        profiles.write_folded(&mut text).unwrap();
        assert_eq!(
            String::from_utf8(text).unwrap(),
            "off CPU;main;<[u8, 4]>::f\\n 7\non CPU;main;<[u8, 4]>::f\\n 5\n"
        );
    }
}
