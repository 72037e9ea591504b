//! A panel with a table that can be sorted, filtered, scrolled and clicked.

use std::ops::Range;

use ratatui::layout::{Margin, Rect};
use ratatui::style::{Style, Stylize};
use ratatui::text::Line;
use sparktop_model::units::printable;

use super::Canvas;
use super::column::{Column, ColumnKind};
use crate::dashboard::state::{Action, List, Motion, Sort};
use crate::look::palette::{ACCENT, AMBER, MUTED};

pub struct Table<'a, Row> {
    pub title: &'a str,
    pub columns: Vec<Column<'a, Row>>,
    pub rows: Vec<Row>,
}

/// The height that shows so many rows, with the border and the titles.
pub fn table_height(rows: usize) -> u16 {
    u16::try_from(rows.max(1) + 3).unwrap_or(u16::MAX)
}

/// Where a column is drawn.
struct Slot {
    column: usize,
    x: u16,
    width: u16,
}

impl Slot {
    fn on(&self, row: Rect) -> Rect {
        Rect { x: self.x, width: self.width, ..row }.intersection(row)
    }
}

impl<Row> Table<'_, Row> {
    /// Gives back the selected row.
    pub fn draw(mut self, canvas: &mut Canvas, area: Rect, list: &mut List) -> Option<Row> {
        self.arrange(list);
        self.draw_arranged(canvas, area, list)
    }

    /// Filters and sorts the rows.
    pub fn arrange(&mut self, list: &List) {
        self.filter(list.filter());
        list.sort().into_iter().for_each(|sort| self.sort(sort));
    }

    /// Draws the rows as they are, and gives back the selected one.
    pub fn draw_arranged(
        mut self,
        canvas: &mut Canvas,
        area: Rect,
        list: &mut List,
    ) -> Option<Row> {
        let inner = canvas.panel(area, self.heading(list.filter()));
        let slots = self.slots(inner);
        let sortable =
            slots.iter().filter(|slot| self.columns[slot.column].kind != ColumnKind::Picture);
        list.set_sortable(sortable.map(|slot| slot.column).collect());
        let shown = list.fit(self.rows.len(), inner.height.saturating_sub(1).into());

        let mut places = inner.rows();
        self.draw_titles(canvas, places.next()?, &slots, list.sort());
        if self.rows.is_empty() {
            let why = if list.filter().is_empty() { "none" } else { "nothing matches the filter" };
            canvas.left(places.next()?, why.fg(MUTED));
            return None;
        }
        for (index, place) in shown.clone().zip(places) {
            self.draw_row(canvas, place, &slots, index);
            canvas.on_click(place, Action::Move(Motion::To(index)));
            if index == list.selected() {
                canvas.put(place.x - 1, place.y, '▌', ACCENT);
                canvas.restyle(place, Style::new().bold());
            }
        }
        if shown.len() < self.rows.len() {
            draw_position(canvas, area, shown, self.rows.len());
        }
        Some(self.rows.swap_remove(list.selected()))
    }

    /// Draws the first rows, for a table that takes no input.
    pub fn draw_still(self, canvas: &mut Canvas, area: Rect) {
        let inner = canvas.panel(area, self.heading(""));
        let slots = self.slots(inner);
        for (index, place) in inner.rows().enumerate().take(self.rows.len() + 1) {
            match index.checked_sub(1) {
                Some(row) => self.draw_row(canvas, place, &slots, row),
                None => self.draw_titles(canvas, place, &slots, None),
            }
        }
        // Its titles must not sort the tab's other table.
        canvas.on_click(area, Action::Move(Motion::Rows(0)));
    }

    fn filter(&mut self, filter: &str) {
        let wanted = filter.to_lowercase();
        let texts = self.columns.iter().filter(|it| it.is_shown && it.kind == ColumnKind::Text);
        let matches = |row: &Row| texts.clone().any(|column| (column.cell)(row).contains(&wanted));
        self.rows.retain(|row| wanted.is_empty() || matches(row));
    }

    fn sort(&mut self, Sort { column, reversed }: Sort) {
        let Some(column) = self.columns.get(column).filter(|it| it.is_shown) else { return };
        // Rows are large and may be thousands, so their positions are sorted in their place.
        let cells: Vec<_> = self.rows.iter().map(&column.cell).collect();
        let mut order: Vec<_> = (0..cells.len()).collect();
        order.sort_by(|&one, &other| cells[one].compare(&cells[other], reversed));
        let mut rows: Vec<_> = self.rows.drain(..).map(Some).collect();
        self.rows.extend(order.into_iter().filter_map(|position| rows[position].take()));
    }

    fn heading(&self, filter: &str) -> Line<'_> {
        let filter = (!filter.is_empty()).then(|| format!(" /{}", printable(filter)).fg(AMBER));
        [self.title.bold()].into_iter().chain(filter).collect()
    }

    /// Drops columns by rank until the rest fit, and shares out what is left.
    fn slots(&self, area: Rect) -> Vec<Slot> {
        let within = |rank| {
            self.columns.iter().enumerate().filter(move |(_, it)| it.is_shown && it.rank <= rank)
        };
        let gap = |index: usize| if index == 0 { 0 } else { self.columns[index].gap };
        let needed = |rank| within(rank).map(|(index, it)| gap(index) + it.width).sum::<u16>();
        let ranks = self.columns.iter().map(|column| column.rank);
        let rank = ranks.filter(|&rank| needed(rank) <= area.width).max().unwrap_or(0);

        let mut spare = area.width.saturating_sub(needed(rank));
        let mut growth: u16 = within(rank).map(|(_, column)| column.growth).sum();
        let mut x = area.x;
        let slot = |(index, column): (usize, &Column<Row>)| {
            let extra = (spare * column.growth).checked_div(growth).unwrap_or(0);
            (spare, growth) = (spare - extra, growth - column.growth);
            let slot = Slot { column: index, x: x + gap(index), width: column.width + extra };
            x = slot.x + slot.width;
            slot
        };
        within(rank).map(slot).collect()
    }

    fn draw_titles(&self, canvas: &mut Canvas, row: Rect, slots: &[Slot], sort: Option<Sort>) {
        for slot in slots {
            let Column { title, kind, .. } = &self.columns[slot.column];
            let is_number = *kind == ColumnKind::Number;
            let title = match sort.filter(|sort| sort.column == slot.column) {
                Some(sort) if sort.reversed == is_number => format!("▲{title}").fg(ACCENT).bold(),
                Some(_) => format!("▼{title}").fg(ACCENT).bold(),
                None => title.clone().fg(MUTED),
            };
            if is_number {
                canvas.right(slot.on(row), title);
            } else {
                canvas.left(slot.on(row), title);
            }
            if *kind != ColumnKind::Picture {
                canvas.on_click(slot.on(row), Action::SortBy(slot.column));
            }
        }
    }

    fn draw_row(&self, canvas: &mut Canvas, place: Rect, slots: &[Slot], row: usize) {
        for slot in slots {
            (self.columns[slot.column].cell)(&self.rows[row]).draw(canvas, slot.on(place));
        }
    }
}

/// A thumb on the right border, and the same in words on the upper one.
fn draw_position(canvas: &mut Canvas, panel: Rect, shown: Range<usize>, rows: usize) {
    let track = usize::from(panel.height - 2);
    for step in shown.start * track / rows..(shown.end * track).div_ceil(rows) {
        canvas.put(panel.right() - 1, panel.y + 1 + step as u16, '┃', ACCENT);
    }
    let words = format!(" {}-{} of {rows} ", shown.start + 1, shown.end);
    canvas.right(panel.inner(Margin::new(1, 0)), words.fg(MUTED));
}
