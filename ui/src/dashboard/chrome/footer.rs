//! The last row: the keys that work now, or the filter as it is typed.

use ratatui::layout::Rect;
use ratatui::style::Stylize;
use ratatui::text::Line;
use sparktop_model::units::printable;

use crate::dashboard::state::{Action, Motion, State};
use crate::dashboard::tab_keys::bindings_on;
use crate::dashboard::widgets::{Canvas, indent, text};
use crate::look::palette::{ACCENT, AMBER, MUTED};

#[derive(Clone, Copy)]
pub struct KeyHint {
    pub key: &'static str,
    pub word: &'static str,
    pub action: Action,
}

const WHILE_TYPING: [KeyHint; 2] = [
    KeyHint { key: "Enter", word: "keep", action: Action::Accept },
    KeyHint { key: "Esc", word: "clear", action: Action::Back },
];
const OVER_A_WINDOW: [KeyHint; 3] = [
    KeyHint { key: "Esc", word: "close", action: Action::Back },
    KeyHint { key: "↑↓", word: "scroll", action: Action::Move(Motion::Pages(1)) },
    KeyHint { key: "q", word: "quit", action: Action::Quit },
];

const ANSWERS: [KeyHint; 3] = [
    KeyHint { key: "e", word: "end", action: Action::Interrupt },
    KeyHint { key: "w", word: "wait", action: Action::Leave },
    KeyHint { key: "Esc", word: "back", action: Action::Back },
];

pub fn draw(canvas: &mut Canvas, row: Rect, state: &mut State) {
    if state.typing {
        return draw_filter(canvas, row, state.list().filter(), WHILE_TYPING);
    }
    if state.overlay.is_some() {
        return draw_hints(canvas, row, if state.is_asking() { ANSWERS } else { OVER_A_WINDOW });
    }
    let setting = state.setting();
    let hints = bindings_on(state.tab, setting).into_iter().filter_map(|binding| {
        let ((key, word), &(_, action)) = binding.hint.zip(binding.keys.first())?;
        let word = binding.meaning_in(setting).map_or(word, |(word, _)| word);
        let resumes = action == Action::Pause && state.lag_ns().is_some();
        Some(KeyHint { key, word: if resumes { "go live" } else { word }, action })
    });
    let back =
        state.can_go_back.then_some(KeyHint { key: "Esc", word: "list", action: Action::Back });
    draw_hints(canvas, row, back.into_iter().chain(hints));
}

pub fn draw_filter(canvas: &mut Canvas, row: Rect, filter: &str, hints: [KeyHint; 2]) {
    let typed = text::tail(&printable(filter), row.width / 2);
    let prompt = canvas.left(row, vec![" filter: ".fg(AMBER).bold(), typed.into(), " ".reversed()]);
    draw_hints(canvas, indent(row, prompt.width + 1), hints);
}

/// As many as fit whole.
pub fn draw_hints(canvas: &mut Canvas, row: Rect, hints: impl IntoIterator<Item = KeyHint>) {
    let mut room = indent(row, 1);
    for KeyHint { key, word, action } in hints {
        let hint = Line::from(vec![key.fg(ACCENT).bold(), " ".into(), word.fg(MUTED)]);
        if text::width(&hint) > room.width {
            break;
        }
        let place = canvas.left(room, hint);
        canvas.on_click(place, action);
        room = indent(room, place.width + 2);
    }
}
