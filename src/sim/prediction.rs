//! The answer: how long the program would take on each number of processors, and what limits it.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde::Serialize;

use super::critical::CriticalPath;
use super::engine::simulate;
use super::graph::{Graph, GraphError, Op};
use super::machine::{Costs, Machine, Migration, Model};
use super::outcome::{Outcome, ProcessorTotals, Statistics};
use crate::stats::units::{percent, time};

/// From this utilisation on, nothing is said to limit a run.
const WELL_USED: f64 = 0.8;
/// Costs are blamed if the run would be this much shorter without them.
const WORTH_BLAMING: f64 = 0.8;

/// What a simulation found. Its JSON is documented in `docs/simulator.md`.
#[derive(Clone, Debug, Serialize)]
#[allow(missing_docs, reason = "the page on the simulator has the keys")]
pub struct Prediction {
    pub name: String,
    pub machine: &'static str,
    pub work_ns: u64,
    pub span_ns: u64,
    pub parallelism: f64,
    pub runs: Vec<Run>,
    pub critical_path: Vec<PathPart>,
    pub sparks: Vec<SparkSizes>,
    pub limit: Limit,
}

/// One number of processors.
#[derive(Clone, Debug, Serialize)]
#[allow(missing_docs, reason = "the page on the simulator has the keys")]
pub struct Run {
    pub processors: u32,
    pub elapsed_ns: u64,
    pub speedup: f64,
    pub utilisation: f64,
    pub statistics: Statistics,
    /// Only if they were asked for.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub by_processor: Vec<ProcessorTotals>,
}

/// One site's share of the critical path.
#[derive(Clone, Debug, Serialize)]
#[allow(missing_docs, reason = "the page on the simulator has the keys")]
pub struct PathPart {
    pub site: Arc<str>,
    pub ns: u64,
}

/// The sparks of one site. Of those that were folded only the number is known.
#[derive(Clone, Debug, Serialize)]
#[allow(missing_docs, reason = "the page on the simulator has the keys")]
pub struct SparkSizes {
    pub site: Arc<str>,
    pub sparks: u64,
    pub folded: u64,
    pub median_ns: Option<u64>,
    pub max_ns: Option<u64>,
}

/// What holds the run back on the largest number of processors.
#[derive(Clone, Debug, Serialize)]
pub struct Limit {
    /// `none`, `parallelism`, `grain`, `latency`, `outside`, `migration` or `order`.
    pub kind: &'static str,
    /// One sentence.
    pub message: String,
}

impl Prediction {
    /// `counts` must not be empty, nor hold a 0.
    pub fn make(
        graph: &Graph,
        machine: &Machine,
        counts: &[u32],
        by_processor: bool,
    ) -> Result<Self, GraphError> {
        let (work_ns, path) = (graph.work_ns(), CriticalPath::of(graph)?);
        let run = |count| simulate(graph, machine, count, ()).map(|(outcome, ())| outcome);
        // The light machine takes as many as it wants.
        let effective = |count: u32| if machine.model == Model::Light { 1 } else { count };
        let wanted = BTreeSet::from_iter(counts.iter().copied().map(effective).chain([1]));
        let outcomes: BTreeMap<_, _> =
            wanted.into_iter().map(|it| Ok((it, run(it)?))).collect::<Result<_, _>>()?;
        let alone_ns =
            if machine.model == Model::Light { work_ns } else { outcomes[&1].elapsed / 1000 };
        let runs = counts.iter().map(|&processors| {
            let outcome = &outcomes[&effective(processors)];
            let elapsed_ns = outcome.elapsed / 1000;
            Run {
                processors,
                elapsed_ns,
                speedup: ratio(alone_ns, elapsed_ns),
                utilisation: utilisation(work_ns, outcome),
                statistics: outcome.statistics,
                by_processor: if by_processor { outcome.processors.clone() } else { Vec::new() },
            }
        });
        let name = |site: Option<u32>| {
            site.map_or("(waiting for outside events)".into(), |it| {
                Arc::clone(&graph.sites[it as usize])
            })
        };
        let (_, largest) = outcomes.last_key_value().expect("one processor is always simulated");
        Ok(Self {
            name: graph.name.clone(),
            machine: machine.model.name(),
            work_ns,
            span_ns: path.span_ns(),
            parallelism: ratio(work_ns, path.span_ns()),
            runs: runs.collect(),
            limit: limit(graph, machine, &path, largest)?,
            critical_path: path
                .0
                .iter()
                .map(|&(site, ns)| PathPart { site: name(site), ns })
                .collect(),
            sparks: spark_sizes(graph),
        })
    }
}

fn ratio(one: u64, other: u64) -> f64 {
    one as f64 / other.max(1) as f64
}

fn utilisation(work_ns: u64, outcome: &Outcome) -> f64 {
    (ratio(work_ns, outcome.elapsed / 1000) / outcome.processors.len() as f64).min(1.0)
}

