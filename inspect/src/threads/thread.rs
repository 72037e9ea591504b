//! Following one thread from look to look.

use std::rc::Rc;
use std::sync::Arc;

use sparktop_model::frame::OsState;
use sparktop_model::inspection::{
    Claim, CpuSample, Effort, Party, PartyId, Phase, ThreadView, Wait,
};
use sparktop_model::stack::{Primitive, Role};

use super::bursts::{Bursts, Step};
use super::futex::OwnerField;
use super::known::KnownStack;
use super::perf::Tripwire;
use super::{Reader, Snapshot, calls, copy_stack};
use crate::memory::StackCopy;
use crate::proc::{Blocked, ProcDir, RunTimes, is_gone};
use crate::registers::{PC, Registers, SP};
use crate::unwind::{Reach, Unwound, unwind};

/// Most stacks fit the first, which is copied quickly enough to catch a short wait.
const COPY_SIZES: [usize; 3] = [8 << 10, 128 << 10, 2 << 20];
/// The stack of a running thread stands for so long without a new sample.
const SAMPLE_LASTS_NS: u64 = 100_000_000;
/// The CPU time of waking, finding a lock taken, and sleeping again.
const RETRY_NS: u64 = 40_000;
const NAME_LASTS_NS: u64 = 1_000_000_000;

pub(crate) struct Thread {
    pub(crate) tid: u32,
    folder: ProcDir,
    name: Arc<str>,
    named_ns: u64,
    times: Option<RunTimes>,
    pub(super) step: Step,
    /// Since when it has been in its wait, or has not been seen in one.
    since_ns: u64,
    pub(super) wait: Option<Wait>,
    call: Option<&'static str>,
    pub(super) owner_field: Option<OwnerField>,
    pub(crate) is_stopped: bool,
    /// Whether what we know of its wait holds for as long as it does not run.
    pub(super) is_settled: bool,
    pub(crate) sighting: Option<Sighting>,
    role: Option<Role>,
    pub(super) bursts: Bursts,
    /// With the address that it is on, and since when.
    tripwire: Option<(Tripwire, u64, u64)>,
    /// When it was last set, since that is not done for each short poll.
    tripped_ns: u64,
}

/// A thread's stack at one moment.
pub(crate) struct Sighting {
    pub(crate) known: Rc<KnownStack>,
    pub(crate) unwound: Unwound,
    pub(crate) stack: StackCopy,
    ns: u64,
    /// Worked out when first wanted.
    pub(super) guards: Option<Vec<Claim>>,
}

impl Thread {
    pub(super) fn new(process: &ProcDir, tid: u32) -> Self {
        let (name, step, bursts) = Default::default();
        Self {
            tid,
            folder: process.thread(tid),
            name,
            named_ns: 0,
            times: None,
            step,
            since_ns: 0,
            wait: None,
            call: None,
            owner_field: None,
            is_stopped: false,
            is_settled: false,
            sighting: None,
            role: None,
            bursts,
            tripwire: None,
            tripped_ns: 0,
        }
    }

