//! A row per call of `join` or `Thunk::spark`.

use sparktop_model::sparks::{Fate, SparkSite};
use sparktop_model::units::printable;
use sparktop_model::window::Change;

use super::cutoff::size_colour;
use super::fates::legend;
use crate::dashboard::scene::{Figure, Scene};
use crate::dashboard::widgets::{Cell, Column, Table};

const NARROWEST_WITH_WHOLE_NAMES: u16 = 120;

pub fn table<'a>(scene: &'a Scene, sites: Vec<SparkSite>, width: u16) -> Table<'a, SparkSite> {
    let mut columns = vec![
        Column::text("site", 13, |row: &SparkSite| Cell::Path(printable(&row.site).into()))
            .growing(1),
        Column::number(&scene.title("sparks"), |row: &SparkSite| scene.count(Some(row.sparks()))),
        Column::number("samples", |row: &SparkSite| Figure::count(Some(row.samples))).ranked(1),
        Column::number("size", |row: &SparkSite| Figure::time(row.sizes.mean_ns())).at_least(7),
        Column::number("timed", |row: &SparkSite| Figure::count(Some(row.sizes.samples))).ranked(4),
        Column::tinted_number("<1µs", size_colour(0), |row: &SparkSite| {
            Figure::percent(row.sizes.share_under_microsecond())
        })
        .ranked(4),
    ];
    let is_wide = width >= NARROWEST_WITH_WHOLE_NAMES;
    columns.extend(Change::FATES.map(|fate| {
        let (name, gradient, _) = legend(fate);
        let title = if is_wide { name } else { &name[..name.len().min(4)] };
        let share = move |row: &SparkSite| Figure::percent(row.share_of(fate));
        let is_common = matches!(fate, Fate::Inlined | Fate::Converted);
        Column::tinted_number(title, gradient.at(0.0), share).ranked(if is_common { 2 } else { 3 })
    }));
    Table { title: "sparks by call site, sampled", columns, rows: sites }
}
