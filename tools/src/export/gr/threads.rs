//! One thread's way through the states that readers of a profile know.
//!
//! Note "Arrivals": a thread that starts, resumes or is stolen has one line if it runs at once, and
//! another, with `(Q)`, if it is queued. Events tell that only afterwards, as they do a new thread's
//! site. So the line is held until the thread's next one, or until time moves on.

use std::io;

use super::line::{GrEvent, GrLine, ThreadTotals};

/// Where lines go, and what they say of the present.
pub struct LineWriter<F> {
    pub out: F,
    pub now_ns: u64,
    /// The length of each processor's spark pool.
    pub pools: Vec<u64>,
}

pub trait Out: FnMut(GrLine) -> io::Result<()> {}
impl<F: FnMut(GrLine) -> io::Result<()>> Out for F {}

impl<F: Out> LineWriter<F> {
    pub fn write(&mut self, pe: u16, entry: GrEvent) -> io::Result<()> {
        (self.out)(GrLine { pe, time_ns: self.now_ns, entry })
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum GrThreadState {
    /// Made outside, and so on no processor until it runs.
    Unplaced,
    Runnable,
    Running,
    Blocked,
    Fetching,
}

#[derive(Clone, Copy)]
enum Arrival {
    Start,
    Resume,
    Stolen { from: u16 },
}

pub struct GrThread {
    id: u32,
    pub pe: u16,
    pub phase: GrThreadState,
    since_ns: u64,
    /// See Note "Arrivals".
    held: Option<Arrival>,
    pub totals: ThreadTotals,
}

impl GrThread {
    pub fn new(id: u32) -> Self {
        let totals = ThreadTotals::default();
        Self { id, pe: 0, phase: GrThreadState::Unplaced, since_ns: 0, held: None, totals }
    }

    pub fn is_held(&self) -> bool {
        self.held.is_some()
    }

    /// Writes the line that is held, if any.
    pub fn settle(&mut self, pen: &mut LineWriter<impl Out>) -> io::Result<()> {
        let (thread, site) = (self.id, self.totals.site);
        let name = |runs, queued| if self.phase == GrThreadState::Running { runs } else { queued };
        let entry = match self.held.take() {
            None => return Ok(()),
            Some(Arrival::Start) => {
                let sparks = pen.pools[usize::from(self.pe)];
                GrEvent::Start { name: name("START", "START(Q)"), thread, site, sparks }
            }
            Some(Arrival::Resume) => GrEvent::Plain { name: name("RESUME", "RESUME(Q)"), thread },
            Some(Arrival::Stolen { from }) => {
                GrEvent::Remote { name: name("STOLEN", "STOLEN(Q)"), thread, from }
            }
        };
        pen.write(self.pe, entry)
    }

    pub fn start(&mut self, pe: u16, now_ns: u64) {
        if self.phase == GrThreadState::Unplaced {
            (self.pe, self.totals.started_ns, self.held) = (pe, now_ns, Some(Arrival::Start));
            self.enter(GrThreadState::Runnable, now_ns);
        }
    }

    pub fn run(&mut self, pe: u16, pen: &mut LineWriter<impl Out>) -> io::Result<()> {
        self.start(pe, pen.now_ns);
        self.resume(pen.now_ns);
        self.move_to(pe, pen)?;
        self.enter(GrThreadState::Running, pen.now_ns);
        match self.held {
            None => pen.write(pe, GrEvent::Plain { name: "SCHEDULE", thread: self.id }),
            // The lines of its spark come first.
            Some(Arrival::Start) if self.totals.is_spark => Ok(()),
            Some(_) => self.settle(pen),
        }
    }

    /// Only a queued thread moves. Any other does when it next runs.
    pub fn move_to(&mut self, pe: u16, pen: &mut LineWriter<impl Out>) -> io::Result<()> {
        let from = self.pe;
        if self.phase == GrThreadState::Runnable && pe != from {
            self.write(GrEvent::Remote { name: "STEALING", thread: self.id, from }, pen)?;
            (self.pe, self.held) = (pe, Some(Arrival::Stolen { from }));
            self.totals.is_exported = true;
        }
        Ok(())
    }

    pub fn deschedule(&mut self, pen: &mut LineWriter<impl Out>) -> io::Result<()> {
        self.leave(
            GrThreadState::Runnable,
            GrEvent::Plain { name: "DESCHEDULE", thread: self.id },
            pen,
        )
    }

    pub fn block(&mut self, from: u16, pen: &mut LineWriter<impl Out>) -> io::Result<()> {
        self.leave(
            GrThreadState::Blocked,
            GrEvent::Remote { name: "BLOCK", thread: self.id, from },
            pen,
        )
    }

    pub fn fetch(&mut self, from: u16, pen: &mut LineWriter<impl Out>) -> io::Result<()> {
        self.leave(
            GrThreadState::Fetching,
            GrEvent::Remote { name: "FETCH", thread: self.id, from },
            pen,
        )
    }

    pub fn reply(&mut self, from: u16, pen: &mut LineWriter<impl Out>) -> io::Result<()> {
        if self.phase == GrThreadState::Fetching {
            self.write(GrEvent::Remote { name: "REPLY", thread: self.id, from }, pen)?;
            self.resume(pen.now_ns);
        }
        Ok(())
    }

    pub fn resume(&mut self, now_ns: u64) {
        if matches!(self.phase, GrThreadState::Blocked | GrThreadState::Fetching) {
            self.held = Some(Arrival::Resume);
            self.enter(GrThreadState::Runnable, now_ns);
        }
    }

    pub fn end(mut self, pen: &mut LineWriter<impl Out>) -> io::Result<()> {
        self.start(0, pen.now_ns);
        self.settle(pen)?;
        self.enter(GrThreadState::Runnable, pen.now_ns);
        pen.write(self.pe, GrEvent::End { thread: self.id, totals: self.totals })
    }

    /// Only a running thread has a processor to leave.
    fn leave(
        &mut self,
        phase: GrThreadState,
        entry: GrEvent,
        pen: &mut LineWriter<impl Out>,
    ) -> io::Result<()> {
        if self.phase == GrThreadState::Running {
            self.write(entry, pen)?;
            self.enter(phase, pen.now_ns);
        }
        Ok(())
    }

    fn write(&mut self, entry: GrEvent, pen: &mut LineWriter<impl Out>) -> io::Result<()> {
        self.settle(pen)?;
        pen.write(self.pe, entry)
    }

    fn enter(&mut self, phase: GrThreadState, now_ns: u64) {
        let (totals, spent_ns) = (&mut self.totals, now_ns - self.since_ns);
        match self.phase {
            GrThreadState::Running => totals.run_ns += spent_ns,
            GrThreadState::Blocked => totals.blocked_ns += spent_ns,
            GrThreadState::Fetching => totals.fetching_ns += spent_ns,
            GrThreadState::Unplaced | GrThreadState::Runnable => {}
        }
        totals.blocks += u64::from(phase == GrThreadState::Blocked);
        totals.fetches += u64::from(phase == GrThreadState::Fetching);
        (self.phase, self.since_ns) = (phase, now_ns);
    }
}
