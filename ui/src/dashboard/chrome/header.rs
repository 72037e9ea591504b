//! The rows above the tab: whose numbers these are, how fresh, which tab, and the caption.

use std::time::Duration;

use ratatui::layout::Rect;
use ratatui::style::{Style, Stylize};
use ratatui::text::{Line, Span};
use sparktop_model::units;
use sparktop_model::units::{or_absent, printable};

use crate::dashboard::scene::Scene;
use crate::dashboard::state::{Action, Mode, State};
use crate::dashboard::tab::Tab;
use crate::dashboard::widgets::{Canvas, indent, text};
use crate::look::palette::{ACCENT, AMBER, FAINT, GREEN, MUTED, RED, VIOLET};
use crate::source::{Caption, Cause, Lapse};

pub fn draw_status(canvas: &mut Canvas, row: Rect, scene: &Scene, state: &State) {
    let badge = canvas.right(row, freshness(scene, state));
    canvas.on_click(badge, Action::Pause);
    let mut room = Rect { width: row.width.saturating_sub(badge.width + 1), ..row };
    let simulated =
        scene.frame.source.simulated.then(|| " SIMULATED ".fg(VIOLET).reversed().bold());
    for mark in simulated.into_iter().chain(throttling(scene)) {
        room.width = room.width.saturating_sub(canvas.right(room, mark).width + 1);
    }

    let frame = scene.frame;
    let process = frame.process.clone().unwrap_or_default();
    let labelled = |label: &'static str, value: String| vec![label.fg(MUTED), value.into()];
    let rows = frame.processors.len();
    let noun = if scene.shape.threads { "thread" } else { "processor" };
    let noun = format!(" {noun}{}", if rows == 1 { "" } else { "s" });
    let mut cpu = labelled("cpu ", or_absent(scene.window.cpu_share(), units::percent));
    cpu.extend(process.cpu_quota.into_iter().flat_map(|it| labelled(" of ", units::percent(it))));
    let mut facts = [
        Some(vec![rows.to_string().into(), noun.fg(MUTED)]),
        Some(vec![clock(frame.elapsed_ns).into()]),
        Some(cpu),
        scene.window.children_cpu_share().map(|it| labelled("children ", units::percent(it))),
        Some(labelled("rss ", or_absent(process.rss_bytes, units::bytes))),
        Some(labelled("pid ", or_absent(frame.source.pid, |pid| pid.to_string()))),
        process.allowed_cpus.map(|cpus| labelled("on cpus ", printable(&cpus))),
    ];
    // Where there is room for only one, use against the quota says more than the clock.
    if scene.shape.throttled {
        facts.swap(1, 2);
    }
    let mut line =
        Line::from(vec!["sparktop ".fg(ACCENT).bold(), printable(&frame.source.name).bold()]);
    for fact in facts.into_iter().flatten() {
        if line.width() + 3 + fact.iter().map(Span::width).sum::<usize>() > room.width.into() {
            break;
        }
        line.extend([" · ".fg(FAINT)].into_iter().chain(fact));
    }
    canvas.left(room, line);
}

fn throttling(scene: &Scene) -> Option<Span<'static>> {
    let ns = scene.window.throttled_ns().filter(|&ns| ns > 0)?;
    let amount = match scene.mode {
        Mode::Rate => units::percent(scene.window.throttled_share()?),
        Mode::Total => units::time(ns),
    };
    Some(format!(" THROTTLED {amount} ").fg(RED).reversed().bold())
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

pub fn draw_tabs(canvas: &mut Canvas, row: Rect, scene: &Scene, state: &State) {
    let mode = match state.mode {
        Mode::Rate => "rates".fg(MUTED),
        Mode::Total => " TOTALS ".fg(VIOLET).reversed().bold(),
    };
    let mode = canvas.right(row, mode);
    canvas.on_click(mode, Action::SwitchMode);

    let mut room = Rect { width: row.width.saturating_sub(mode.width), ..row };
    // As room runs out, the other tabs lose a space and then letters, but never their numbers.
    let others = || Tab::ALL.iter().filter(|&&it| it != state.tab).map(|it| it.title().len());
    let room_left = usize::from(room.width).saturating_sub(state.tab.title().len() + 4);
    let fits = |letters: usize, more: usize| {
        others().map(|it| it.min(letters) + more).sum::<usize>() <= room_left
    };
    let (letters, after) =
        ((3..=10).rfind(|&it| fits(it, 3)), if fits(usize::MAX, 4) { " " } else { "" });
    for &tab in Tab::ALL {
        let (number, title) = (tab.key(), tab.title_for(scene));
        let style = match tab.lack(scene) {
            Some(_) => Style::new().fg(FAINT),
            None if tab == Tab::Findings && scene.findings.iter().any(|it| it.active) => {
                Style::new().fg(RED).bold()
            }
            None => Style::new(),
        };
        let label: Line = if tab == state.tab {
            format!(" {number} {title} ").fg(ACCENT).reversed().bold().into()
        } else {
            let number = Span::styled(format!(" {number}"), Style::new().fg(ACCENT).patch(style));
            let title =
                letters.map(|letters| Span::styled(format!(" {title:.letters$}{after}"), style));
            [number].into_iter().chain(title).collect()
        };
        let place = canvas.left(room, label);
        canvas.on_click(place, Action::Tab(tab));
        room = indent(room, place.width);
    }
}

pub fn draw_caption(canvas: &mut Canvas, area: Rect, caption: &Caption) {
    let step = caption.step.map(|(step, steps)| format!("{step}/{steps} ")).unwrap_or_default();
    let title = format!("▶ {step}{}  ", printable(&caption.title));
    let taken = canvas.left(area, title.fg(VIOLET).bold());
    let room = indent(area, taken.width);
    canvas.lines(room, text::wrap_within(&printable(&caption.text), room));
}
