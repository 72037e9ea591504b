//! The events of threads: their lives, their wakes, and the waits of those outside.

use sparktop_model::trace::event::{Event, status};

use super::{Actor, GraphReader, OpenBody};
use crate::sim::graph::{BodyKind, Op, SiteNumber};

impl GraphReader {
    pub(super) fn take_of_threads(&mut self, place: usize, event: Event<'_>) -> Option<()> {
        let now = self.now;
        match event {
            Event::CreateThread { thread } => {
                self.capabilities[place].birth = Some((thread, Some(BodyKind::Task)))
            }
            Event::InstallThread { .. } => {
                self.capabilities[place].birth.as_mut()?.1 = Some(BodyKind::Install)
            }
            Event::SparkThread { .. } => self.capabilities[place].birth.as_mut()?.1 = None,
            Event::ThreadLabel { text, .. } => {
                let site = self.site(text);
                match self.capabilities[place].birth.take() {
                    Some((thread, kind)) => self.create(place, thread, kind, site),
                    None => self.open(place)?.site = site,
                }
            }
            Event::RunThread { thread } if !self.is_outside(place) => {
                let actor = Actor { latest_ns: now.ns, ..self.stopped.remove(&thread)? };
                self.stop(place, status::BLOCKED);
                self.capabilities[place].thread = Some((thread, actor));
                self.active += 1;
            }
            Event::StopThread { status, .. } => self.stop(place, status)?,
            Event::ThreadRunnable { thread } => {
                self.stopped.get_mut(&thread)?.stack.last_mut()?.push(Op::Yield)
            }
            Event::WakeThread { thread, .. } => {
                let signal = self.graph.add_signal();
                self.stopped.get_mut(&thread)?.stack.last_mut()?.push(Op::Wait(signal));
                self.does(place, Op::Signal(signal));
            }
            Event::WakeOutsider { outsider } => {
                let signal = self.graph.add_signal();
                self.does(place, Op::Signal(signal));
                self.outsiders.entry(outsider).or_default().0.wakes.push(Op::Wait(signal));
            }
            Event::Awaited { thread } => self.does(place, Op::Await(self.threads.get(thread)?)),
            Event::Cancelled { thread } => {
                let actor = self.stopped.remove(&thread)?;
                self.end(thread, actor);
            }
            Event::OutsiderWaits => {
                self.main.get_or_insert(self.outsider);
                self.outsider().waits(now);
            }
            Event::OutsiderResumes => self.outsider().resumes(now),
            _ => {}
        }
        None
    }

    fn create(&mut self, place: usize, thread: u32, kind: Option<BodyKind>, site: SiteNumber) {
        let body = kind.map(|kind| self.graph.add_body(kind, site));
        if let Some(body) = body {
            *self.threads.entry(thread) = Some(body);
            self.does(place, Op::Spawn(body));
        }
        self.stopped.insert(thread, Actor { stack: vec![OpenBody::new(body, site)], latest_ns: 0 });
    }

    pub(super) fn stop(&mut self, place: usize, status: u16) -> Option<()> {
        let (thread, mut actor) = self.capabilities[place].thread.take()?;
        self.active -= 1;
        match status {
            status::FINISHED => self.end(thread, actor),
            _ => {
                if status == status::YIELDED {
                    actor.stack.last_mut()?.push(Op::Yield);
                }
                self.stopped.insert(thread, actor);
            }
        }
        Some(())
    }

    pub(super) fn end(&mut self, thread: u32, mut actor: Actor) {
        while let Some(mut open) = actor.stack.pop() {
            // Only where the program ended in the middle of them are joins still open.
            while let Some((half, _)) = open.joins.pop() {
                open.push(Op::Need(half));
            }
            open.push(Op::Nothing);
            match open.body {
                Some(body) => self.graph.fill(body, &open.steps),
                None => _ = self.stolen.insert(thread, open.steps),
            }
        }
    }
}
