//! The first screen: every process, the sick first. It starts nothing by itself.
//!
//! ```text
//!  sparktop  212 processes · 1 sick        stalls on cpu 12%  memory 0%  io 1%
//!  0 ━━━━━━━━──── 61%   1 ━━────────── 14%   mem ━━━━──────── 1.20GiB of 3.80GiB
//! ╭ processes ──────────────────────────────────────────────────────────────────╮
//! ╰─────────────────────────────────────────────────────────────────────────────╯
//! ╭ the selected one: its command, its finding and the guilty line ─────────────╮
//! ╰─────────────────────────────────────────────────────────────────────────────╯
//! ```

mod header;
mod table;
mod tree;

use crossterm::event::KeyCode::{Char, F};
use crossterm::event::{Event as Input, MouseEventKind};
use ratatui::buffer::Buffer;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Margin, Rect};
use ratatui::style::Stylize;
use ratatui::text::Line;
use sparktop_model::units::printable;
use sparktop_tools::machine::{Listing, ProcessRow};

use super::chrome::{self, KeyHint};
use super::keys::{self, Key};
use super::state::{Action, Edit, List, Motion};
use super::widgets::{Canvas, Targets, text};
use crate::look::palette::{AMBER, MUTED, RED};

const SHORTEST_WITH_DETAIL: u16 = 18;
const DETAIL_HEIGHT: u16 = 6;

