//! The answer: how long the program would take on each number of processors, and what limits it.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde::Serialize;

use super::bottleneck::{Analysis, Bottleneck};
use super::critical::CriticalPath;
use super::engine::simulate;
use super::graph::{Graph, GraphError, Op};
use super::machine::{Machine, Model};
use super::outcome::{ProcessorTotals, Statistics, ratio};

/// What a simulation found. Its JSON is documented in `docs/simulator.md`.
#[derive(Clone, Debug, Serialize)]
#[allow(missing_docs, reason = "the page on the simulator has the keys")]
pub struct Prediction {
    pub name: String,
    pub machine: &'static str,
    pub work_ns: u64,
    pub span_ns: u64,
    pub parallelism: f64,
    pub runs: Vec<SimulatedRun>,
    pub critical_path: Vec<PathPart>,
    pub sparks: Vec<SparkSizes>,
    pub limit: Bottleneck,
}

/// One number of processors.
#[derive(Clone, Debug, Serialize)]
#[allow(missing_docs, reason = "the page on the simulator has the keys")]
pub struct SimulatedRun {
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
            if machine.model == Model::Light { work_ns } else { outcomes[&1].elapsed_ns() };
        let runs = counts.iter().map(|&processors| {
            let outcome = &outcomes[&effective(processors)];
            let elapsed_ns = outcome.elapsed_ns();
            SimulatedRun {
                processors,
                elapsed_ns,
                speedup: ratio(alone_ns, elapsed_ns),
                utilisation: outcome.utilisation(work_ns),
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
            limit: Analysis { graph, machine, path: &path, outcome: largest }.limit()?,
            critical_path: path
                .0
                .iter()
                .map(|&(site, ns)| PathPart { site: name(site), ns })
                .collect(),
            sparks: spark_sizes(graph),
        })
    }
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
