//! The last row: the keys that work now, or the filter as it is typed.

use ratatui::layout::Rect;
use ratatui::style::Stylize;
use ratatui::text::Line;
use sparktop::tools::units::printable;

use crate::dashboard::state::{Action, Motion, State};
use crate::dashboard::timeline_keys::bindings;
use crate::dashboard::widgets::{Canvas, indent, text};
use crate::look::palette::{ACCENT, AMBER, MUTED};

#[derive(Clone, Copy)]
pub struct Hint {
    pub key: &'static str,
    pub word: &'static str,
    pub action: Action,
}

const WHILE_TYPING: [Hint; 2] = [
    Hint { key: "Enter", word: "keep", action: Action::Accept },
    Hint { key: "Esc", word: "clear", action: Action::Back },
];
const OVER_A_WINDOW: [Hint; 3] = [
    Hint { key: "Esc", word: "close", action: Action::Back },
    Hint { key: "↑↓", word: "scroll", action: Action::Move(Motion::Pages(1)) },
    Hint { key: "q", word: "quit", action: Action::Quit },
];

pub fn draw(canvas: &mut Canvas, row: Rect, state: &mut State) {
    if state.typing {
        let typed = text::tail(&printable(state.list().filter()), row.width / 2);
        let prompt =
            canvas.left(row, vec![" filter: ".fg(AMBER).bold(), typed.into(), " ".reversed()]);
        return draw_hints(canvas, indent(row, prompt.width + 1), WHILE_TYPING);
    }
    if state.overlay.is_some() {
        return draw_hints(canvas, row, OVER_A_WINDOW);
    }
    let setting = state.setting();
    let hints = bindings(setting, state.shows_timeline()).into_iter().filter_map(|binding| {
        let ((key, word), &(_, action)) = binding.hint.zip(binding.keys.first())?;
        let word = binding.meaning_in(setting).map_or(word, |(word, _)| word);
        let resumes = action == Action::Pause && state.lag_ns().is_some();
        Some(Hint { key, word: if resumes { "go live" } else { word }, action })
    });
    draw_hints(canvas, row, hints);
}

/// As many as fit whole.
pub fn draw_hints(canvas: &mut Canvas, row: Rect, hints: impl IntoIterator<Item = Hint>) {
    let mut room = indent(row, 1);
    for Hint { key, word, action } in hints {
        let hint = Line::from(vec![key.fg(ACCENT).bold(), " ".into(), word.fg(MUTED)]);
        if text::width(&hint) > room.width {
            break;
        }
        let place = canvas.left(room, hint);
        canvas.on_click(place, action);
        room = indent(room, place.width + 2);
    }
}
