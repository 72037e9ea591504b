//! `report`: the summary of each run in a recording, or the last frame of one.

use serde_json::{Value, json};
use sparktop::Frame;
use sparktop_model::summary::FullSummary;
use sparktop_tools::sources::recording::{Zone, each_last_frame, is_publisher};

use crate::cli::{Format, Options};
use crate::console::{Console, unless_stopped};
use crate::error::Error;
use crate::fail_on::FailOn;
use crate::input::Input;

/// What is kept of each run. Its frame is dropped at once, since a store may have very many.
struct Runs {
    summaries: Vec<String>,
    /// The frame that stands for all: the first that a scheduler made, else the first.
    principal: Option<Frame>,
    /// Each run's id and times.
    ranges: Vec<Value>,
    fail_on: FailOn,
    has_empty_run: bool,
}

impl Runs {
    fn add(&mut self, mut frame: Frame, input: &Input, as_json: bool) {
        self.fail_on.weigh(&frame.findings);
        input.date_findings(&mut frame);
        self.has_empty_run |= frame.elapsed_ns == 0;
        self.ranges.push(range_of(&frame, input.zone()));
        if !as_json {
            self.summaries.push(summary(&frame, input.zone()));
        } else if self
            .principal
            .as_ref()
            .is_none_or(|it| !is_publisher(&it.source) && is_publisher(&frame.source))
        {
            self.principal = Some(frame);
        }
    }
}

pub fn run(input: &Input, options: &Options, console: &Console) -> Result<(), Error> {
    let (read, is_json) = (input.clone(), options.format == Some(Format::Json));
    let (summaries, principal, ranges, has_empty_run) = Default::default();
    let mut runs = Runs {
        summaries,
        principal,
        ranges,
        fail_on: FailOn::new(&options.fail_on),
        has_empty_run,
    };
    let read = unless_stopped(console, move || {
        let mut reader = read.open()?;
        each_last_frame(&mut reader, |frame| runs.add(frame, &read, is_json))
            .map_err(|error| read.refusal(error))?;
        Ok((runs, reader.notes()))
    })?;
    let Some((runs, mut notes)) = read else { return Ok(()) };
    let (count, zone) = (runs.ranges.len(), input.zone());
    if zone.is_some() && runs.has_empty_run {
        notes.push(
            "a run has only one frame near the range, so nothing of it is counted".to_owned(),
        );
    }
    if let Some(frame) = &runs.principal {
        console.print(as_json(frame, runs.ranges, zone));
        if count > 1 {
            let name = &frame.source.name;
            let id = zone.map(|_| format!(" (id {})", frame.source.id)).unwrap_or_default();
            notes.push(format!("of {count} sources this is `{name}`{id}; --source picks another"));
        }
    } else {
        console.print(console.look.text(runs.summaries.join("\n\n")));
        if zone.is_some() && count > 1 {
            notes.push(format!("there are {count} runs, each with its own summary"));
        }
    }
    console.settle();
    notes.iter().for_each(|note| console.report(input.warning(note)));
    runs.fail_on.outcome()
}

/// The wall-clock times between which a frame's counts were made.
pub(super) fn covered_ms(frame: &Frame) -> Option<(u64, u64)> {
    frame.source.started_unix_ms.zip(frame.unix_ms())
}

pub(super) fn summary(frame: &Frame, zone: Option<&Zone>) -> String {
    let summary = FullSummary(frame);
    match zone.zip(covered_ms(frame)) {
        Some((zone, (from, until))) => format!("from {}\n{summary}", zone.stretch(from, until)),
        None => summary.to_string(),
    }
}

fn range_of(frame: &Frame, zone: Option<&Zone>) -> Value {
    let (from, until) = covered_ms(frame).unzip();
    let [from, until] = [from, until].map(|ms| zone.zip(ms).map(|(zone, ms)| zone.timestamp(ms)));
    json!({ "id": frame.source.id, "from": from, "until": until })
}

/// With a zone, the frame also says what time it covers, and which other runs there were.
fn as_json(frame: &Frame, ranges: Vec<Value>, zone: Option<&Zone>) -> String {
    let mut json = serde_json::to_string(frame).expect("a frame always has a JSON form");
    if let Some(zone) = zone {
        let mut range = range_of(frame, Some(zone));
        range["time_zone"] = zone.name().into();
        range["others"] = ranges.into_iter().filter(|it| it["id"] != frame.source.id).collect();
        json.insert_str(json.len() - 1, &format!(",\"range\":{range}"));
    }
    json
}
