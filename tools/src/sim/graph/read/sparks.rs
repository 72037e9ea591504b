//! The events of joins and thunks.

use sparktop_model::trace::event::Event;

use super::{GraphReader, OUTSIDE, OpenBody, UNNAMED};
use crate::sim::graph::{BodyId, BodyKind, Fold, Op};

impl GraphReader {
    pub(super) fn take_of_sparks(&mut self, place: usize, event: Event<'_>) -> Option<()> {
        match event {
            Event::Fork { site } => {
                let site = self.site_number(site);
                let half = self.graph.add_body(BodyKind::Half, site);
                let open = self.open(place)?;
                open.push(Op::Spark(half));
                open.joins.push((half, std::mem::replace(&mut open.site, site)));
            }
            Event::SecondHalf => {
                let open = self.open(place)?;
                let second = OpenBody::new(Some(open.joins.last()?.0), open.site);
                self.actor(place)?.stack.push(second);
            }
            Event::Joined { thief } => {
                if self.open(place)?.joins.is_empty() {
                    self.close(place, BodyKind::Half)?;
                }
                let (half, outer_site) = self.open(place)?.joins.pop()?;
                if let Some(steps) = self.stolen.remove(&thief) {
                    self.graph.fill(half, &steps);
                }
                self.does(place, Op::Need(half));
                self.open(place)?.site = outer_site;
            }
            Event::Folded { site, joins, work_ns, span_ns, .. } => {
                let (site, number) = (self.site_number(site), self.graph.folds.len() as u32);
                self.open(place)?.push(Op::Folded(number));
                self.graph.folds.push(Fold { site, joins, work_ns, span_ns: span_ns.min(work_ns) });
            }
            Event::ThunkSparked { thunk, site } => {
                let thunk = self.thunk(thunk);
                self.graph.bodies[thunk as usize].site = self.site_number(site);
                self.does(place, Op::Spark(thunk));
            }
            Event::ThunkBegins { thunk } => {
                let (thunk, around) =
                    (self.thunk(thunk), self.open(place).map(|it| (it.body, it.site)));
                // A spark's thread evaluates it because it was offered, and anybody else out of need.
                let is_converted = around.is_some_and(|(body, _)| body.is_none())
                    && self.open(place).is_some_and(|it| it.steps.is_empty())
                    && around.map(|(_, site)| site) == Some(self.graph.body(thunk).site);
                if !is_converted {
                    self.does(place, Op::Need(thunk));
                }
                let site = Some(self.graph.body(thunk).site).filter(|&site| site != UNNAMED);
                let site = site.or(around.map(|(_, site)| site)).unwrap_or(OUTSIDE);
                self.actor(place)?.stack.push(OpenBody::new(Some(thunk), site));
                self.active += usize::from(self.is_outside(place));
            }
            Event::ThunkEnds { .. } => {
                self.close(place, BodyKind::Thunk)?;
                if self.is_outside(place) {
                    let now = self.now;
                    self.active -= 1;
                    self.outsider().skip_to(now);
                }
            }
            Event::ThunkNeeded { thunk } => {
                let need = Op::Need(self.thunk(thunk));
                if self.open(place).and_then(|it| it.steps.last()).is_none_or(|it| it.then != need)
                {
                    self.does(place, need);
                }
            }
            _ => {}
        }
        None
    }

    /// Ends the innermost body, if it is of this kind.
    fn close(&mut self, place: usize, kind: BodyKind) -> Option<()> {
        let body = self.open(place)?.body.filter(|&body| self.graph.body(body).kind == kind)?;
        let mut open = self.actor(place)?.stack.pop()?;
        open.push(Op::Nothing);
        self.graph.fill(body, &open.steps);
        Some(())
    }

    fn thunk(&mut self, thunk: u32) -> BodyId {
        *self
            .thunks
            .entry(thunk)
            .get_or_insert_with(|| self.graph.add_body(BodyKind::Thunk, UNNAMED))
    }
}
