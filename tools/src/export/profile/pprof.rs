//! pprof's format: a gzipped protocol buffer. These are the fields of it that we fill.

use std::collections::HashMap;
use std::io::{self, Write};

use flate2::write::GzEncoder;
use prost::Message;
use sparktop_model::stack::{self, ProfileEntry};
use sparktop_model::units::printable;

/// Every text is an index into `strings`, and ids start at 1.
#[derive(Message)]
struct PprofProfile {
    #[prost(message, repeated, tag = 1)]
    sample_types: Vec<ValueType>,
    #[prost(message, repeated, tag = 2)]
    samples: Vec<PprofSample>,
    #[prost(message, repeated, tag = 3)]
    mappings: Vec<PprofMapping>,
    #[prost(message, repeated, tag = 4)]
    locations: Vec<PprofLocation>,
    #[prost(message, repeated, tag = 5)]
    functions: Vec<PprofFunction>,
    #[prost(string, repeated, tag = 6)]
    strings: Vec<String>,
    #[prost(uint64, tag = 9)]
    time_ns: u64,
    #[prost(uint64, tag = 10)]
    duration_ns: u64,
    #[prost(uint64, tag = 14)]
    default_sample_type: u64,
}

#[derive(Message)]
struct ValueType {
    #[prost(uint64, tag = 1)]
    name: u64,
    #[prost(uint64, tag = 2)]
    unit: u64,
}

#[derive(Message)]
struct PprofSample {
    /// Innermost first.
    #[prost(uint64, repeated, tag = 1)]
    locations: Vec<u64>,
    #[prost(uint64, repeated, tag = 2)]
    values: Vec<u64>,
}

/// It says that the names are there, so that pprof looks for no binary.
#[derive(Message)]
struct PprofMapping {
    #[prost(uint64, tag = 1)]
    id: u64,
    #[prost(bool, tag = 7)]
    has_functions: bool,
    #[prost(bool, tag = 8)]
    has_files: bool,
    #[prost(bool, tag = 9)]
    has_lines: bool,
}

#[derive(Message)]
struct PprofLocation {
    #[prost(uint64, tag = 1)]
    id: u64,
    #[prost(uint64, tag = 2)]
    mapping: u64,
    #[prost(message, repeated, tag = 4)]
    lines: Vec<PprofLine>,
}

#[derive(Message)]
struct PprofLine {
    #[prost(uint64, tag = 1)]
    function: u64,
    #[prost(uint64, tag = 2)]
    line: u64,
}

#[derive(Message)]
struct PprofFunction {
    #[prost(uint64, tag = 1)]
    id: u64,
    #[prost(uint64, tag = 2)]
    name: u64,
    #[prost(uint64, tag = 4)]
    file: u64,
}

#[derive(Default)]
struct Tables<'a> {
    profile: PprofProfile,
    strings: HashMap<&'a str, u64>,
    functions: HashMap<(u64, u64), u64>,
    locations: HashMap<&'a stack::Location, u64>,
}

impl<'a> Tables<'a> {
    fn string(&mut self, text: &'a str) -> u64 {
        *self.strings.entry(text).or_insert_with(|| {
            self.profile.strings.push(printable(text));
            self.profile.strings.len() as u64 - 1
        })
    }

    fn location(&mut self, location: &'a stack::Location) -> u64 {
        let (name, file) = (
            self.string(&location.function),
            self.string(location.file.as_deref().unwrap_or_default()),
        );
        let PprofProfile { functions, locations, .. } = &mut self.profile;
        let function = *self.functions.entry((name, file)).or_insert_with(|| {
            let id = functions.len() as u64 + 1;
            functions.push(PprofFunction { id, name, file });
            id
        });
        *self.locations.entry(location).or_insert_with(|| {
            let (id, line) = (locations.len() as u64 + 1, location.line.unwrap_or(0).into());
            locations.push(PprofLocation {
                id,
                mapping: 1,
                lines: vec![PprofLine { function, line }],
            });
            id
        })
    }
}

pub(super) fn write<'a>(
    entries: impl Iterator<Item = &'a ProfileEntry>,
    unix_ms: Option<(u64, u64)>,
    output: impl Write,
) -> io::Result<()> {
    let mut tables = Tables::default();
    let [_, cpu, wait, unit] = ["", "cpu", "wait", "nanoseconds"].map(|it| tables.string(it));
    let samples = Vec::from_iter(entries.map(|entry| PprofSample {
        locations: entry.stack.locations().iter().map(|it| tables.location(it)).collect(),
        values: vec![entry.cpu_ns, entry.wait_ns],
    }));
    let (first_ms, last_ms) = unix_ms.unwrap_or_default();
    let profile = PprofProfile {
        sample_types: [cpu, wait].map(|name| ValueType { name, unit }).into(),
        // A stuck program has only waits, and would open as empty.
        default_sample_type: if samples.iter().any(|it| it.values[0] > 0) { cpu } else { wait },
        samples,
        mappings: vec![PprofMapping {
            id: 1,
            has_functions: true,
            has_files: true,
            has_lines: true,
        }],
        time_ns: first_ms.saturating_mul(1_000_000),
        duration_ns: (last_ms - first_ms).saturating_mul(1_000_000),
        ..tables.profile
    };
    let mut packed = GzEncoder::new(output, flate2::Compression::default());
    packed.write_all(&profile.encode_to_vec())?;
    packed.finish()?.flush()
}
