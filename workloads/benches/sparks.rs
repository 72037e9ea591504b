//! The spark workloads on sparktop, Rayon, chili and plain calls. `docs/benchmarks.md` has the method.

mod support;

use std::num::NonZero;
use std::thread;
use std::time::{Duration, Instant};

use sparktop::Cluster;
use sparktop_workloads::sparks::{
    Fib, Fork, Mandelbrot, Problem, Queens, Quicksort, Sequential, SumEuler,
};
use sparktop_workloads::{Control, Invocation, WorkloadPlan, find};

use self::support::{
    RUNS, Runs, cpu_time, interleave, is_wanted, on_watched_cluster, row, table, verdict,
};

const LEAF: Duration = Duration::from_millis(100);
const PERIOD: Duration = Duration::from_millis(10);
const JOBS: u32 = 50;

/// Declares a [`Fork`] for a plain function. Ours is declared here like Rayon's, so that both are
/// compiled into this program as a user's code would be. The copy in the workloads' library crate
/// reaches thread-locals and itself through slower, position-independent code.
macro_rules! fork_by {
    ($name:ident, $join:path) => {
        struct $name;

        impl Fork for $name {
            type Scope<'s> = ();

            #[inline(always)]
            fn join<RA: Send, RB: Send>(
                (): &mut (),
                a: impl FnOnce(&mut ()) -> RA + Send,
                b: impl FnOnce(&mut ()) -> RB + Send,
            ) -> (RA, RB) {
                $join(move || a(&mut ()), move || b(&mut ()))
            }
        }
    };
}
fork_by!(Sparktop, sparktop::join);
fork_by!(Rayon, rayon::join);

struct Chili;

impl Fork for Chili {
    type Scope<'s> = chili::Scope<'s>;

