//! The part of the timeline that is on screen, and the cursor in it.

use std::ops::Range;
use std::sync::Arc;

use ratatui::layout::Rect;
use sparktop_tools::timeline::{Chart, Highlight, Timeline};

use super::Motion;

const NARROWEST_NS: u64 = 1000;

/// How far the index of a log's events has come.
#[derive(Clone)]
pub enum Events {
    /// With the share that is done.
    Indexing(f64),
    Ready(Arc<Timeline>),
    Failed(String),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Travel {
    /// The cursor, by so many columns.
    Step(i16),
    /// By so many halves of the window.
    Pan(i16),
    /// Around the cursor, or around a column of the screen.
    Zoom {
        closer: bool,
        at: Option<u16>,
    },
    Whole,
    Press(u16, u16),
    Drag(u16),
    LongestRun,
    LongestIdle,
    Stretch {
        forward: bool,
    },
    Marker {
        forward: bool,
    },
    ToReplay,
    ReplayHere,
}

#[derive(Default)]
pub struct View {
    pub events: Option<Events>,
    pub lane: usize,
    /// What the last jump found.
    pub found: Option<String>,
    /// `None` is everything, however that grows.
    zoomed: Option<Range<u64>>,
    /// `None` is the middle.
    cursor_ns: Option<u64>,
    /// The last jump, and the rank that it went to.
    tour: Option<(Travel, usize)>,
    /// The column and the window when the button went down.
    grip: Option<(u16, Range<u64>)>,
    top: usize,
    /// The rest is as it was last drawn. The plot is the columns of time, over the whole tab.
    pub plot: Rect,
    span: Range<u64>,
    lanes: usize,
    lanes_area: Rect,
    lane_height: u16,
}

impl View {
    pub fn timeline(&self) -> Option<Arc<Timeline>> {
        match &self.events {
            Some(Events::Ready(timeline)) => Some(Arc::clone(timeline)),
            _ => None,
        }
    }

    pub fn learn(&mut self, chart: &dyn Chart) {
        (self.span, self.lanes) = (chart.span(), chart.lanes());
        self.lane = self.lane.min(self.lanes.saturating_sub(1));
        if let Some(window) = self.zoomed.clone() {
            self.show(window.start.into(), window.end - window.start);
        }
    }

    /// Gives the lanes to show.
    pub fn fit(&mut self, area: Rect, lane_height: u16) -> Range<usize> {
        (self.lanes_area, self.lane_height) = (area, lane_height);
        let page = self.page();
        self.top = self.top.clamp((self.lane + 1).saturating_sub(page), self.lane);
        self.top = self.top.min(self.lanes.saturating_sub(page));
        self.top..self.lanes.min(self.top + page)
    }

    fn page(&self) -> usize {
        usize::from(self.lanes_area.height / self.lane_height.max(1)).max(1)
    }

    pub fn window(&self) -> Range<u64> {
        self.zoomed.clone().unwrap_or(self.span.clone())
    }

    fn length(&self) -> u64 {
        self.window().end - self.window().start
    }

    fn columns(&self) -> u16 {
        self.plot.width.max(1)
    }

    /// Where a column begins, which may be off the screen.
    fn edge(&self, column: i128) -> i128 {
        let offset = (i128::from(self.length()) * column).div_euclid(self.columns().into());
        i128::from(self.window().start) + offset
    }

    pub fn edges(&self) -> Vec<u64> {
        (0..=self.columns()).map(|column| self.edge(column.into()) as u64).collect()
    }

    pub fn column_of(&self, ns: u64) -> Option<u16> {
        let window = self.window();
        let scaled = || (u128::from(ns - window.start) + 1) * u128::from(self.columns()) - 1;
        window.contains(&ns).then(|| (scaled() / u128::from(self.length())) as u16)
    }

    pub fn cursor_ns(&self) -> u64 {
        let Range { start, end } = self.window();
        self.cursor_ns.unwrap_or(start.midpoint(end)).min(end.saturating_sub(1)).max(start)
    }

    pub fn move_by(&mut self, motion: Motion) {
        self.lane = motion.starting_at(self.lane, self.page()).min(self.lanes.saturating_sub(1));
        self.found = None;
    }

