//! Looking into one process again and again.

use std::io;
use std::ops::Range;
use std::sync::Arc;

use foldhash::HashMap;
use sparktop_model::inspection::Inspection;
use sparktop_model::stack::{Coverage, Location, Role};

use crate::access::Denial;
use crate::address_space::{AddressSpace, Binaries};
use crate::executable::Executable;
use crate::files::Files;
use crate::ghc::Ghc;
use crate::go::{self, GoError, Goroutines};
use crate::memory::ProcessMemory;
use crate::proc::{ProcDir, ProcFs};
use crate::tasks::{Tasks, Unlisted};
use crate::threads::{KnownStacks, Reader, Sampling, Threads};
use crate::{clock, unseen};

const BETWEEN_CHECKS_NS: u64 = 1_000_000_000;
/// The list of mappings can be long, and reading it holds up the program's own `mmap`.
const BETWEEN_MAPS_NS: u64 = 100_000_000;

/// What one look takes in, beside the threads that are blocked.
#[derive(Clone, Copy, Debug, Default)]
pub struct Depth {
    /// Samples of running threads, from now until the next look.
    pub samples: bool,
    /// Every task or goroutine.
    pub tasks: bool,
}

/// Follows one process, also from one program to the next.
pub struct Inspector {
    proc: ProcFs,
    pid: u32,
    binaries: Binaries,
    may_pause: bool,
    started_ticks: u64,
    born_ns: u64,
    program: Program,
    /// What the latest look spent on the tasks.
    pub census_cpu_ns: u64,
}

/// What holds until the process starts another.
struct Program {
    process: ProcDir,
    /// Differs from program to program.
    identity: Option<Vec<u8>>,
    denial: Option<Denial>,
    checked_ns: u64,
    mapped_ns: u64,
    is_nested: bool,
    space: AddressSpace,
    threads: Threads,
    known: KnownStacks,
    tids: HashMap<u64, u32>,
    coverage: Coverage,
    interpreter: Option<Range<u64>>,
    runtime: Runtime,
}

enum Runtime {
    Other,
    /// Tokio or sparktop.
    Async(Result<Box<Tasks>, Unlisted>),
    Go(Executable, Result<Box<Goroutines>, GoError>),
    Ghc(Ghc),
}

impl Inspector {
    /// With `may_pause`, running threads are stopped for a moment where perf events are forbidden.
    pub fn new(proc: ProcFs, pid: u32, binaries: Binaries, may_pause: bool) -> io::Result<Self> {
        let stat = proc.process(pid).stat()?;
        let (born_ns, program) = (
            clock::now_ns().saturating_sub(stat.age().as_nanos() as u64),
            Program::read(&proc, pid, &binaries),
        );
        Ok(Self {
            proc,
            pid,
            binaries,
            may_pause,
            started_ticks: stat.started_ticks,
            born_ns,
            program,
            census_cpu_ns: 0,
        })
    }

    /// Whether the process is over, even if another has its id now.
    pub fn has_ended(&self) -> bool {
        !self.program.process.stat().is_ok_and(|it| it.started_ticks == self.started_ticks)
            || self.program.threads.all.is_empty()
    }

    /// `None` if the process has begun another program meanwhile, so that all earlier looks are void.
    pub fn look(&mut self, depth: Depth) -> Option<Inspection> {
        let (now_ns, memory) = (clock::now_ns(), ProcessMemory { pid: self.pid });
        let mut is_same = true;
        if now_ns - self.program.checked_ns >= BETWEEN_CHECKS_NS {
            self.program.checked_ns = now_ns;
            is_same = self.proc.denial_of_memory(self.pid) == self.program.denial;
        }
        let mut look =
            self.program.look(memory, depth, self.may_pause, now_ns, &mut self.census_cpu_ns);
        // A process that is ending has no memory, and no other program either.
        if identity(&self.program.process).is_some_and(|it| Some(it) != self.program.identity)
            || (!is_same && !look.threads.is_empty())
        {
            self.program = Program::read(&self.proc, self.pid, &self.binaries);
            return None;
        }
        look.coverage.unseen = self.program.unseen(&self.proc, &look, self.may_pause);
        Some(Inspection { age_ns: now_ns.saturating_sub(self.born_ns), ..look })
    }

    /// The text of a line of the program's own code, if its file is at hand.
    pub fn source_text(&self, location: &Location) -> Option<Arc<str>> {
        self.program.space.source_text(location)
    }
}

/// The kernel's notes for a program have its addresses, and that of some random bytes.
fn identity(process: &ProcDir) -> Option<Vec<u8>> {
    std::fs::read(process.path("auxv")).ok().filter(|it| it.iter().any(|&byte| byte != 0))
}

impl Program {
    fn read(proc: &ProcFs, pid: u32, binaries: &Binaries) -> Self {
        let process = proc.process(pid);
        let (identity, denial, now_ns) =
            (identity(&process), proc.denial_of_memory(pid), clock::now_ns());
        let space = AddressSpace::new(
            process.clone(),
            ProcessMemory { pid },
            Files::of(proc, &process),
            binaries.clone(),
        );
        let is_nested =
            process.status().ok().and_then(|it| it.nspid).is_some_and(|it| it.len() > 1);
        let (threads, known, tids, coverage) = Default::default();
        let mut program = Self {
            process,
            identity,
            denial,
            checked_ns: now_ns,
            mapped_ns: 0,
            is_nested,
            space,
            threads,
            known,
            tids,
            coverage,
            interpreter: None,
            runtime: Runtime::Other,
        };
        program.find_runtime();
        program
    }

    fn may_read(&self) -> bool {
        cfg!(target_arch = "x86_64") && self.denial.is_none()
    }

