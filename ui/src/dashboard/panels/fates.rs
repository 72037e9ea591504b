//! What became of the sparks. Each fate has a graph on a scale of its own, since a few
//! conversions matter as much as millions of inlined halves.

use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Rect};
use ratatui::style::Stylize;
use sparktop_model::catalogue::Counter;
use sparktop_model::sparks::Fate;
use sparktop_model::window::Change;

use crate::dashboard::scene::{Figure, Scene};
use crate::dashboard::widgets::{Canvas, Cell, graph, last_row};
use crate::look::palette::{AMBER, BLUE, GREEN, Gradient, MUTED, PINK, TEAL, VIOLET};

pub const HEIGHT: u16 = Change::FATES.len() as u16 + 2;
const NARROWEST_WITH_MEANING: u16 = 66;

/// A fate's name, colour and meaning.
pub fn legend(fate: Fate) -> (&'static str, Gradient, &'static str) {
    match fate {
        Fate::Inlined => ("inlined", Gradient(&[TEAL]), "not stolen: normal"),
        Fate::Converted => ("converted", Gradient(&[GREEN]), "taken and run"),
        Fate::Fizzled => ("fizzled", Gradient(&[BLUE]), "thunk forced first"),
        Fate::Pruned => ("pruned", Gradient(&[VIOLET]), "no longer wanted"),
        Fate::Dud => ("dud", Gradient(&[PINK]), "already evaluated"),
        Fate::Overflowed => ("overflowed", Gradient(&[AMBER]), "the pool was full"),
    }
}

pub fn draw(canvas: &mut Canvas, area: Rect, scene: &Scene) {
    let all = scene.figure(&scene.total, &Counter::SPARK_CALLS).text;
    let title = vec![scene.title("sparks").bold(), " ".into(), all.fg(BLUE).bold()];
    let inner = canvas.panel(area, title);
    let meanings = if inner.width >= NARROWEST_WITH_MEANING { 20 } else { 0 };
    let mut fates = Change::FATES.to_vec();
    fates.retain(|fate| scene.shape.total.counts(&[fate.counter()]));
    let note = if meanings == 0 && fates.contains(&Fate::Inlined) {
        "inlined is normal"
    } else {
        "each graph has its own scale"
    };
    canvas.footnote(area, note.fg(MUTED));

    let height = (inner.height / fates.len().max(1) as u16).max(1);
    let columns = [Length(10), Length(6), Length(5), Length(1), Length(meanings), Fill(1)];
    for (index, fate) in (0..inner.height / height).zip(fates) {
        let row = Rect { y: inner.y + index * height, height, ..inner };
        let [label, number, share, _, words, history] = Layout::horizontal(columns).areas(row);
        let (name, gradient, meaning) = legend(fate);
        let colour = gradient.at(0.0);
        canvas.left(last_row(label), name);
        Cell::Number(scene.count(scene.total.fate(fate)), colour).draw(canvas, last_row(number));
        let percent = Figure::percent(scene.total.share_of_fates(fate));
        Cell::Number(percent, colour).draw(canvas, last_row(share));
        canvas.left(last_row(words), format!(" {meaning}").fg(MUTED));
        graph::spark(canvas, history, &scene.series(|it| it.total.fate_rate(fate)), gradient);
    }
}
