//! What is wrong and what has been, with the whole message of the selected finding.

use std::cmp::Reverse;
use std::sync::LazyLock;

use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Rect};
use ratatui::style::{Color, Stylize};
use sparktop_model::finding::Finding;
use sparktop_model::process_name::ProcessName;
use sparktop_model::units::printable;
use sparktop_tools::sources::recording::Zone;

use crate::dashboard::panels::groups;
use crate::dashboard::scene::{Figure, Scene};
use crate::dashboard::state::List;
use crate::dashboard::widgets::{Canvas, Cell, Column, Table, table_height, text};
use crate::look::palette::{ACCENT, AMBER, MUTED, RED};

struct FindingRow<'a> {
    finding: &'a Finding,
    state: &'static str,
    colour: Color,
    /// Its place in a recording.
    place_ns: Option<u64>,
}

pub fn lack(scene: &Scene) -> Option<&'static str> {
    (scene.findings.is_empty() && scene.recorded.is_empty()).then(|| scene.frame.without_findings())
}

/// Live, the active and the latest come first. A recording's stay in order, so that a jump moves none.
fn rows<'a>(scene: &Scene<'a>) -> Vec<FindingRow<'a>> {
    let row = |finding: &'a Finding, is_active, place_ns: Option<u64>| {
        let (state, colour) = match is_active {
            _ if place_ns > Some(scene.place_ns) => ("ahead", AMBER),
            true => ("active", RED),
            false => ("over", MUTED),
        };
        FindingRow { finding, state, colour, place_ns }
    };
    let mut rest = Vec::from_iter(scene.findings);
    let mut rows = Vec::from_iter(scene.recorded.iter().map(|recorded| {
        let is_same = |it: &mut &Finding| {
            recorded.source_id == scene.frame.source.id && it.is_same_as(&recorded.finding)
        };
        let present = rest.extract_if(.., is_same).last();
        row(
            present.unwrap_or(&recorded.finding),
            present.is_some_and(|it| it.active),
            Some(recorded.place_ns),
        )
    }));
    rest.sort_by_key(|it| Reverse((it.active, it.from_ns)));
    rows.extend(rest.into_iter().map(|it| row(it, it.active, None)));
    rows
}

pub fn draw(canvas: &mut Canvas, area: Rect, scene: &Scene, list: &mut List) {
    let rows = rows(scene);
    // It suits the longest message, so that the table stays put as the selection moves.
    let lines = rows.iter().map(|it| details(it.finding, area.width.saturating_sub(4)).len());
    let height =
        (lines.max().unwrap_or(0) as u16 + 2).min(area.height.saturating_sub(table_height(1)));
    let [table, detail] = Layout::vertical([Fill(1), Length(height)]).areas(area);
    let reading =
        |it: &FindingRow, value| Figure { value: Some(value), text: it.finding.unit.show(value) };
    let columns = vec![
        Column::text("kind", 14, |it: &FindingRow| Cell::text(it.finding.kind.word(), it.colour)),
        Column::text("state", 6, |it: &FindingRow| Cell::text(it.state, it.colour)).ranked(1),
        Column::number("began", |it: &FindingRow| Figure::time(Some(it.finding.from_ns)))
            .at_least(7)
            .ranked(1),
        Column::number("lasted", |it: &FindingRow| Figure::time(Some(it.finding.length_ns())))
            .at_least(7)
            .ranked(2),
        Column::number("worst", |it: &FindingRow| reading(it, it.finding.value))
            .at_least(7)
            .ranked(4),
        Column::number("threshold", |it: &FindingRow| reading(it, it.finding.threshold)).ranked(5),
        Column::text("process", 21, |it: &FindingRow| {
            Cell::Path(ProcessName::of_all(&it.finding.process).into())
        })
        .only_if(rows.iter().any(|it| it.finding.process.is_some()))
        .ranked(3),
        Column::text("site", 18, |it: &FindingRow| {
            Cell::Path(printable(&it.finding.place().unwrap_or_default()).into())
        })
        .growing(1),
    ];
    let Some(selected) = Table { title: "findings", columns, rows }.draw(canvas, table, list)
    else {
        return;
    };
    let inner = canvas.panel(detail, selected.finding.kind.word().fg(selected.colour).bold());
    canvas.lines(inner, details(selected.finding, inner.width));
    (list.stack, list.moment_ns) = (groups::stack_of_finding(selected.finding), selected.place_ns);
    if selected.place_ns.is_some_and(|it| it != scene.place_ns) {
        canvas.footnote(table, vec!["Enter".fg(ACCENT).bold(), " goes there".fg(MUTED)]);
    }
}

fn details(finding: &Finding, width: u16) -> Vec<String> {
    static ZONE: LazyLock<Zone> = LazyLock::new(Zone::local);
    let stretch = finding.from_unix_ms.zip(finding.until_unix_ms);
    let stretch =
        stretch.map(|(from, until)| format!("From {} to {}.", ZONE.time(from), ZONE.time(until)));
    let paragraphs = [printable(&finding.message)]
        .into_iter()
        .chain(finding.place_lines())
        .chain(finding.process.iter().map(|it| format!("In {it}.")))
        .chain(stretch);
    paragraphs.flat_map(|it| text::wrap(&it, width.max(1))).collect()
}
