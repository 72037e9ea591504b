//! The rows above the tab: whose numbers these are, how fresh, which tab, and the caption.

use std::time::Duration;

use ratatui::layout::Rect;
use ratatui::style::Stylize;
use ratatui::text::{Line, Span};
use sparktop::tools::units::{self, or_absent, printable};

use crate::dashboard::scene::Scene;
use crate::dashboard::state::{Action, Mode, State};
use crate::dashboard::tabs::TABS;
use crate::dashboard::widgets::{Canvas, indent, text};
use crate::look::palette::{ACCENT, AMBER, FAINT, GREEN, MUTED, RED, VIOLET};
use crate::source::{Caption, Cause, Lapse};

pub fn draw_status(canvas: &mut Canvas, row: Rect, scene: &Scene, state: &State) {
    let badge = canvas.right(row, freshness(scene, state));
    canvas.on_click(badge, Action::Pause);
    let room = Rect { width: row.width.saturating_sub(badge.width + 1), ..row };

    let frame = scene.frame;
    let processors = frame.processors.len();
    let rss = frame.process.as_ref().and_then(|process| process.rss_bytes);
    let labelled = |label: &'static str, value: String| vec![label.fg(MUTED), value.into()];
    let noun = if processors == 1 { " processor" } else { " processors" };
    let facts = [
        vec![processors.to_string().into(), noun.fg(MUTED)],
        vec![clock(frame.elapsed_ns).into()],
        labelled("cpu ", or_absent(scene.window.cpu_share(), units::percent)),
        labelled("rss ", or_absent(rss, units::bytes)),
        labelled("pid ", or_absent(frame.source.pid, |pid| pid.to_string())),
    ];
    let mut line =
        Line::from(vec!["sparktop ".fg(ACCENT).bold(), printable(&frame.source.name).bold()]);
    for fact in facts {
        if line.width() + 3 + fact.iter().map(Span::width).sum::<usize>() > room.width.into() {
            break;
        }
        line.extend([" · ".fg(FAINT)].into_iter().chain(fact));
    }
    canvas.left(room, line);
}

fn freshness(scene: &Scene, state: &State) -> Line<'static> {
    if let Some(playback) = &state.playback {
        return super::scrub::badge(playback);
    }
    if let (Some(lapse), None) = (state.lapse, state.lag_ns()) {
        return lapse_badge(lapse);
    }
    match state.lag_ns() {
        Some(0) => " ‖ PAUSED ".fg(AMBER).reversed().bold().into(),
        Some(ns) => {
            format!(" ‖ PAUSED {} ago ", units::time(ns)).fg(AMBER).reversed().bold().into()
        }
        None if scene.frame.last => " ■ ENDED ".fg(MUTED).reversed().bold().into(),
        None if state.interval == Duration::ZERO => "● live".fg(GREEN).bold().into(),
        None => vec!["● live ".fg(GREEN).bold(), format!("{:?}", state.interval).fg(MUTED)].into(),
    }
}

fn lapse_badge(Lapse { cause, age }: Lapse) -> Line<'static> {
    let (word, tint) = match cause {
        Cause::Ended => ("ENDED", MUTED),
        Cause::Gone => ("GONE", RED),
        Cause::Stopped => ("STOPPED", AMBER),
        Cause::Silent => ("NO DATA", AMBER),
    };
    let age = humantime::format_duration(Duration::from_secs(age.as_secs()));
    format!(" ■ {word}, {age} old ").fg(tint).reversed().bold().into()
}

pub fn clock(elapsed_ns: u64) -> String {
    let seconds = elapsed_ns / 1_000_000_000;
    match (seconds / 3600, seconds / 60 % 60, seconds % 60) {
        (0, minutes, seconds) => format!("{minutes:02}:{seconds:02}"),
        (hours, minutes, seconds) => format!("{hours}:{minutes:02}:{seconds:02}"),
    }
}

pub fn draw_tabs(canvas: &mut Canvas, row: Rect, state: &State) {
    let mode = match state.mode {
        Mode::Rate => "rates".fg(MUTED),
        Mode::Total => " TOTALS ".fg(VIOLET).reversed().bold(),
    };
    let mode = canvas.right(row, mode);
    canvas.on_click(mode, Action::SwitchMode);

    let mut room = Rect { width: row.width.saturating_sub(mode.width), ..row };
    // Where the names do not all fit, only the current tab has one.
    let all_fit = TABS.iter().map(|tab| tab.title.len() + 4).sum::<usize>() <= room.width.into();
    for (index, tab) in TABS.iter().enumerate() {
        let (number, title) = (index + 1, tab.title);
        let label: Line = if index == state.tab {
            format!(" {number} {title} ").fg(ACCENT).reversed().bold().into()
        } else if all_fit {
            vec![format!(" {number} ").fg(ACCENT), format!("{title} ").into()].into()
        } else {
            format!(" {number} ").fg(ACCENT).into()
        };
        let place = canvas.left(room, label);
        canvas.on_click(place, Action::Tab(index));
        room = indent(room, place.width);
    }
}

pub fn draw_caption(canvas: &mut Canvas, area: Rect, caption: &Caption) {
    let step = caption.step.map(|(step, steps)| format!("{step}/{steps} ")).unwrap_or_default();
    let title = format!("▶ {step}{}  ", printable(&caption.title));
    let taken = canvas.left(area, title.fg(VIOLET).bold());
    let room = indent(area, taken.width);
    let mut lines = text::wrap(&printable(&caption.text), room.width);
    // The last row gets all the rest, so that it ends in an ellipsis.
    let rest = lines.split_off(lines.len().min(usize::from(room.height).saturating_sub(1)));
    canvas.lines(room, lines.into_iter().chain([rest.join(" ")]));
}
