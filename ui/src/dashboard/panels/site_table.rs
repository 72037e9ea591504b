//! A row per spawn site or label.

use sparktop_model::units::printable;
use sparktop_model::window::{LatencyKind, SiteChange};

use crate::dashboard::scene::{Figure, Scene};
use crate::dashboard::widgets::{Cell, Column, Table};
use crate::look::palette::RED;

/// Room for a time such as `3.50min`.
const TIME_WIDTH: u16 = 7;

pub fn table<'a>(scene: &'a Scene, title: &'a str) -> Table<'a, SiteChange<'a>> {
    let time = |title, ns: fn(&SiteChange) -> Option<u64>| {
        Column::number(title, move |row: &SiteChange| Figure::time(ns(row))).at_least(TIME_WIDTH)
    };
    let holding = |row: &SiteChange| {
        let holds = scene.frame.processors.iter().filter(|processor| {
            processor.held_by_task_ns().is_some() && processor.site.as_ref() == Some(&row.site.site)
        });
        Figure::count(Some(holds.count() as u64))
    };
    let times = |kind| scene.shape.times(kind);
    let is_timed =
        times(LatencyKind::Run) || scene.frame.sites.iter().any(|it| it.timed_runs.is_some());
    let columns = vec![
        Column::text("site", 20, |row: &SiteChange| Cell::Path(printable(&row.site.site).into()))
            .growing(1),
        Column::picture("time", 10, |row: &SiteChange| Cell::Bar(row.share)).growing(1).ranked(4),
        Column::number("share", |row: &SiteChange| Figure::percent(row.share)),
        Column::number("ticks", |row: &SiteChange| Figure::count(row.samples)).ranked(5),
        Column::number("timed", |row: &SiteChange| Figure::count(row.timed_runs))
            .only_if(is_timed)
            .ranked(3),
        time("mean run", |row| row.mean_run_ns).only_if(is_timed).ranked(1),
        time("mean wait", |row| row.mean_wait_ns).only_if(times(LatencyKind::ReadyWait)).ranked(2),
        time("longest", |row| Some(row.site.longest_run_ns)),
        Column::tinted_number("holding", RED, holding).ranked(3),
    ];
    Table { title, columns, rows: scene.window.sites() }
}