const HINTS: [KeyHint; 7] = [
    KeyHint { key: "q", word: "quit", action: Action::Quit },
    KeyHint { key: "Enter", word: "open", action: Action::Accept },
    KeyHint { key: "/", word: "search", action: Action::Filter },
    KeyHint { key: "t", word: "tree", action: Action::Tree },
    KeyHint { key: "s", word: "sort", action: Action::SortNext },
    KeyHint { key: "I", word: "invert", action: Action::SortReverse },
    KeyHint { key: "w", word: "workloads", action: Action::Workloads },
];
const WHILE_TYPING: [KeyHint; 2] = [
    KeyHint { key: "Enter", word: "open", action: Action::Accept },
    KeyHint { key: "Esc", word: "clear", action: Action::Back },
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TopResult {
    Open(u32),
    Workloads,
    Quit,
}

#[derive(Default)]
pub struct Top {
    pub listing: Listing,
    /// Why the latest choice could not be opened.
    pub complaint: Option<String>,
    list: List,
    /// The process on the selected row.
    selected: Option<u32>,
    /// Whether the selection moves with that process. Until the user has chosen one, it stays on top.
    follows: bool,
    has_moved: bool,
    is_tree: bool,
    typing: bool,
    targets: Targets,
}

impl Top {
    pub fn selected(&self) -> Option<u32> {
        self.selected
    }

    pub fn input(&mut self, input: &Input) -> Option<TopResult> {
        let key = input.as_key_event().map(|it| Key::of(&it));
        let own = key.and_then(|key| action_as_in_htop(key, self.typing));
        let action = own.or_else(|| keys::action(input, self.typing, &self.targets))?;
        let is_click =
            input.as_mouse_event().is_some_and(|it| matches!(it.kind, MouseEventKind::Down(_)));
        self.complaint = None;
        match action {
            Action::Quit | Action::Interrupt => return Some(TopResult::Quit),
            Action::Workloads => return Some(TopResult::Workloads),
            Action::Accept => {
                (self.typing, self.follows) = (false, true);
                return self.selected.map(TopResult::Open);
            }
            Action::Move(Motion::To(row)) if is_click && row == self.list.selected() => {
                return self.selected.map(TopResult::Open);
            }
            Action::Move(motion) => {
                self.list.move_by(motion);
                (self.follows, self.has_moved) = (true, true);
            }
            Action::Back => {
                if !std::mem::take(&mut self.typing) && self.list.filter().is_empty() {
                    self.list.set_sort(None);
                }
                self.list.edit_filter(Edit::Clear);
                self.follows = false;
            }
            Action::Filter => self.typing = true,
            Action::Edit(edit) => {
                self.list.edit_filter(edit);
                self.follows = false;
            }
            Action::Tree => self.is_tree = !self.is_tree,
            Action::SortNext => self.list.sort_next(),
            Action::SortReverse => self.list.reverse(),
            Action::SortBy(column) => self.list.sort_by(column),
            _ => {}
        }
        None
    }

    pub fn draw(&mut self, buffer: &mut Buffer) {
        self.targets = Canvas::paint(buffer, |canvas, area| self.lay_out(canvas, area));
    }

    fn lay_out(&mut self, canvas: &mut Canvas, area: Rect) {
        let detail = if area.height >= SHORTEST_WITH_DETAIL { DETAIL_HEIGHT } else { 0 };
        let rows =
            [Length(header::height(&self.listing, area)), Fill(1), Length(detail), Length(1)];
        let [head, body, detail, footer] = Layout::vertical(rows).areas(area);
        header::draw(canvas, head.inner(Margin::new(1, 0)), &self.listing);

        let mut table = table::table(&self.listing.rows, self.is_tree);
        table.arrange(&self.list);
        if self.is_tree {
            table.rows = tree::arrange(std::mem::take(&mut table.rows));
        }
        if !std::mem::take(&mut self.has_moved)
            && self.follows
            && let Some(row) =
                table.rows.iter().position(|it| Some(it.process.pid) == self.selected)
        {
            self.list.select(row);
        }
        let selected = table.draw_arranged(canvas, body, &mut self.list).map(|it| it.process);
        self.selected = selected.map(|it| it.pid);
        selected.into_iter().for_each(|process| draw_detail(canvas, detail, process));
        if let Some(complaint) = self.complaint.as_ref().or(self.listing.refusal.as_ref()) {
            canvas.alert(body, RED, &printable(complaint));
        }
        match self.typing {
            true => chrome::draw_filter(canvas, footer, self.list.filter(), WHILE_TYPING),
            false => chrome::draw_hints(canvas, footer, HINTS),
        }
    }
}

fn action_as_in_htop(key: Key, typing: bool) -> Option<Action> {
    let Key::Plain(code) = key else { return None };
    Some(match code {
        Char(_) if typing => return None,
        Char('t') | F(5) => Action::Tree,
        Char('\\') | F(3 | 4) => Action::Filter,
        Char('<' | '>' | '.' | ',') | F(6) => Action::SortNext,
        Char('I') => Action::SortReverse,
        Char('w') => Action::Workloads,
        Char(letter) => Action::SortBy(table::column_of_key(letter)?),
        F(10) => Action::Quit,
        _ => return None,
    })
}

fn draw_detail(canvas: &mut Canvas, area: Rect, process: &ProcessRow) {
    let title = vec![
        printable(&process.name).bold(),
        format!(" {}", printable(&process.command)).fg(MUTED),
    ];
    let inner = canvas.panel(area, title);
    canvas.footnote(area, format!("sparktop why {}", process.pid).fg(MUTED));
    let wrapped = |words: &str, colour| {
        Vec::from_iter(
            text::wrap(&printable(words), inner.width.max(1))
                .into_iter()
                .map(|it| Line::from(it.fg(colour))),
        )
    };
    let lines = match (
        process.worst_finding(),
        process.checked.as_ref().and_then(|it| it.unseen.as_deref()),
    ) {
        (Some(finding), _) => {
            let fact = wrapped(&format!("{}: {}", finding.kind.word(), finding.fact()), RED);
            fact.into_iter()
                .take(2)
                .chain(finding.place_lines().into_iter().map(Line::from))
                .collect()
        }
        (None, Some(unseen)) => wrapped(unseen, AMBER),
        (None, None) if process.checked.is_some() => {
            wrapped("No finding so far. Enter looks more closely.", MUTED)
        }
        (None, None) => wrapped("It has not been looked into.", MUTED),
    };
    canvas.lines(inner, lines);
}
