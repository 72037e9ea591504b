//! The selection, order and filter of one table.

use std::ops::Range;

use super::{Edit, Motion};

const LONGEST_FILTER: usize = 200;

#[derive(Clone, Debug, Default)]
pub struct List {
    /// What Enter shows of the selected row, as the table was last drawn.
    pub stack: Option<Vec<String>>,
    /// In a replay, the place to which Enter leads first.
    pub moment_ns: Option<u64>,
    selected: usize,
    top: usize,
    sort: Option<Sort>,
    filter: String,
    /// These three are as the table was last drawn.
    rows: usize,
    page: usize,
    sortable: Vec<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Sort {
    pub column: usize,
    /// The natural order has the largest number first, and text from A to Z.
    pub reversed: bool,
}

impl List {
    pub fn selected(&self) -> usize {
        self.selected
    }

    pub fn sort(&self) -> Option<Sort> {
        self.sort
    }

    pub fn filter(&self) -> &str {
        &self.filter
    }

    /// Learns how much there is and how much fits, and gives the rows to show.
    pub fn fit(&mut self, rows: usize, page: usize) -> Range<usize> {
        (self.rows, self.page) = (rows, page);
        self.selected = self.selected.min(rows.saturating_sub(1));
        let lowest_top = (self.selected + 1).saturating_sub(page.max(1));
        self.top = self.top.clamp(lowest_top, self.selected).min(rows.saturating_sub(page));
        self.top..rows.min(self.top + page)
    }

    pub fn set_sortable(&mut self, columns: Vec<usize>) {
        self.sortable = columns;
    }

    pub fn move_by(&mut self, motion: Motion) {
        let last = self.rows.saturating_sub(1);
        self.selected = motion.starting_at(self.selected, self.page).min(last);
    }

    /// Keeps the selection on a row that has moved.
    pub fn select(&mut self, row: usize) {
        self.selected = row;
    }

    pub fn set_sort(&mut self, sort: Option<Sort>) {
        self.sort = sort;
    }

    /// After the last column comes the table's own order again.
    pub fn sort_next(&mut self) {
        let current = self.sort.map(|sort| sort.column);
        let next = self.sortable.iter().find(|&&column| Some(column) > current);
        self.sort = next.map(|&column| Sort { column, reversed: false });
    }

    pub fn reverse(&mut self) {
        if self.sort.is_none() {
            self.sort_next();
        }
        if let Some(sort) = &mut self.sort {
            sort.reversed = !sort.reversed;
        }
    }

    pub fn sort_by(&mut self, column: usize) {
        let reversed = self.sort == Some(Sort { column, reversed: false });
        self.sort = Some(Sort { column, reversed });
    }

    pub fn edit_filter(&mut self, edit: Edit) {
        match edit {
            Edit::Add(letter) if self.filter.len() < LONGEST_FILTER => self.filter.push(letter),
            Edit::Add(_) => {}
            Edit::Erase => drop(self.filter.pop()),
            Edit::Clear => self.filter.clear(),
        }
        self.selected = 0;
    }
}
