//! What log collectors put around a line: journald, Docker, Compose, Kubernetes and its runtimes.

use std::borrow::Cow;

use serde_json::Value;

use super::Capture;
use super::line::{LONGEST, MARKER};

/// What is known of a line apart from its text.
#[derive(Clone, Debug, Default)]
pub(super) struct Envelope {
    pub(super) unix_ms: Option<u64>,
    pub(super) name: Option<String>,
    pub(super) pid: Option<u32>,
}

/// A capture as it was saved, with or without a collector's additions.
#[derive(Default)]
pub(crate) struct Collected {
    pub(crate) capture: Capture,
    /// The pieces so far of a line that the collector has split.
    begun: String,
}

impl Collected {
    /// Tells whether the line is part of the trace.
    pub(crate) fn take(&mut self, line: &[u8]) -> bool {
        let line = String::from_utf8_lossy(line);
        let line = line.trim_end_matches('\r');
        let (envelope, text, is_piece) = match from_json(line) {
            Some((envelope, text, is_piece)) => (envelope, Cow::Owned(text), is_piece),
            None => match line.split_once(' ').and_then(|(time, rest)| Some((time, cri(rest)?))) {
                Some((time, (text, is_piece))) => (from_prefix(time), text.into(), is_piece),
                None => {
                    let prefix = line.split_once(MARKER).map_or("", |it| it.0);
                    return self.capture.take(line.trim_end(), from_prefix(prefix));
                }
            },
        };
        self.begun.push_str(&text);
        if is_piece && self.begun.len() < LONGEST {
            return self.begun.contains(MARKER);
        }
        self.capture.take(std::mem::take(&mut self.begun).trim_end(), envelope)
    }

    pub(crate) fn finish(&mut self) {
        let begun = std::mem::take(&mut self.begun);
        self.capture.take(&begun, Envelope::default());
        self.capture.finish();
    }
}

/// The text of a line in the Container Runtime Interface's format, and whether more of it follows.
fn cri(after_time: &str) -> Option<(&str, bool)> {
    let (tag, text) = after_time.strip_prefix("stderr ")?.split_at_checked(1)?;
    let text = if text.is_empty() { text } else { text.strip_prefix(' ')? };
    matches!(tag, "P" | "F").then_some((text, tag == "P"))
}

/// Docker's `json-file` and `journalctl -o json`.
fn from_json(line: &str) -> Option<(Envelope, String, bool)> {
    let json: Value = line.starts_with('{').then(|| serde_json::from_str(line).ok())??;
    let text = |key: &str| json.get(key)?.as_str();
    if let Some(log) = text("log").filter(|_| text("stream") != Some("stdout")) {
        let envelope = Envelope { unix_ms: text("time").and_then(unix_ms), ..Envelope::default() };
        // Docker splits a line only where it passes 16 KiB.
        return Some((envelope, log.to_owned(), log.len() >= 16 << 10 && !log.ends_with('\n')));
    }
    let micros = text("__REALTIME_TIMESTAMP").and_then(|it| it.parse::<u64>().ok());
    let envelope = Envelope {
        unix_ms: micros.map(|micros| micros / 1000),
        name: text("SYSLOG_IDENTIFIER").map(shortened),
        pid: text("_PID").and_then(|it| it.parse().ok()),
    };
    Some((envelope, text("MESSAGE").or(text("log"))?.to_owned(), false))
}

/// Knows `name[pid]:`, `name |`, `[pod/name/container]`, and a time that has its zone.
fn from_prefix(prefix: &str) -> Envelope {
    let words = Vec::from_iter(prefix.split_whitespace().take(8));
    let unit = words.iter().find_map(|word| {
        let (name, pid) = word.strip_suffix("]:")?.split_once('[')?;
        Some((name, pid.parse().ok()?))
    });
    let container = match words[..] {
        [name, "|", ..] => Some(name),
        [first, ..] => first.strip_prefix("[pod/").and_then(|it| it.strip_suffix(']')),
        [] => None,
    };
    Envelope {
        unix_ms: words.iter().find_map(|word| unix_ms(word)),
        name: unit.map(|it| it.0).or(container).map(shortened),
        pid: unit.map(|it| it.1),
    }
}

fn shortened(name: &str) -> String {
    format!("{name:.200}")
}

fn unix_ms(word: &str) -> Option<u64> {
    word.parse::<jiff::Timestamp>().ok()?.as_millisecond().try_into().ok()
}