    #[inline(always)]
    fn join<RA: Send, RB: Send>(
        scope: &mut chili::Scope<'_>,
        a: impl FnOnce(&mut chili::Scope<'_>) -> RA + Send,
        b: impl FnOnce(&mut chili::Scope<'_>) -> RB + Send,
    ) -> (RA, RB) {
        scope.join(a, b)
    }
}

/// Started threads that can solve problems.
trait Pool {
    fn with<T>(threads: usize, body: impl FnOnce(&Self) -> T) -> T;
    fn solve(&self, problem: &impl Problem) -> u64;
}

impl Pool for Cluster {
    fn with<T>(threads: usize, body: impl FnOnce(&Self) -> T) -> T {
        on_watched_cluster(threads, body)
    }

    fn solve(&self, problem: &impl Problem) -> u64 {
        self.install(|| problem.solve::<Sparktop>(&mut ()))
    }
}

impl Pool for rayon::ThreadPool {
    fn with<T>(threads: usize, body: impl FnOnce(&Self) -> T) -> T {
        body(&rayon::ThreadPoolBuilder::new().num_threads(threads).build().expect("a Rayon pool"))
    }

    fn solve(&self, problem: &impl Problem) -> u64 {
        self.install(|| problem.solve::<Rayon>(&mut ()))
    }
}

impl Pool for chili::ThreadPool {
    /// chili counts the calling thread as one of them, and works on it.
    fn with<T>(threads: usize, body: impl FnOnce(&Self) -> T) -> T {
        body(&Self::with_config(chili::Config {
            thread_count: NonZero::new(threads),
            ..Default::default()
        }))
    }

    fn solve(&self, problem: &impl Problem) -> u64 {
        problem.solve::<Chili>(&mut self.scope())
    }
}

impl Pool for Sequential {
    fn with<T>(_: usize, body: impl FnOnce(&Self) -> T) -> T {
        body(&Self)
    }

    fn solve(&self, problem: &impl Problem) -> u64 {
        problem.solve::<Self>(&mut ())
    }
}

/// One join of two halves that each compute for [`LEAF`].
struct TwoLeaves;

impl Problem for TwoLeaves {
    fn new(_: &Invocation) -> Self {
        Self
    }

    fn solve<F: Fork>(&self, scope: &mut F::Scope<'_>) -> u64 {
        let leaf = || {
            let start = Instant::now();
            while start.elapsed() < LEAF {}
            1
        };
        let (a, b) = F::join(scope, |_| leaf(), |_| leaf());
        a + b
    }

    fn expected(&self) -> u64 {
        2
    }
}

/// What is measured of a problem.
#[derive(Clone, Copy)]
enum Measure {
    /// Milliseconds to solve it once.
    Time,
    /// Milliseconds of the process's CPU per solution, with one every [`PERIOD`].
    CpuWhenPeriodic,
}

impl Measure {
    /// Starting and stopping the threads are left out.
    fn on<L: Pool, P: Problem>(self, threads: usize, problem: &P, expected: u64) -> f64 {
        L::with(threads, |pool| {
            let solve = || P::check(pool.solve(problem), expected).expect("the answer is right");
            // Lets the new threads fall asleep, as a real program's would have.
            thread::sleep(PERIOD / 4);
            let (start, cpu_before) = (Instant::now(), cpu_time());
            let spent = match self {
                Self::Time => {
                    solve();
                    start.elapsed()
                }
                Self::CpuWhenPeriodic => {
                    for job in 1..=JOBS {
                        solve();
                        thread::sleep(
                            (start + PERIOD * job).saturating_duration_since(Instant::now()),
                        );
                    }
                    (cpu_time() - cpu_before) / JOBS
                }
            };
            spent.as_secs_f64() * 1e3
        })
    }

    /// Prints a row, and judges our runs and Rayon's.
    fn compare<P: Problem>(
        self,
        name: &str,
        problem: &P,
        threads: usize,
        runs: usize,
        judge: impl Fn(&Runs, &Runs) -> String,
    ) {
        let expected = problem.expected();
        let runs = interleave(
            runs,
            &[
                &|| self.on::<Cluster, P>(threads, problem, expected),
                &|| self.on::<rayon::ThreadPool, P>(threads, problem, expected),
                &|| self.on::<chili::ThreadPool, P>(threads, problem, expected),
                &|| self.on::<Sequential, P>(threads, problem, expected),
            ],
        );
        let mut cells = vec![name.to_owned(), threads.to_string()];
        cells.extend(runs.iter().map(Runs::cell));
        cells.extend([format!("{:.2}", runs[0].ratio_to(&runs[1])), judge(&runs[0], &runs[1])]);
        row(&cells);
    }
}

fn problem<P: Problem>(workload: &str, settings: &[(&str, u64)]) -> P {
    let mut plan = WorkloadPlan::new(find(workload).expect("a workload"), None);
    settings.iter().for_each(|&(name, value)| plan.set(name, value));
    P::new(&plan.job(1, &Control::default()))
}

fn of_rayon(target: f64) -> impl Fn(&Runs, &Runs) -> String {
    move |ours, rayon| verdict(ours.ratio_to(rayon), Some(target))
}

fn speed<P: Problem>(name: &str, target: f64) {
    if is_wanted(name) {
        let problem: P = problem(name, &[]);
        for threads in [1, 2] {
            Measure::Time.compare(name, &problem, threads, RUNS / 2, of_rayon(target));
        }
    }
}

fn main() {
    let columns = [
        "workload",
        "processors",
        "sparktop",
        "Rayon",
        "chili",
        "plain calls",
        "÷ Rayon",
        "target",
    ];
    table("Milliseconds per computation (median ± half the interquartile range)", &columns);
    speed::<Fib>("fib", 0.35);
    speed::<Queens>("nqueens", 1.05);
    speed::<Quicksort>("quicksort", 1.05);
    speed::<SumEuler>("sumeuler", 1.05);
    speed::<Mandelbrot>("mandelbrot", 1.05);
    if is_wanted("leaves") {
        Measure::Time
            .compare("two leaves", &TwoLeaves, 2, 5, |ours, _| verdict(ours.median(), Some(115.0)));
    }
    if is_wanted("periodic") {
        table("Milliseconds of CPU for a job of about 1 ms, run every 10 ms", &columns);
        let job: SumEuler = problem("sumeuler", &[("n", 330)]);
        for threads in [1, 2] {
            Measure::CpuWhenPeriodic.compare("periodic", &job, threads, 9, of_rayon(1.0));
        }
    }
}
