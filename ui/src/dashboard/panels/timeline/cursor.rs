//! What is under the cursor, in words, and the legend.

use std::io;

use ratatui::style::{Color, Stylize};
use ratatui::text::{Line, Span};
use sparktop_model::units;
use sparktop_model::units::printable;
use sparktop_tools::timeline::{LaneSpan, LaneState};

use super::{TimelineScene, axis, lanes, stack};
use crate::dashboard::state::View;
use crate::look::palette::{AMBER, FAINT, MUTED};

/// The instant itself, and then the whole column that it is in.
pub fn describe(sheet: &TimelineScene, view: &View) -> io::Result<[Line<'static>; 2]> {
    let (ns, lane) = (view.cursor_ns(), view.lane);
    let column = usize::from(view.column_of(ns).unwrap_or(0));
    let cell = &sheet.edges[column..column + 2];
    let length = cell[1] - cell[0];
    let name = printable(&sheet.chart.name(lane));
    let mut instant = vec![format!("{name} at {}", axis::instant(ns, length, ns)).bold()];
    let mut shares = vec![format!("this column, {}", units::time(length)).fg(MUTED)];

    let tally = sheet.chart.tallies(Some(lane), cell)?[0];
    for activity in LaneState::ALL.into_iter().filter(|&it| tally.ns(it) > 0) {
        let share = units::percent(tally.ns(activity) as f64 / length as f64);
        let word = sheet.word(activity).unwrap_or("other");
        shares.push(format!("{word} {share}").fg(stack::look(activity, 1.0).1));
    }
    for (count, noun, (_, colour)) in
        [(tally.steals, "steal", lanes::STEAL), (tally.wakes, "wake", lanes::WAKE)]
    {
        let plural = if count == 1 { "" } else { "s" };
        shares.extend(
            (count > 0).then(|| format!("{} {noun}{plural}", units::count(count)).fg(colour)),
        );
    }
    if let Some(timeline) = sheet.events {
        match timeline.stretch_at(lane, ns)? {
            Some(stretch) => instant.extend(facts(sheet, stretch, timeline.is_native())),
            None => instant.push("has ended".fg(MUTED)),
        }
        let here = timeline.marker_from(ns)?.filter(|marker| marker.0 == ns);
        let marker = here.or(timeline.marker_from(cell[0])?.filter(|marker| marker.0 < cell[1]));
        // It goes before the shares, which can fill a narrow screen.
        if let Some((_, name)) = marker {
            shares.insert(1, format!("{} {}", axis::MARKER, printable(&name)).fg(AMBER));
        }
    }
    Ok([instant, shares]
        .map(|parts| parts.into_iter().flat_map(|part| [" · ".fg(FAINT), part]).skip(1).collect()))
}

fn facts(sheet: &TimelineScene, stretch: LaneSpan, is_native: bool) -> Vec<Span<'static>> {
    let Some(activity) = stretch.activity else { return vec!["not there".fg(MUTED)] };
    let what = match (stretch.thread, activity) {
        (Some(id), LaneState::Spark) => format!("spark {id} ran"),
        (Some(id), _) if is_native => format!("task {id} ran"),
        (Some(id), _) => format!("thread {id} ran"),
        (None, _) => sheet.word(activity).unwrap_or("other").to_owned(),
    };
    let length = units::time(stretch.span.end - stretch.span.start);
    let mut facts = vec![format!("{what} for {length}").fg(stack::look(activity, 1.0).1)];
    facts.extend(stretch.status.map(|status| reason(status, is_native).into()));
    facts.extend(stretch.label.map(|label| printable(&label).bold()));
    facts
}

fn reason(status: u16, is_native: bool) -> String {
    let words = match status {
        7 if is_native => "waited for a wake",
        8 if is_native => "waited for a spark",
        1 => "needed more heap",
        2 => "needed more stack",
        3 => "yielded",
        4 => "blocked",
        5 => "finished",
        6 => "made a foreign call",
        7 | 20 => "blocked on an MVar",
        8 => "blocked on a black hole",
        9 => "blocked on a read",
        10 => "blocked on a write",
        11 => "slept",
        12 => "blocked in STM",
        18 => "blocked on throwTo",
        _ => return format!("then stopped with status {status}"),
    };
    format!("then {words}")
}

pub fn legend(sheet: &TimelineScene) -> Line<'static> {
    let activities =
        LaneState::ALL.map(|it| sheet.word(it).map(|word| (stack::look(it, 0.9), word)));
    let instants = [(lanes::STEAL, "steal"), (lanes::WAKE, "wake"), (lanes::BOTH, "both")];
    let entries =
        activities.into_iter().flatten().chain(sheet.events.into_iter().flat_map(|_| instants));
    let entry = |((symbol, colour), word): ((char, Color), &str)| {
        ["  ".into(), symbol.to_string().fg(colour), format!(" {word}").fg(MUTED)]
    };
    entries.flat_map(entry).skip(1).collect()
}
