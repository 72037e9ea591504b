//! `report`: the summary of each run in a recording, or the last frame of one.

use serde_json::json;
use sparktop::Frame;
use sparktop::tools::recording::{Zone, last_frames, principal};

use crate::cli::{Format, Options};
use crate::console::{Console, unless_stopped};
use crate::error::Error;
use crate::input::Input;
use crate::verdict::Verdict;

pub fn run(input: &Input, options: &Options, console: &Console) -> Result<(), Error> {
    let read = input.clone();
    let read = unless_stopped(console, move || {
        let mut reader = read.open()?;
        let frames = last_frames(&mut reader).map_err(|error| read.refusal(error))?;
        Ok((frames, reader.notes()))
    })?;
    let Some((mut frames, mut notes)) = read else { return Ok(()) };
    let mut verdict = Verdict::new(&options.fail_on);
    for frame in &mut frames {
        verdict.weigh(&frame.findings);
        input.date_findings(frame);
    }
    let (count, zone) = (frames.len(), input.zone());
    if zone.is_some() && frames.iter().any(|frame| frame.elapsed_ns == 0) {
        notes.push("a run has only one frame in the range, so nothing of it is counted".to_owned());
    }
    if options.format != Some(Format::Json) {
        // Each frame is dropped at once, with the histograms that its summary has unpacked.
        let summaries: Vec<_> = frames.into_iter().map(|frame| summary(&frame, zone)).collect();
        console.print(console.look.text(summaries.join("\n\n")));
        if zone.is_some() && count > 1 {
            notes.push(format!("there are {count} runs, each with its own summary"));
        }
    } else if let Some(frame) = principal(&frames) {
        console.print(as_json(frame, &frames, zone));
        if count > 1 {
            let name = &frame.source.name;
            let id = zone.map(|_| format!(" (id {})", frame.source.id)).unwrap_or_default();
            notes.push(format!("of {count} sources this is `{name}`{id}; --source picks another"));
        }
    }
    console.settle();
    notes.iter().for_each(|note| console.report(input.warning(note)));
    verdict.outcome()
}

/// The wall-clock times between which a frame's counts were made.
pub(super) fn covered_ms(frame: &Frame) -> Option<(u64, u64)> {
    frame.source.started_unix_ms.zip(frame.unix_ms())
}

pub(super) fn summary(frame: &Frame, zone: Option<&Zone>) -> String {
    match zone.zip(covered_ms(frame)) {
        Some((zone, (from, until))) => format!("from {}\n{frame}", zone.stretch(from, until)),
        None => frame.to_string(),
    }
}

/// With a zone, the frame also says what time it covers, and which other runs there were.
fn as_json(frame: &Frame, all: &[Frame], zone: Option<&Zone>) -> String {
    let mut json = serde_json::to_string(frame).expect("a frame always has a JSON form");
    if let Some(zone) = zone {
        let times = |frame| {
            let (from, until) = covered_ms(frame).unzip();
            let [from, until] = [from, until].map(|ms| ms.map(|ms| zone.timestamp(ms)));
            json!({ "id": frame.source.id, "from": from, "until": until })
        };
        let mut range = times(frame);
        range["time_zone"] = zone.name().into();
        range["others"] =
            all.iter().filter(|it| it.source.id != frame.source.id).map(times).collect();
        json.insert_str(json.len() - 1, &format!(",\"range\":{range}"));
    }
    json
}
