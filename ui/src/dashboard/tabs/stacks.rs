//! A flame graph of the threads' time since their stacks were first read, with its root at the top.

use std::sync::Arc;

use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Rect};
use ratatui::style::{Style, Stylize};
use ratatui::text::{Line, Span};
use sparktop_model::stack::{CallTree, TimeKind};
use sparktop_model::units::{percent, printable, time};

use crate::dashboard::scene::Scene;
use crate::dashboard::state::{Action, Flame, FlameAction};
use crate::dashboard::widgets::{Canvas, text};
use crate::look::palette::{AMBER, BLUE, FAINT, GREEN, MUTED, PINK, TEAL};

pub fn lack(scene: &Scene) -> Option<&'static str> {
    match (&scene.frame.profile, &scene.frame.stacks) {
        (Some(_), _) => None,
        (None, Some(_)) => Some("There is no profile of this source."),
        (None, None) => Some("No stacks were read of this source."),
    }
}

pub fn draw(canvas: &mut Canvas, area: Rect, scene: &Scene, flame: &mut Flame, search: &str) {
    let Some(profile) = &scene.frame.profile else { return };
    flame.learn(CallTree::of(profile, flame.time, !flame.is_unfolded));
    let wanted = search.to_lowercase();
    let matches = |function: &str| !wanted.is_empty() && function.to_lowercase().contains(&wanted);
    let share = |ns: u64| percent(ns as f64 / flame.tree.ns().max(1) as f64);
    let kind = match flame.time {
        TimeKind::Cpu => "time on a cpu",
        TimeKind::Wait => "time off the cpu",
        TimeKind::Both => "time on and off the cpu",
    };
    let found = (!search.is_empty()).then(|| {
        format!(" /{} {}", printable(search), share(flame.tree.ns_under(&matches))).fg(AMBER)
    });
    let inner = canvas.panel(
        area,
        Line::from_iter([format!("{kind}, all told").bold()].into_iter().chain(found)),
    );
    canvas.footnote(area, vec!["on cpu ".fg(GREEN), "waiting ".fg(BLUE), "library".fg(MUTED)]);
    let [graph, status] = Layout::vertical([Fill(1), Length(2)]).areas(inner);
    if let Some(node) = flame.tree.at(&flame.path) {
        let place = node
            .hottest
            .as_ref()
            .map_or("all threads".to_owned(), |(it, _)| printable(&it.to_string()));
        let times = format!(
            "{} · on cpu {} · waiting {}",
            share(node.ns()),
            time(node.cpu_ns),
            time(node.wait_ns)
        );
        canvas.lines(status, [text::tail(&place, status.width).bold(), times.fg(MUTED)]);
    }
    // The selected call and two rows of its callees stay in view.
    let top = (flame.path.len() + 3).saturating_sub(graph.height.into()).min(flame.path.len());
    let mut painter = Painter {
        canvas,
        graph,
        top,
        flame,
        matches: &matches,
        path: Vec::new(),
        boxes: Vec::new(),
    };
    painter.paint(&flame.tree, 0.0, graph.width.into());
    flame.boxes = painter.boxes;
}

struct Painter<'a, 'b> {
    canvas: &'a mut Canvas<'b>,
    graph: Rect,
    /// The depth of the first row.
    top: usize,
    flame: &'a Flame,
    matches: &'a dyn Fn(&str) -> bool,
    path: Vec<Arc<str>>,
    boxes: Vec<Vec<Arc<str>>>,
}

impl Painter<'_, '_> {
    /// In columns, which need not be whole.
    fn paint(&mut self, node: &CallTree, mut left: f64, width: f64) {
        let (depth, x) = (self.path.len(), left.round() as u16);
        let columns = (left + width).round() as u16 - x;
        if columns == 0 || depth >= self.top + usize::from(self.graph.height) {
            return;
        }
        if let Some(row) = depth.checked_sub(self.top) {
            self.paint_box(
                node,
                Rect::new(self.graph.x + x, self.graph.y + row as u16, columns, 1),
            );
        }
        for (function, callee) in &node.callees {
            let part = match self.flame.path[..self.flame.zoom].get(depth) {
                Some(zoomed) => f64::from(zoomed == function) * width,
                None => width * callee.ns() as f64 / node.ns().max(1) as f64,
            };
            self.path.push(Arc::clone(function));
            self.paint(callee, left, part.min(f64::from(self.graph.width) - left).max(0.0));
            self.path.pop();
            left += part;
        }
    }

    fn paint_box(&mut self, node: &CallTree, area: Rect) {
        let function = self.path.last().map_or("all", |it| it);
        let is_own = node.hottest.as_ref().is_some_and(|(it, _)| it.own);
        let colour = match (is_own, node.cpu_ns >= node.wait_ns) {
            _ if (self.matches)(function) => PINK,
            (true, true) => GREEN,
            (true, false) => BLUE,
            (false, true) => TEAL,
            (false, false) => FAINT,
        };
        let is_selected = self.path == self.flame.path;
        let style = if is_selected {
            Style::new().reversed().bold()
        } else {
            Style::new().fg(colour).reversed()
        };
        // The bar parts neighbours, and marks the selection where there is no colour.
        let label = if area.width > 2 {
            text::tail(&printable(function), area.width - 1)
        } else {
            String::new()
        };
        self.canvas
            .left(area, Span::raw(format!("{}{label}", if is_selected { '▶' } else { '│' })));
        self.canvas.restyle(area, style);
        self.canvas.on_click(area, Action::Flame(FlameAction::Select(self.boxes.len())));
        self.boxes.push(self.path.clone());
    }
}