    /// A library that has one may be loaded at any time.
    fn find_runtime(&mut self) {
        let Some(program) = self
            .space
            .program()
            .filter(|_| matches!(self.runtime, Runtime::Other) && cfg!(target_arch = "x86_64"))
        else {
            return;
        };
        let mentions = |part| program.binary.symbols().is_some_and(|it| it.mention(part));
        self.interpreter =
            self.space.program_and("libpython").find_map(|it| it.symbol("_PyRuntime"));
        self.runtime = match Executable::of_process(&self.process).ok().filter(go::is_go) {
            Some(executable) => Runtime::Go(executable, Err(GoError::NotRunning)),
            None if !self.may_read() => Runtime::Other,
            None if mentions("8sparktop7runtime4task4cell3run") => {
                Runtime::Async(Tasks::find(program, true).map(Box::new))
            }
            None if mentions("5tokio7runtime") => {
                Runtime::Async(Tasks::find(program, false).map(Box::new))
            }
            None => Ghc::find(&self.space).map_or(Runtime::Other, Runtime::Ghc),
        };
        self.known.may_block_in_place =
            program.binary.debug_info().is_none() && mentions("block_in_place");
    }

    fn look(
        &mut self,
        memory: ProcessMemory,
        depth: Depth,
        may_pause: bool,
        now_ns: u64,
        census_cpu_ns: &mut u64,
    ) -> Inspection {
        let may_read = self.may_read();
        if let (Runtime::Go(executable, found @ Err(GoError::NotRunning)), Some(program)) =
            (&mut self.runtime, self.space.program())
        {
            let learnt = go::learn_functions(program, executable, memory);
            *found = learnt.and_then(|()| Goroutines::find(executable, memory)).map(Box::new);
        }
        self.threads.list(&self.process, self.is_nested, &mut self.tids, now_ns);
        let (process, space, tids, interpreter) =
            (&self.process, &self.space, &self.tids, self.interpreter.as_ref());
        let mut reader = Reader {
            process,
            memory,
            may_read,
            space,
            known: &mut self.known,
            coverage: &mut self.coverage,
            interpreter,
            tids,
            has_met_unknown_code: false,
        };
        let sampling = Sampling {
            is_wanted: depth.samples && cfg!(target_arch = "x86_64") && space.program().is_some(),
            may_pause,
            may_trip: depth.samples && !matches!(self.runtime, Runtime::Async(Ok(_))),
            is_go: matches!(self.runtime, Runtime::Go(..)),
        };
        let (threads, samples) = self.threads.look(&mut reader, sampling, now_ns);
        let mut look = Inspection {
            ns: now_ns,
            is_close: depth.samples,
            threads,
            samples,
            ..Inspection::default()
        };
        let began_ns = clock::thread_cpu_ns();
        match &mut self.runtime {
            Runtime::Async(Ok(tasks)) => {
                tasks.look(&reader, &self.threads, &mut look.threads, now_ns);
                if depth.tasks {
                    look.census = tasks.census(&mut reader, &self.threads, &look.threads, now_ns);
                    look.readings = tasks.readings(&reader);
                }
                tasks.add_claims(&mut look.threads);
            }
            Runtime::Go(_, Ok(goroutines)) if depth.tasks => {
                (look.census, look.readings) = (
                    goroutines.census(&mut reader, &self.threads, now_ns),
                    goroutines.readings(memory),
                );
            }
            Runtime::Ghc(ghc) => {
                let (readings, unyielding) = ghc.read(&memory, &self.threads, now_ns).unzip();
                (look.readings, look.unyielding) = (readings, unyielding.unwrap_or_default());
            }
            _ => {}
        }
        *census_cpu_ns = clock::thread_cpu_ns() - began_ns;
        if look.census.is_some() {
            reader.coverage.tasks_cost_ns = Some(*census_cpu_ns);
        }
        if reader.has_met_unknown_code && now_ns - self.mapped_ns >= BETWEEN_MAPS_NS {
            self.mapped_ns = now_ns;
            if self.space.refresh() {
                self.known.clear();
                self.threads.read_anew();
                self.find_runtime();
            }
        }
        Inspection { coverage: self.coverage.clone(), ..look }
    }

    fn unseen(&self, proc: &ProcFs, look: &Inspection, may_pause: bool) -> Vec<String> {
        if !cfg!(all(target_os = "linux", target_arch = "x86_64")) {
            return vec![unseen::OTHER_MACHINE.to_owned()];
        }
        if let Some(denial) = self.denial {
            return vec![unseen::memory(denial)];
        }
        let refusal =
            self.threads.perf_refusal.as_ref().filter(|_| !may_pause || !self.threads.has_paused);
        let has_tokio_workers = look.threads.iter().any(|it| it.role == Some(Role::TokioWorker));
        let lack =
            self.space.program().and_then(|program| match (&self.runtime, &program.binary) {
                (Runtime::Go(_, Err(error @ GoError::Unknown(_))), _) => {
                    Some(format!("Goroutines cannot be listed: {error}."))
                }
                (Runtime::Go(..), _) => None,
                (Runtime::Async(Ok(tasks)), _) => tasks.unlisted.map(unseen::tasks),
                (Runtime::Async(Err(why)), _) => Some(unseen::tasks(*why)),
                (_, _) if has_tokio_workers => Some(unseen::tasks(Unlisted::InLibrary)),
                (_, binary) if !binary.has_symbols() => Some(unseen::symbols(&binary.name())),
                (_, binary) => {
                    (!binary.has_lines()).then(|| unseen::lines(&binary.name(), binary.is_rust()))
                }
            });
        refusal
            .map(|it| unseen::running_threads(proc, it, may_pause))
            .into_iter()
            .chain(lack)
            .collect()
    }
}
