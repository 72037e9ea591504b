//! What a table is made of: columns, and the cells that they make from rows.

use std::cmp::Ordering;

use ratatui::layout::Rect;
use ratatui::style::{Color, Style, Stylize};
use ratatui::text::Span;
use sparktop_model::window::TimeShares;

use super::{Canvas, graph, meter, text};
use crate::dashboard::scene::{Figure, Series};
use crate::look::palette::{FLOW, LOAD, MUTED};

pub struct Column<'a, Row> {
    pub(super) title: String,
    pub(super) kind: ColumnKind,
    pub(super) width: u16,
    /// Blank columns before it.
    pub(super) gap: u16,
    /// Its share of the room that is left over.
    pub(super) growth: u16,
    /// In a narrow table the columns of the highest rank go first. Those of rank 0 stay.
    pub(super) rank: u8,
    /// A hidden column keeps its place in the list, so that a sort order keeps its meaning.
    pub(super) is_shown: bool,
    pub(super) cell: Box<dyn Fn(&Row) -> Cell + 'a>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum ColumnKind {
    /// The filter looks in these.
    Text,
    Number,
    /// It cannot be sorted by.
    Picture,
}

pub enum Cell {
    Number(Figure, Color),
    Text(Span<'static>),
    /// Text that is cut from the left.
    Path(Span<'static>),
    /// It sorts as a number, and is found as text.
    Id(u32),
    Bar(Option<f64>),
    /// A bar in the colours of busy time.
    Load(Option<f64>),
    Time(TimeShares),
    Spark(Series),
}

impl<'a, Row> Column<'a, Row> {
    pub fn text(title: &str, width: u16, cell: impl Fn(&Row) -> Cell + 'a) -> Self {
        let (title, cell) = (title.to_owned(), Box::new(cell));
        Self {
            title,
            kind: ColumnKind::Text,
            width,
            gap: 2,
            growth: 0,
            rank: 0,
            is_shown: true,
            cell,
        }
    }

    /// It is never drawn, and only the filter looks in it.
    pub fn unseen(cell: impl Fn(&Row) -> Cell + 'a) -> Self {
        Self::text("", u16::MAX / 2, cell).ranked(u8::MAX)
    }

    pub fn picture(title: &str, width: u16, cell: impl Fn(&Row) -> Cell + 'a) -> Self {
        Self { kind: ColumnKind::Picture, ..Self::text(title, width, cell) }
    }

    pub fn number(title: &str, figure: impl Fn(&Row) -> Figure + 'a) -> Self {
        Self::tinted_number(title, Color::Reset, figure)
    }

    /// A number that deserves a colour whenever it is not zero.
    pub fn tinted_number(title: &str, colour: Color, figure: impl Fn(&Row) -> Figure + 'a) -> Self {
        // One more than the title, for the mark of the sort order.
        let width = (title.chars().count() as u16 + 1).max(5);
        let cell = move |row: &Row| Cell::Number(figure(row), colour);
        Self { kind: ColumnKind::Number, gap: 1, ..Self::text(title, width, cell) }
    }

    pub fn title(&self) -> &str {
        &self.title
    }

    pub fn at_least(self, width: u16) -> Self {
        Self { width: self.width.max(width), ..self }
    }

    pub fn growing(self, growth: u16) -> Self {
        Self { growth, ..self }
    }

    pub fn ranked(self, rank: u8) -> Self {
        Self { rank, ..self }
    }

    pub fn only_if(self, condition: bool) -> Self {
        Self { is_shown: self.is_shown && condition, ..self }
    }

    pub fn unless(self, condition: bool) -> Self {
        self.only_if(!condition)
    }
}

impl Cell {
    pub fn text(text: &str, style: impl Into<Style>) -> Self {
        Self::Text(Span::styled(text.to_owned(), style))
    }

    pub fn plain(text: &str) -> Self {
        Self::text(text, Style::new())
    }

    /// `wanted` is in lower case.
    pub(super) fn contains(&self, wanted: &str) -> bool {
        match self {
            Self::Text(text) | Self::Path(text) => text.content.to_lowercase().contains(wanted),
            Self::Id(id) => id.to_string().contains(wanted),
            _ => false,
        }
    }

    /// Absent numbers come last in either direction.
    pub(super) fn compare(&self, other: &Self, reversed: bool) -> Ordering {
        let natural = match (self, other) {
            (Self::Number(one, _), Self::Number(other, _)) => match (one.value, other.value) {
                (Some(one), Some(other)) => other.total_cmp(&one),
                (one, other) => return one.is_none().cmp(&other.is_none()),
            },
            (Self::Id(one), Self::Id(other)) => one.cmp(other),
            (Self::Text(one) | Self::Path(one), Self::Text(other) | Self::Path(other)) => {
                one.content.cmp(&other.content)
            }
            _ => Ordering::Equal,
        };
        if reversed { natural.reverse() } else { natural }
    }

    pub fn draw(self, canvas: &mut Canvas, area: Rect) {
        match self {
            Self::Number(Figure { value, text }, colour) => {
                // What is happening should catch the eye, and zeros should not.
                canvas.right(area, text.fg(if value > Some(0.0) { colour } else { MUTED }));
            }
            Self::Text(text) => {
                canvas.left(area, text);
            }
            Self::Path(path) => {
                canvas.left(area, Span::styled(text::tail(&path.content, area.width), path.style));
            }
            Self::Id(id) => {
                canvas.left(area, id.to_string());
            }
            Self::Bar(share) => meter::bar(canvas, area, share, FLOW),
            Self::Load(share) => meter::bar(canvas, area, share, LOAD),
            Self::Time(shares) => meter::time(canvas, area, shares),
            Self::Spark(series) => graph::spark(canvas, area, &series, FLOW),
        }
    }
}