    /// False if it has ended.
    pub(super) fn look(&mut self, reader: &mut Reader, now_ns: u64) -> bool {
        let mut times = match self.folder.run_times() {
            Ok(times) => times,
            Err(error) if is_gone(&error) && self.folder.stat().is_err() => return false,
            // A kernel may keep no such figures, and then nothing is known to stand still.
            Err(_) => RunTimes::default(),
        };
        let was = self.times.replace(times).unwrap_or(times);
        let cpu_ns = times.cpu_ns.saturating_sub(was.cpu_ns);
        self.step = Step {
            now_ns,
            length_ns: now_ns - if self.step.now_ns == 0 { now_ns } else { self.step.now_ns },
            cpu_ns,
            runnable_ns: cpu_ns + times.wait_ns.saturating_sub(was.wait_ns),
            switches: times.turns.saturating_sub(was.turns),
            is_running: false,
        };
        if self.is_settled && times == was && times.turns > 0 {
            return true;
        }
        let mut blocked = reader.may_read.then(|| self.folder.blocked().ok()).flatten();
        let has_only_retried =
            cpu_ns <= self.step.switches * RETRY_NS && 10 * cpu_ns < self.step.length_ns;
        if has_only_retried && blocked == Some(None) {
            // One that is woken only to find its lock taken again spends that wait in the queue for a CPU.
            if self.wait.is_some_and(|it| it.on.is_lock()) {
                (self.since_ns, self.is_settled, self.step.runnable_ns) = (now_ns, false, cpu_ns);
                return true;
            }
            // We tend to get the CPU that it leaves idle, and would then never see what it waits for.
            if self.step.switches > 1 {
                std::thread::yield_now();
                times = self.folder.run_times().unwrap_or(times);
                blocked = self.folder.blocked().ok();
            }
        }
        let was_running = self.wait.is_none() && !self.is_stopped && self.since_ns > 0;
        (self.wait, self.call, self.owner_field, self.is_stopped, self.is_settled) =
            (None, None, None, false, false);
        let sighting = blocked.flatten().map(|it| self.read_stack(reader, &it, times, now_ns));
        if blocked == Some(None) && now_ns - self.named_ns < NAME_LASTS_NS {
            self.step.is_running = true;
        } else {
            let Ok(stat) = self.folder.stat() else { return false };
            (self.name, self.named_ns) = (stat.name, now_ns);
            match (stat.state, blocked.flatten(), sighting) {
                (Some(OsState::Ended), ..) => return false,
                (Some(OsState::Stopped), _, sighting) => {
                    (self.is_stopped, self.sighting) = (true, sighting.flatten())
                }
                (state, Some(blocked), Some(Some(sighting))) => {
                    self.settle(reader, &blocked, state, sighting)
                }
                (Some(OsState::Running), ..) | (_, Some(_), _) => self.step.is_running = true,
                _ if blocked.is_some() => self.step.is_running = true,
                (state, ..) => {
                    let on = if state == Some(OsState::Blocked) {
                        Primitive::Disk
                    } else {
                        Primitive::Unknown
                    };
                    (self.wait, self.sighting, self.is_settled) =
                        (Some(Wait { on, resource: None, has_way_out: true }), None, true);
                }
            }
        }
        if self.step.is_running {
            // The stack of its last wait says nothing of it now.
            self.sighting.take_if(|it| !was_running || now_ns - it.ns > SAMPLE_LASTS_NS);
        }
        if !(self.step.is_running && was_running) {
            self.since_ns = now_ns;
        }
        true
    }

    /// `None` if the thread ran meanwhile.
    fn read_stack(
        &self,
        reader: &mut Reader,
        blocked: &Blocked,
        times: RunTimes,
        now_ns: u64,
    ) -> Option<Sighting> {
        use gimli::X86_64 as X;

        let arguments =
            [X::RDI, X::RSI, X::RDX, X::R10, X::R8, X::R9].into_iter().zip(blocked.arguments);
        let registers = Registers::from_iter(
            arguments
                .filter(|_| blocked.call.is_some())
                .chain([(SP, blocked.sp), (PC, blocked.pc)]),
        );
        for size in COPY_SIZES {
            let stack = copy_stack(reader.memory, blocked.sp, size);
            if self.folder.run_times().is_ok_and(|it| it.turns != times.turns) {
                reader.coverage.torn += 1;
                return None;
            }
            let unwound = reader.unwind(registers, blocked.call.is_none(), &stack);
            if unwound.reach != Reach::EndOfCopy
                || stack.bytes.len() < size
                || Some(&size) == COPY_SIZES.last()
            {
                return Some(reader.sighting(unwound, stack, &[], now_ns));
            }
        }
        None
    }