    pub fn travel(&mut self, travel: Travel, replay_ns: Option<u64>) {
        let timeline = self.timeline();
        if let Some(timeline) = &timeline {
            self.learn(&**timeline);
        }
        let (window, length, cursor) = (self.window(), self.length(), self.cursor_ns());
        let (start, tour) = (i128::from(window.start), self.tour.take());
        self.found = None;
        match (travel, timeline) {
            (Travel::Step(by), _) => {
                let column = self.column_of(cursor).unwrap_or(0);
                let to = self.middle_of(i128::from(column) + i128::from(by));
                if !window.contains(&to) {
                    self.show(self.edge(by.into()), length);
                }
                self.cursor_ns = Some(to);
            }
            (Travel::Pan(by), _) => {
                self.show(start + i128::from(length / 2) * i128::from(by), length);
                self.cursor_ns = Some(cursor - window.start + self.window().start);
            }
            (Travel::Zoom { closer, at }, _) => {
                let pivot = at.map_or(cursor, |x| self.under(x));
                let wanted = if closer { length / 2 } else { length.saturating_mul(2) };
                let wanted = wanted.max(NARROWEST_NS);
                let before = u128::from(pivot.saturating_sub(window.start)) * u128::from(wanted);
                self.show(i128::from(pivot) - (before / u128::from(length.max(1))) as i128, wanted);
                self.cursor_ns = Some(pivot);
            }
            (Travel::Whole, _) => self.zoomed = None,
            (Travel::Press(x, y), _) => {
                if (self.lanes_area.top()..self.lanes_area.bottom()).contains(&y) {
                    let row = (y - self.lanes_area.y) / self.lane_height.max(1);
                    self.move_by(Motion::To(self.top + usize::from(row).min(self.page() - 1)));
                }
                self.grip = (x >= self.plot.x).then_some((x, window));
                self.cursor_ns = Some(if x >= self.plot.x { self.under(x) } else { cursor });
            }
            (Travel::Drag(x), _) => {
                let Some((from, held)) = self.grip.clone() else { return };
                let moved = (i128::from(from) - i128::from(x)) * i128::from(length);
                self.show(i128::from(held.start) + moved / i128::from(self.columns()), length);
            }
            (Travel::ToReplay, _) => replay_ns.into_iter().for_each(|ns| self.visit(ns)),
            (Travel::ReplayHere, _) => {}
            (_, None) => self.found = Some("That needs the events of a trace.".to_owned()),
            (Travel::LongestRun, Some(it)) => self.tour(travel, tour, &it.longest_runs, "run"),
            (Travel::LongestIdle, Some(it)) => {
                self.tour(travel, tour, &it.longest_idles, "idle stretch");
            }
            (Travel::Stretch { forward }, Some(timeline)) => {
                let span = |ns| Some(timeline.stretch_at(self.lane, ns).ok()??.span);
                let to = match span(cursor) {
                    Some(here) if forward => Some(here.end),
                    Some(here) => here.start.checked_sub(1).and_then(span).map(|it| it.start),
                    None => cursor.checked_sub(1).and_then(span).map(|it| it.start),
                };
                to.into_iter().for_each(|ns| self.visit(ns));
            }
            (Travel::Marker { forward }, Some(timeline)) => {
                let to = if forward {
                    timeline.marker_from(cursor + 1).map(|it| it.map(|(ns, _)| ns))
                } else {
                    timeline.marker_before(cursor)
                };
                match to {
                    Ok(Some(ns)) => self.visit(ns),
                    Ok(None) => self.found = Some("No more markers that way.".to_owned()),
                    Err(error) => self.found = Some(error.to_string()),
                }
            }
        }
    }

    fn middle_of(&self, column: i128) -> u64 {
        self.edge(column).midpoint(self.edge(column + 1)).clamp(0, u64::MAX.into()) as u64
    }

    fn under(&self, x: u16) -> u64 {
        self.middle_of(x.saturating_sub(self.plot.x).min(self.columns() - 1).into())
    }

    /// The same key again goes on to the next longest.
    fn tour(
        &mut self,
        key: Travel,
        last: Option<(Travel, usize)>,
        places: &[Highlight],
        noun: &str,
    ) {
        if places.is_empty() {
            self.found = Some(format!("There is no {noun}."));
            return;
        }
        let rank = last.filter(|it| it.0 == key).map_or(0, |(_, rank)| (rank + 1) % places.len());
        let Highlight { lane, span } = &places[rank];
        let (length, middle) = (span.end - span.start, span.start.midpoint(span.end));
        let shown = (length * 2).max(NARROWEST_NS);
        self.show(i128::from(middle) - i128::from(shown / 2), shown);
        (self.lane, self.cursor_ns, self.tour) = (*lane, Some(middle), Some((key, rank)));
        let length = sparktop_model::units::time(length);
        self.found = Some(format!("longest {noun} {} of {}: {length}", rank + 1, places.len()));
    }

    fn visit(&mut self, ns: u64) {
        if !self.window().contains(&ns) {
            self.show(i128::from(ns) - i128::from(self.length() / 2), self.length());
        }
        self.cursor_ns = Some(ns);
    }

    /// As near to that as lies within the run.
    fn show(&mut self, start: i128, length: u64) {
        self.zoomed = (length < self.span.end - self.span.start).then(|| {
            let start = start.clamp(self.span.start.into(), (self.span.end - length).into()) as u64;
            start..start + length
        });
    }
}
