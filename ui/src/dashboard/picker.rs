//! The workloads, as a list to choose from.

use crossterm::event::Event as Input;
use ratatui::buffer::Buffer;
use ratatui::layout::Constraint::{Fill, Length, Max};
use ratatui::layout::{Flex, Layout, Rect};
use ratatui::style::Stylize;
use ratatui::text::Line;

use super::chrome::{self, KeyHint};
use super::keys;
use super::state::{Action, Edit, List, Motion};
use super::widgets::{Canvas, Cell, Column, Table, Targets, table_height, text};
use crate::look::palette::{ACCENT, FLOW, GREEN, MUTED};

const MOST_ROWS: usize = 30;
const WIDEST: u16 = 104;
const LOGO: [&str; 3] = [
    "╭── ╭─╮ ╭─╮ ╭─╮ │ │ ─┬─ ╭─╮ ╭─╮",
    "╰─╮ ├─╯ ├─┤ ├┬╯ ├┬╯  │  │ │ ├─╯",
    "──╯ │   │ │ │╰─ │╰─  │  ╰─╯ │  ",
];
const HINTS: [KeyHint; 5] = [
    KeyHint { key: "Enter", word: "run", action: Action::Accept },
    KeyHint { key: "↑↓", word: "select", action: Action::Move(Motion::Rows(1)) },
    KeyHint { key: "/", word: "search", action: Action::Filter },
    KeyHint { key: "Esc", word: "processes", action: Action::Back },
    KeyHint { key: "q", word: "quit", action: Action::Quit },
];

pub struct Choice {
    pub name: String,
    pub about: String,
    /// Shown while it is selected.
    pub detail: String,
    /// How to get the same without the picker.
    pub command: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PickerResult {
    Choice(usize),
    Back,
    Quit,
}

pub struct Picker {
    choices: Vec<Choice>,
    list: List,
    /// The choice on the selected row, which a filter or an order moves.
    selected: Option<usize>,
    typing: bool,
    targets: Targets,
}

impl Picker {
    pub fn new(choices: Vec<Choice>) -> Self {
        Self {
            choices,
            list: List::default(),
            selected: None,
            typing: false,
            targets: Targets::default(),
        }
    }

    pub fn input(&mut self, input: &Input) -> Option<PickerResult> {
        match keys::action(input, self.typing, &self.targets)? {
            Action::Back if std::mem::take(&mut self.typing) => self.list.edit_filter(Edit::Clear),
            Action::Quit | Action::Interrupt => return Some(PickerResult::Quit),
            Action::Back => return Some(PickerResult::Back),
            Action::Accept => return self.selected.map(PickerResult::Choice),
            Action::Move(Motion::To(row)) if row == self.list.selected() && input.is_mouse() => {
                return self.selected.map(PickerResult::Choice);
            }
            Action::Move(motion) => self.list.move_by(motion),
            Action::Filter => self.typing = true,
            Action::Edit(edit) => self.list.edit_filter(edit),
            _ => {}
        }
        None
    }

    pub fn draw(&mut self, buffer: &mut Buffer) {
        self.targets = Canvas::paint(buffer, |canvas, area| self.lay_out(canvas, area));
    }

    fn lay_out(&mut self, canvas: &mut Canvas, area: Rect) {
        let [body, footer] = Layout::vertical([Fill(1), Length(1)]).areas(area);
        let [body] = Layout::horizontal([Max(WIDEST)]).flex(Flex::Center).areas(body);
        let rows = table_height(self.choices.len().min(MOST_ROWS));
        let heading_height = if body.height >= rows + 10 { 5 } else { 1 };
        let detail_height = if body.height >= 14 { 5 } else { 0 };
        let parts = Layout::vertical([Length(heading_height), Max(rows), Length(detail_height)]);
        let [heading, table, detail] = parts.flex(Flex::Center).areas(body);

        draw_heading(canvas, heading);
        let columns = vec![
            Column::text("name", 11, |(_, it): &(usize, &Choice)| Cell::text(&it.name, GREEN)),
            Column::text("what it does", 10, |(_, it): &(usize, &Choice)| Cell::plain(&it.about))
                .growing(1),
        ];
        let choices =
            Table { title: "workloads", columns, rows: self.choices.iter().enumerate().collect() };
        let selected = choices.draw(canvas, table, &mut self.list);
        self.selected = selected.map(|(index, _)| index);
        if let Some((_, choice)) = selected {
            let inner = canvas.panel(detail, choice.name.as_str().bold());
            let lines = text::wrap(&choice.detail, inner.width).into_iter().take(2).map(Line::from);
            let command = format!("$ {}", choice.command).fg(MUTED).into();
            canvas.lines(inner, lines.chain([command]));
        }
        chrome::draw_hints(canvas, footer, HINTS);
    }
}

fn draw_heading(canvas: &mut Canvas, area: Rect) {
    let tagline = "top for schedulers".fg(MUTED);
    if usize::from(area.height) <= LOGO.len() {
        return canvas.centre(area, vec!["sparktop  ".fg(ACCENT).bold(), tagline]);
    }
    let logo = LOGO.map(|row| {
        let last = (row.chars().count() - 1) as f64;
        let tinted =
            |(x, part): (usize, char)| part.to_string().fg(FLOW.at(x as f64 / last)).bold();
        Line::from_iter(row.chars().enumerate().map(tinted))
    });
    for (row, line) in area.rows().zip(logo.into_iter().chain([tagline.into()])) {
        canvas.centre(row, line);
    }
}