    fn settle(
        &mut self,
        reader: &mut Reader,
        blocked: &Blocked,
        state: Option<OsState>,
        sighting: Sighting,
    ) {
        let (marks, call) = (&sighting.known.marks, calls::name_and_kind(blocked, reader.process));
        let is_futex = blocked.call == Some(calls::FUTEX)
            || (blocked.call == Some(calls::RESTART) && marks.primitive.is_some());
        let (mut wait, owner_field) = match call {
            _ if is_futex => reader.with_futexes(|it| it.wait(blocked, marks, &sighting.stack)),
            Some((_, on)) => (Wait { on, resource: None, has_way_out: true }, None),
            None => (
                Wait {
                    on: if state == Some(OsState::Blocked) {
                        Primitive::Disk
                    } else {
                        Primitive::Unknown
                    },
                    resource: None,
                    has_way_out: true,
                },
                None,
            ),
        };
        match marks.phase {
            Phase::Idle => wait = Wait { on: Primitive::Work, resource: None, ..wait },
            Phase::Joining => wait = Wait { on: Primitive::Join, resource: None, ..wait },
            _ => {}
        }
        (self.wait, self.owner_field, self.call, self.is_settled) =
            (Some(wait), owner_field, call.map(|it| it.0), true);
        self.learn_role(&sighting);
        self.sighting = Some(sighting);
    }

    /// A stack that does not reach its root may only lack the frames that tell.
    fn learn_role(&mut self, sighting: &Sighting) {
        let role = sighting.known.marks.role;
        if role.is_some()
            || (sighting.unwound.reach == Reach::Root && self.role != Some(Role::GoWorker))
        {
            self.role = role;
        }
    }

    /// Takes what was sampled of it since the look before.
    pub(super) fn add_samples(
        &mut self,
        reader: &mut Reader,
        snapshots: Vec<Snapshot>,
        samples: &mut Vec<CpuSample>,
    ) {
        let ([cpu_ns, runnable_ns], now_ns) =
            (self.bursts.share_out(snapshots.len()), self.step.now_ns);
        let mut before = self
            .sighting
            .as_ref()
            .filter(|_| self.step.is_running)
            .and_then(|it| it.unwound.frames.first().map(|it| it.registers));
        for Snapshot { registers, stack, callers } in snapshots {
            let unwound = reader.unwind(registers, true, &stack);
            if unwound.reach == Reach::EndOfCopy
                && !std::mem::replace(&mut self.bursts.is_deep, true)
            {
                self.bursts.close(now_ns - 1);
            }
            let sighting = reader.sighting(unwound, stack, &callers, now_ns);
            let KnownStack { stack, marks, poll_return, .. } = &*sighting.known;
            // Work changes some register. A loop that waits for a flag changes none.
            let is_marking_time = marks.effort == Effort::Work
                && before.replace(registers).is_some_and(|it| it.general() == registers.general());
            let effort = if is_marking_time { Effort::Polling } else { marks.effort };
            samples.push(CpuSample {
                tid: self.tid,
                stack: stack.clone(),
                entry: marks.entry.clone(),
                effort,
                cpu_ns,
                runnable_ns,
            });
            self.tripwire.take_if(|(_, address, _)| {
                Some(*address) != *poll_return && (poll_return.is_some() || marks.role.is_some())
            });
            if self.step.is_running {
                self.learn_role(&sighting);
                self.sighting = Some(sighting);
            }
        }
    }

    fn phase(&self) -> Option<Phase> {
        let marks = &self.sighting.as_ref()?.known.marks;
        match (marks.role, self.role) {
            (None, Some(_)) => marks.entry.as_ref().map(|_| Phase::Working),
            _ => Some(marks.phase),
        }
    }

