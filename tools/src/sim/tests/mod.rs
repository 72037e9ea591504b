//! The simulator on graphs that are written by hand, drawn at random, and traced from real runs.

mod cases;
mod laws;
mod traces;

use super::graph::{BodyId, BodyKind, BodyStep, Graph, Op};
use super::outcome::Outcome;
use super::{Costs, Machine, Model, engine};

/// Builds graphs in which every body is a list of nanoseconds of work, each with what follows it.
struct Sketch(Graph);

impl Sketch {
    fn new() -> Self {
        Self(Graph { sites: vec!["here".into()], ..Graph::default() })
    }

    fn body(&mut self, kind: BodyKind, steps: &[(u32, Op)]) -> BodyId {
        let body = self.0.add_body(kind, 0);
        let step = |&(work_ns, then): &(u32, Op)| BodyStep { work_ns, site: 0, then };
        self.0.fill(body, &Vec::from_iter(steps.iter().map(step)));
        body
    }

    fn leaf(&mut self, kind: BodyKind, work_ns: u32) -> BodyId {
        self.body(kind, &[(work_ns, Op::Nothing)])
    }

    fn run_by(mut self, steps: &[(u32, Op)]) -> Graph {
        let root = self.body(BodyKind::Task, steps);
        self.0.roots.push(root);
        self.0.insist_on_speculation();
        self.0
    }
}

/// The model with no costs and no data.
fn free(model: Model) -> Machine {
    let preset = Machine::preset(model, &Graph::default());
    Machine { costs: Costs::default(), input_size: 0, result_size: 0, ..preset }
}

fn run(graph: &Graph, machine: &Machine, processors: u32) -> Outcome {
    engine::simulate(graph, machine, processors, ()).unwrap().0
}