/// Tries the run again without what might be to blame.
fn limit(
    graph: &Graph,
    machine: &Machine,
    path: &CriticalPath,
    outcome: &Outcome,
) -> Result<Limit, GraphError> {
    let (count, work_ns, span_ns) = (outcome.processors.len(), graph.work_ns(), path.span_ns());
    let gain_with = |changed: Machine| {
        let (changed, ()) = simulate(graph, &changed, count as u32, ())?;
        let is_gain = (changed.elapsed as f64) < outcome.elapsed as f64 * WORTH_BLAMING;
        Ok(is_gain.then(|| time(changed.elapsed / 1000)))
    };
    let with_costs = |costs| gain_with(Machine { costs, ..machine.clone() });
    let (used, is_light) = (utilisation(work_ns, outcome), machine.model == Model::Light);
    let on = format!("On {count} processor{}", if count == 1 { "" } else { "s" });
    let best_ns = span_ns.max(work_ns / count as u64);
    let outside_ns = path.0.iter().find(|(site, _)| site.is_none()).map_or(0, |&(_, ns)| ns);
    let (kind, message) = if used >= WELL_USED && !is_light {
        (
            "none",
            format!(
                "{on} nothing limits it yet: {} of the time is the program's own work.",
                percent(used)
            ),
        )
    } else if outside_ns > outcome.elapsed / 2000 {
        let share = percent(ratio(outside_ns, span_ns));
        (
            "outside",
            format!(
                "Timers or input set the pace: {share} of the critical path waits for events from outside."
            ),
        )
    } else if machine.migration == Migration::Never
        && let Some(would) =
            gain_with(Machine { migration: Migration::AfterSparks, ..machine.clone() })?
    {
        (
            "migration",
            format!(
                "{on} tasks stay where they were spawned: with --migrate after-sparks it would take {would}."
            ),
        )
    } else if machine.model.is_distributed()
        && let Some(would) = with_costs(Costs {
            packet: 0,
            pack: 0,
            tidy: 0,
            unpack: 0,
            ..machine.costs.with_latency(0)
        })?
    {
        ("latency", format!("{on} latency is the limit: with free messages it would take {would}."))
    } else if !is_light && let Some(would) = with_costs(Costs::default())? {
        let advice = "so make fewer and larger sparks or tasks";
        (
            "grain",
            format!(
                "{on} the grain is too fine: without the costs of scheduling it would take {would}, {advice}."
            ),
        )
    } else if machine.cutoff_ns > 0
        && let Some(would) = gain_with(Machine { cutoff_ns: 0, ..machine.clone() })?
    {
        (
            "parallelism",
            format!(
                "{on} the cut-off leaves too little parallelism: without it the run would take {would}."
            ),
        )
    } else if (best_ns as f64) < (outcome.elapsed / 1000) as f64 * WORTH_BLAMING {
        let why = "processors stand idle or wait while sparks are dropped or taken late";
        (
            "order",
            format!(
                "{on} the order of scheduling is the limit: {} may be possible, but {why}.",
                time(best_ns)
            ),
        )
    } else {
        let worst = path.0.iter().find_map(|&(site, ns)| Some((&graph.sites[site? as usize], ns)));
        let at = worst.map(|(site, ns)| {
            format!(", and {} of that is at {site}", percent(ratio(ns, span_ns)))
        });
        let (span, work) = (time(span_ns), time(work_ns));
        let lead = if is_light {
            "Only the program's own parallelism limits it".to_owned()
        } else {
            format!("{on} there is too little parallelism")
        };
        (
            "parallelism",
            format!(
                "{lead}: {span} of the {work} of work must run in order{}.",
                at.unwrap_or_default()
            ),
        )
    };
    Ok(Limit { kind, message })
}

fn spark_sizes(graph: &Graph) -> Vec<SparkSizes> {
    let mut by_site = BTreeMap::<u32, (Vec<u64>, u64, u64)>::new();
    for step in &graph.steps {
        if let Op::Spark(body) = step.then {
            let body = graph.body(body);
            let (sizes, unused, _) = by_site.entry(body.site).or_default();
            if body.first < body.end { sizes.push(body.size_ns) } else { *unused += 1 }
        }
    }
    graph
        .folds
        .iter()
        .for_each(|fold| by_site.entry(fold.site).or_default().2 += u64::from(fold.joins));
    let mut sites =
        Vec::from_iter(by_site.into_iter().map(|(site, (mut sizes, unused, folded))| {
            sizes.sort_unstable();
            SparkSizes {
                site: Arc::clone(&graph.sites[site as usize]),
                sparks: sizes.len() as u64 + unused + folded,
                folded,
                median_ns: sizes.get(sizes.len() / 2).copied(),
                max_ns: sizes.last().copied(),
            }
        }));
    sites.sort_by_key(|site| Reverse(site.sparks));
    sites
}
