//! What holds a run back. Each suspect is judged by simulating the run again without it.

use serde::Serialize;
use sparktop_model::units::{percent, time};

use super::critical::CriticalPath;
use super::engine::simulate;
use super::graph::{Graph, GraphError};
use super::machine::{Costs, Machine, Migration, Model};
use super::outcome::{Outcome, ratio};

/// From this utilisation on, nothing is said to limit a run.
const WELL_USED: f64 = 0.8;
/// A suspect is blamed if the run would take only this much of its time without it.
const WORTH_BLAMING: f64 = 0.8;

/// What holds the run back on the largest number of processors.
#[derive(Clone, Debug, Serialize)]
pub struct Bottleneck {
    /// `none`, `parallelism`, `grain`, `latency`, `outside`, `migration`, `waking` or `order`.
    pub kind: &'static str,
    /// One sentence.
    pub message: String,
}

/// A simulated run that is to be explained.
pub(super) struct Analysis<'a> {
    pub(super) graph: &'a Graph,
    pub(super) machine: &'a Machine,
    pub(super) path: &'a CriticalPath,
    pub(super) outcome: &'a Outcome,
}

type Diagnosis = Result<Option<Bottleneck>, GraphError>;

impl Analysis<'_> {
    pub(super) fn limit(&self) -> Result<Bottleneck, GraphError> {
        if let Some(limit) = self.well_used().or_else(|| self.outside()) {
            return Ok(limit);
        }
        for suspect in [Self::migration, Self::latency, Self::waking, Self::grain, Self::cutoff] {
            if let Some(limit) = suspect(self)? {
                return Ok(limit);
            }
        }
        Ok(self.order().unwrap_or_else(|| self.parallelism()))
    }

    fn is_light(&self) -> bool {
        self.machine.model == Model::Light
    }

    fn on_these_processors(&self, kind: &'static str, rest: &str) -> Bottleneck {
        let count = self.outcome.processors.len();
        let plural = if count == 1 { "" } else { "s" };
        Bottleneck { kind, message: format!("On {count} processor{plural} {rest}.") }
    }

    /// `tell` is given the time that the run takes on the `changed` machine.
    fn blame(&self, kind: &'static str, changed: Machine, tell: fn(String) -> String) -> Diagnosis {
        if changed == *self.machine {
            return Ok(None);
        }
        let (would, ()) = simulate(self.graph, &changed, self.outcome.processors.len() as u32, ())?;
        let is_gain = (would.elapsed as f64) < self.outcome.elapsed as f64 * WORTH_BLAMING;
        Ok(is_gain.then(|| self.on_these_processors(kind, &tell(time(would.elapsed_ns())))))
    }

    fn well_used(&self) -> Option<Bottleneck> {
        let used = self.outcome.utilisation(self.graph.work_ns());
        let rest = format!(
            "nothing limits it yet: {} of the time is the program's own work",
            percent(used)
        );
        (used >= WELL_USED && !self.is_light()).then(|| self.on_these_processors("none", &rest))
    }

    fn outside(&self) -> Option<Bottleneck> {
        let &(_, outside_ns) = self.path.0.iter().find(|(site, _)| site.is_none())?;
        let share = percent(ratio(outside_ns, self.path.span_ns()));
        let message = format!(
            "Timers or input set the pace: {share} of the critical path waits for events from outside."
        );
        (outside_ns > self.outcome.elapsed_ns() / 2)
            .then_some(Bottleneck { kind: "outside", message })
    }

    fn migration(&self) -> Diagnosis {
        if self.machine.migration != Migration::Never {
            return Ok(None);
        }
        let changed = Machine { migration: Migration::AfterSparks, ..self.machine.clone() };
        self.blame("migration", changed, |would| {
            format!("tasks stay where they were spawned: with --migrate after-sparks it would take {would}")
        })
    }

    fn latency(&self) -> Diagnosis {
        let costs =
            Costs { packet: 0, pack: 0, tidy: 0, unpack: 0, ..self.machine.costs.with_latency(0) };
        self.blame("latency", Machine { costs, ..self.machine.clone() }, |would| {
            format!("latency is the limit: with free messages it would take {would}")
        })
    }

    /// Each processor that gets work wakes the next, which no grain makes quicker.
    fn waking(&self) -> Diagnosis {
        let (costs, count) = (self.machine.costs, self.outcome.processors.len() as u64);
        if self.outcome.elapsed > costs.wake.saturating_add(costs.steal).saturating_mul(count) {
            return Ok(None);
        }
        let costs = Costs { wake: 0, steal: 0, ..costs };
        self.blame("waking", Machine { costs, ..self.machine.clone() }, |would| {
            format!("the job is too short: it ends before they have all been woken, and would otherwise take {would}")
        })
    }

    fn grain(&self) -> Diagnosis {
        self.blame("grain", Machine { costs: Costs::default(), ..self.machine.clone() }, |would| {
            let advice = "so make fewer and larger sparks or tasks";
            format!("the grain is too fine: without the costs of scheduling it would take {would}, {advice}")
        })
    }

    fn cutoff(&self) -> Diagnosis {
        self.blame("parallelism", Machine { cutoff_ns: 0, ..self.machine.clone() }, |would| {
            format!(
                "the cut-off leaves too little parallelism: without it the run would take {would}"
            )
        })
    }

    fn order(&self) -> Option<Bottleneck> {
        let count = self.outcome.processors.len() as u64;
        let best_ns = self.path.span_ns().max(self.graph.work_ns() / count);
        let why = "processors stand idle or wait while sparks are dropped or taken late";
        let rest = format!(
            "the order of scheduling is the limit: {} may be possible, but {why}",
            time(best_ns)
        );
        let is_gain = (best_ns as f64) < self.outcome.elapsed_ns() as f64 * WORTH_BLAMING;
        is_gain.then(|| self.on_these_processors("order", &rest))
    }

    fn parallelism(&self) -> Bottleneck {
        let (kind, span_ns) = ("parallelism", self.path.span_ns());
        let at = self.path.0.iter().find_map(|&(site, ns)| {
            let site = &self.graph.sites[site? as usize];
            Some(format!(", and {} of that is at {site}", percent(ratio(ns, span_ns))))
        });
        let (span, work, at) = (time(span_ns), time(self.graph.work_ns()), at.unwrap_or_default());
        let fact = format!("{span} of the {work} of work must run in order{at}");
        if self.is_light() {
            return Bottleneck {
                kind,
                message: format!("Only the program's own parallelism limits it: {fact}."),
            };
        }
        self.on_these_processors(kind, &format!("there is too little parallelism: {fact}"))
    }
}
