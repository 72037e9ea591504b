//! What is wrong and what has been, with the whole message of the selected finding.

use std::cmp::Reverse;
use std::sync::LazyLock;

use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Rect};
use ratatui::style::Stylize;
use sparktop::tools::Finding;
use sparktop::tools::recording::Zone;
use sparktop::tools::units::printable;

use crate::dashboard::scene::{Figure, Scene};
use crate::dashboard::state::List;
use crate::dashboard::widgets::{Canvas, Cell, Column, Table, table_height, text};
use crate::look::palette::{MUTED, RED};

pub fn lack(scene: &Scene) -> Option<&'static str> {
    scene.findings.is_empty().then_some("Nothing has been found wrong so far.")
}

pub fn draw(canvas: &mut Canvas, area: Rect, scene: &Scene, list: &mut List) {
    let mut rows = Vec::from_iter(scene.findings);
    rows.sort_by_key(|it| Reverse((it.active, it.from_ns)));
    // It suits the longest message, so that the table stays put as the selection moves.
    let lines = rows.iter().map(|it| details(it, area.width.saturating_sub(4)).len());
    let height =
        (lines.max().unwrap_or(0) as u16 + 2).min(area.height.saturating_sub(table_height(1)));
    let [table, detail] = Layout::vertical([Fill(1), Length(height)]).areas(area);
    let colour = |it: &Finding| if it.active { RED } else { MUTED };
    let reading = |it: &Finding, value| Figure { value: Some(value), text: it.unit.show(value) };
    let columns = vec![
        Column::text("kind", 14, |it: &&Finding| Cell::text(it.kind.word(), colour(it))),
        Column::text("state", 6, |it: &&Finding| {
            Cell::text(if it.active { "active" } else { "over" }, colour(it))
        })
        .ranked(1),
        Column::number("began", |it: &&Finding| Figure::time(Some(it.from_ns))).at_least(7),
        Column::number("lasted", |it: &&Finding| Figure::time(Some(it.length_ns()))).at_least(7),
        Column::number("worst", |it: &&Finding| reading(it, it.value)).at_least(7).ranked(1),
        Column::number("threshold", |it: &&Finding| reading(it, it.threshold)).ranked(3),
        Column::text("site", 12, |it: &&Finding| {
            Cell::Path(printable(it.site.as_deref().unwrap_or_default()).into())
        })
        .growing(1)
        .ranked(2),
    ];
    let Some(selected) = Table { title: "findings", columns, rows }.draw(canvas, table, list)
    else {
        return;
    };
    let inner = canvas.panel(detail, selected.kind.word().fg(colour(selected)).bold());
    canvas.lines(inner, details(selected, inner.width));
}

fn details(finding: &Finding, width: u16) -> Vec<String> {
    static ZONE: LazyLock<Zone> = LazyLock::new(Zone::local);
    let stretch = finding.from_unix_ms.zip(finding.until_unix_ms);
    let stretch =
        stretch.map(|(from, until)| format!("From {} to {}.", ZONE.time(from), ZONE.time(until)));
    let paragraphs = [printable(&finding.message)].into_iter().chain(stretch);
    paragraphs.flat_map(|it| text::wrap(&it, width.max(1))).collect()
}
