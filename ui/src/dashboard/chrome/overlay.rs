//! The help screen, a question, a stack, the dump and a program's output, as a scrolling window on top of the tab.

use ratatui::layout::Constraint::Length;
use ratatui::layout::{Margin, Rect};
use ratatui::style::Stylize;
use ratatui::text::Line;

use crate::dashboard::keys::{Binding, THREAD_BINDINGS};
use crate::dashboard::state::{Action, Content, Overlay, SessionKind};
use crate::dashboard::widgets::{Canvas, meter, text};
use crate::look::palette::{ACCENT, AMBER, FAINT, GREEN, MUTED, RED};

pub fn draw(
    canvas: &mut Canvas,
    area: Rect,
    overlay: &mut Overlay,
    bindings: &[&Binding],
    setting: SessionKind,
    threads: bool,
) {
    let wrapped = |line: &str| text::wrap(line, area.width - 3).into_iter().map(Line::from);
    let (title, lines) = match &overlay.content {
        Content::Help => ("help", help(bindings, setting, threads)),
        Content::Quit => ("The program still runs", question()),
        Content::Dump(report) => ("dump", report.lines().flat_map(wrapped).collect()),
        Content::Stack(lines) => ("stack", lines.iter().flat_map(|it| wrapped(it)).collect()),
        Content::Output(lines) if lines.is_empty() => ("output", vec!["None so far.".into()]),
        Content::Output(lines) => ("output", lines.iter().flat_map(|it| wrapped(it)).collect()),
    };
    let width = lines.iter().map(text::width).max().unwrap_or(0) + 4;
    let height = u16::try_from(lines.len() + 2).unwrap_or(u16::MAX);
    let window = area.centered(Length(width), Length(height));
    canvas.on_click(area, Action::Back);
    canvas.clear(window.outer(Margin::new(1, 0)));
    canvas.border = ACCENT;
    let mut inner = canvas.panel(window, title.bold());
    // With the right margin, the dump's 77 columns fit a terminal of 80.
    inner.width += 1;

    overlay.page = inner.height.into();
    overlay.top = overlay.top.min(lines.len().saturating_sub(overlay.page));
    if lines.len() > overlay.page {
        let (first, last) = (overlay.top + 1, overlay.top + overlay.page);
        canvas.footnote(window, format!("↑↓ {first}-{last} of {}", lines.len()).fg(MUTED));
    }
    canvas.lines(inner, lines.into_iter().skip(overlay.top));
}

fn question() -> Vec<Line<'static>> {
    let answers =
        [("e", "End it"), ("w", "Leave the dashboard, and wait for it"), ("Esc", "Go on watching")];
    answers
        .map(|(key, meaning)| {
            Line::from(vec![format!("{key:<5}").fg(ACCENT).bold(), meaning.into()])
        })
        .into()
}

fn help(bindings: &[&Binding], setting: SessionKind, threads: bool) -> Vec<Line<'static>> {
    let entry = |term: &str, colour, meaning: &'static str| {
        Line::from(vec![format!("{term:<21}").fg(colour).bold(), meaning.into()])
    };
    let sample = |symbol: char| symbol.to_string().repeat(6);
    let keys = bindings.iter().copied().chain(if threads { THREAD_BINDINGS } else { &[] }).map(
        |binding| {
            let help = binding.meaning_in(setting).map_or(binding.help, |(_, help)| help);
            entry(binding.label, ACCENT, help)
        },
    );
    let mouse = [
        entry("Mouse", ACCENT, "Click tabs, titles, rows and hints; the wheel moves"),
        Line::default(),
    ];
    let rows = if threads {
        [
            entry("cpu", GREEN, "Time on a CPU, where 100% is one core"),
            entry("waiting", AMBER, "Time in which a thread could run but had no CPU"),
            entry("switch, forced", FAINT, "Times it left its CPU; those against its will"),
            entry("migr", FAINT, "Times the kernel moved it to another CPU"),
        ]
    } else {
        [
            entry(&sample(meter::FILLED), GREEN, "Busy: running work"),
            entry(&sample(meter::SEARCHING), AMBER, "Searching for work"),
            entry(&sample(meter::EMPTY), FAINT, "Halted: asleep with nothing to do"),
            entry("! held", RED, "One poll has kept a processor for a whole time slice"),
        ]
    };
    let legend = [
        entry("–", MUTED, "Not measured by this source, or nothing to divide by"),
        Line::default(),
        "The Counters tab says what each counter means.".fg(MUTED).into(),
    ];
    keys.chain(mouse).chain(rows).chain(legend).collect()
}
