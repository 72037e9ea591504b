//! What terminals and log collectors put around a line: colours, journald, Docker, Compose, Kubernetes
//! and its runtimes, and the JSON of cloud loggers.

use anstream::adapter::strip_str;
use serde_json::{Map, Value};

use super::line::MARKER;
use super::sample::Envelope;

/// The keys under which loggers put a line. One with a sample is found under any other too.
const TEXT_KEYS: [&str; 6] = ["log", "MESSAGE", "message", "textPayload", "line", "msg"];
/// Docker splits a line only where it passes this.
const DOCKER_PIECE: usize = 16 << 10;

/// A line as the program wrote it.
pub(super) struct LoggedLine {
    pub(super) envelope: Envelope,
    pub(super) text: String,
    /// Whether more of it follows.
    pub(super) is_piece: bool,
    /// Such a line may come between the pieces of one on standard error.
    pub(super) is_stdout: bool,
}

/// One line of JSON may hold many.
pub(super) fn unwrap(line: &str) -> Vec<LoggedLine> {
    let line = plain(line);
    if let Some(json) = as_json(&line) {
        let mut lines = Vec::new();
        from_json(&json, &Envelope::default(), &mut lines);
        return lines;
    }
    let (prefix, text, is_piece) =
        match line.split_once(' ').and_then(|(time, rest)| Some((time, cri(rest)?))) {
            Some((time, (text, is_piece))) => (time, text, is_piece),
            None => (line.split_once(MARKER).map_or("", |it| it.0), &*line, false),
        };
    let is_stdout = line.split(' ').nth(1) == Some("stdout");
    vec![LoggedLine { envelope: from_prefix(prefix), text: text.to_owned(), is_piece, is_stdout }]
}

fn plain(text: &str) -> String {
    strip_str(text).to_string()
}

/// Also one member of an object that is printed over many lines.
fn as_json(line: &str) -> Option<Value> {
    let line = line.trim().trim_end_matches(',');
    match line.as_bytes().first()? {
        b'{' | b'[' => serde_json::from_str(line).ok(),
        b'"' => serde_json::from_str(&format!("{{{line}}}")).ok(),
        _ => None,
    }
}

fn from_json(json: &Value, outer: &Envelope, lines: &mut Vec<LoggedLine>) {
    let Value::Object(object) = json else {
        return json.as_array().into_iter().flatten().for_each(|it| from_json(it, outer, lines));
    };
    let text = |key: &str| object.get(key)?.as_str();
    let envelope = Envelope {
        unix_ms: time_in(object).or(outer.unix_ms),
        name: text("SYSLOG_IDENTIFIER").map(shortened),
        pid: text("_PID").and_then(|it| it.parse().ok()),
    };
    let with_sample = || object.values().filter_map(Value::as_str).find(|it| it.contains(MARKER));
    let Some(logged) = TEXT_KEYS.into_iter().find_map(text).or_else(with_sample) else {
        return object.values().for_each(|it| from_json(it, &envelope, lines));
    };
    let is_stdout = text("stream") == Some("stdout");
    let is_piece = text("log").is_some()
        && !is_stdout
        && logged.len() >= DOCKER_PIECE
        && !logged.ends_with('\n');
    let line =
        |text| LoggedLine { envelope: envelope.clone(), text: plain(text), is_piece, is_stdout };
    lines.extend(logged.lines().map(line));
}

/// As RFC 3339 has it, or since 1970 in whichever unit makes it a date of this century.
fn time_in(object: &Map<String, Value>) -> Option<u64> {
    const KEYS: [&str; 7] =
        ["__REALTIME_TIMESTAMP", "time", "timestamp", "@timestamp", "TimeGenerated", "ts", "date"];

    let time = KEYS.iter().find_map(|&key| object.get(key))?;
    let since_1970 = time.as_f64().or_else(|| time.as_str()?.parse().ok());
    let in_ms = since_1970.and_then(|it| {
        [1e3, 1.0, 1e-3, 1e-6]
            .map(|scale| it * scale)
            .into_iter()
            .find(|ms| (9e11..5e12).contains(ms))
    });
    in_ms.map(|ms| ms as u64).or_else(|| unix_ms(time.as_str()?))
}

/// The text of a line in the Container Runtime Interface's format, and whether more of it follows.
fn cri(after_time: &str) -> Option<(&str, bool)> {
    let (tag, text) = after_time.strip_prefix("stderr ")?.split_at_checked(1)?;
    let text = if text.is_empty() { text } else { text.strip_prefix(' ')? };
    matches!(tag, "P" | "F").then_some((text, tag == "P"))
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
