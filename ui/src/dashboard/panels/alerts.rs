//! The active findings, at the foot of the overview.

use ratatui::layout::{Margin, Rect};
use ratatui::style::Stylize;
use sparktop_model::finding::Finding;
use sparktop_model::units::printable;

use crate::dashboard::scene::Scene;
use crate::dashboard::state::Action;
use crate::dashboard::tab::Tab;
use crate::dashboard::widgets::{Canvas, indent, last_row, text};
use crate::look::palette::{MUTED, RED};

/// They get at most one row in so many.
const ROWS_PER_ALERT_ROW: u16 = 5;
/// The two margins.
const LOST_COLUMNS: u16 = 2;

fn active<'a>(scene: &Scene<'a>) -> Vec<&'a Finding> {
    scene.findings.iter().filter(|it| it.active).collect()
}

fn label(finding: &Finding) -> String {
    format!("! {}: ", finding.kind.word())
}

/// The guilty line comes first, since the end may be cut.
fn words(finding: &Finding) -> String {
    let place =
        finding.blame.iter().map(|it| it.place()).filter(|it| !finding.message.contains(it));
    printable(&String::from_iter(place.map(|it| it + ": ").chain([finding.message.to_string()])))
}

fn rows(finding: &Finding, width: u16) -> u16 {
    let room = width.saturating_sub(label(finding).len() as u16).max(1);
    text::wrap(&words(finding), room).len().min(4) as u16
}

pub fn height(scene: &Scene, tab: Rect) -> u16 {
    let wanted =
        active(scene).into_iter().map(|it| rows(it, tab.width.saturating_sub(LOST_COLUMNS)));
    wanted.sum::<u16>().min(tab.height / ROWS_PER_ALERT_ROW)
}

/// As room runs out each has fewer rows, and then the last are only counted.
pub fn draw(canvas: &mut Canvas, area: Rect, scene: &Scene) {
    let (findings, mut rest) = (active(scene), area.inner(Margin::new(LOST_COLUMNS / 2, 0)));
    canvas.on_click(area, Action::Tab(Tab::Findings));
    let shown = findings.len().min(rest.height.into());
    if shown < findings.len() {
        let more = format!(" +{} more", findings.len() - shown).fg(MUTED);
        rest.width -= canvas.right(last_row(rest), more).width;
    }
    for (index, finding) in findings.into_iter().take(shown).enumerate() {
        let height = rows(finding, rest.width).min(rest.height / (shown - index) as u16);
        let place = Rect { height, ..rest };
        let room = indent(place, canvas.left(place, label(finding).fg(RED).bold()).width);
        canvas.lines(room, text::wrap_within(&words(finding), room));
        (rest.y, rest.height) = (rest.y + height, rest.height - height);
    }
}