    /// At least how long it has been in one poll, where its runtime's own count cannot be read.
    fn poll_ns(&mut self, may_trip: bool) -> u64 {
        const BETWEEN_TRIPS_NS: u64 = 35_000_000;

        let now_ns = self.step.now_ns;
        let is_in_poll = self.role.is_some_and(Role::polls_tasks)
            && matches!(self.phase(), Some(Phase::Working | Phase::MaybeInPlace | Phase::Driving));
        self.tripwire
            .take_if(|(wire, ..)| !is_in_poll || self.wait.is_some() || wire.has_tripped());
        if let Some(address) = self.sighting.as_ref().and_then(|it| it.known.poll_return)
            && may_trip
            && is_in_poll
            && self.tripwire.is_none()
            && self.step.is_steady()
            && now_ns - self.tripped_ns >= BETWEEN_TRIPS_NS
        {
            self.tripped_ns = now_ns;
            self.tripwire = Tripwire::set(self.tid, address)
                .map(|wire| (wire, address, crate::clock::now_ns()));
        }
        match &self.tripwire {
            Some((.., since_ns)) => now_ns.saturating_sub(*since_ns).max(1),
            None if is_in_poll && self.wait.is_some() => (now_ns - self.since_ns).max(1),
            None => 0,
        }
    }

    pub(super) fn view(&mut self, claims: Vec<Claim>, may_trip: bool) -> ThreadView {
        let stack = self.sighting.as_ref().map(|it| it.known.stack.clone());
        let still_ns = self.step.now_ns - self.since_ns;
        ThreadView {
            tid: self.tid,
            name: Arc::clone(&self.name),
            party: Party {
                id: PartyId::Thread(self.tid),
                stack: stack.unwrap_or_default(),
                wait: self.wait,
                claims,
                still_ns,
            },
            call: self.call,
            role: self.role,
            phase: self.phase().filter(|_| !self.is_stopped),
            runnable_ns: self.step.runnable_ns,
            switches: self.step.switches,
            poll_ns: if self.is_stopped { 0 } else { self.poll_ns(may_trip) },
        }
    }

    pub(super) fn is_running_now(&self) -> bool {
        self.folder.blocked().is_ok_and(|it| it.is_none())
    }

    /// Its id as its own process knows it.
    pub(super) fn inner_id(&self) -> Option<u64> {
        Some(self.folder.status().ok()?.nspid?.last()?.unsigned_abs().into())
    }
}

impl Reader<'_> {
    fn unwind(&mut self, registers: Registers, is_exact: bool, stack: &StackCopy) -> Unwound {
        let unwound = unwind(self.space, registers, is_exact, stack);
        self.has_met_unknown_code |= unwound.reach == Reach::UnknownCode;
        unwound
    }

    /// `callers` are by frame pointers, which in Go lead on from the scheduler's stack to the goroutine's.
    fn sighting(
        &mut self,
        unwound: Unwound,
        mut stack: StackCopy,
        callers: &[u64],
        ns: u64,
    ) -> Sighting {
        let mut addresses = Vec::from_iter(unwound.frames.iter().map(|it| it.address));
        let common =
            callers.iter().rposition(|it| addresses.contains(&it.wrapping_sub(1))).unwrap_or(0);
        addresses.extend(
            callers
                .iter()
                .skip(common + 1)
                .take_while(|&&it| self.space.is_code(it))
                .map(|it| it - 1),
        );
        let is_whole = unwound.reach == Reach::Root || addresses.len() > unwound.frames.len();
        *(if is_whole { &mut self.coverage.whole } else { &mut self.coverage.cut }) += 1;
        if let Some(end) = unwound
            .frames
            .last()
            .filter(|_| unwound.reach == Reach::Root)
            .and_then(|it| it.registers.get(SP))
        {
            stack.bytes.truncate(end.saturating_sub(stack.start) as usize);
        }
        stack.bytes.truncate(COPY_SIZES[1] / 2);
        stack.bytes.shrink_to_fit();
        Sighting { known: self.known.get(self.space, &addresses), unwound, stack, ns, guards: None }
    }
}
