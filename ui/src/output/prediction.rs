//! What `simulate` prints as text.

use sparktop_model::units::{count, or_absent, percent, printable, time};
use sparktop_tools::sim::{Model, Prediction, SimulatedRun, Statistics};

const MOST_SITES: usize = 8;
const BAR_WIDTH: usize = 32;

pub fn text(prediction: &Prediction, model: Model, has_statistics: bool) -> String {
    let Prediction { name, machine, work_ns, span_ns, parallelism, .. } = prediction;
    let heading = format!(
        "sparktop simulation: {} · machine {machine}\nwork {} · span {} · parallelism {parallelism:.1}",
        printable(name),
        time(*work_ns),
        time(*span_ns),
    );
    let caveat = match model {
        Model::Shared => {
            "Memory bandwidth, caches and locks are not modelled.\n\
             A wait for a CPU in the traced run counts as work, so trace on a quiet machine."
        }
        Model::Light => "The light machine takes as many processors as it wants, whatever -p says.",
        Model::GranSim | Model::Gum => {
            "A trace knows no data sizes: --input-size and --result-size set them."
        }
    };
    let mut parts = vec![heading, runs(&prediction.runs, model), critical_path(prediction)];
    parts.extend((!prediction.sparks.is_empty()).then(|| sparks(prediction)));
    if has_statistics {
        parts.push(statistics(&prediction.runs));
        parts.extend(prediction.runs.iter().max_by_key(|run| run.processors).map(processors));
    }
    parts.push(format!("{}\n{caveat}", printable(&prediction.limit.message)));
    parts.join("\n\n")
}

fn table(header: String, rows: impl Iterator<Item = String>) -> String {
    Vec::from_iter([header].into_iter().chain(rows)).join("\n")
}

fn runs(mut runs: &[SimulatedRun], model: Model) -> String {
    if model == Model::Light {
        runs = &runs[..1];
    }
    let best = runs.iter().map(|run| run.speedup).fold(1.0, f64::max);
    let row = |run: &SimulatedRun| {
        let bar = "█".repeat(((run.speedup / best * BAR_WIDTH as f64).round() as usize).max(1));
        let processors =
            if model == Model::Light { "any".into() } else { run.processors.to_string() };
        let (elapsed, used) = (time(run.elapsed_ns), percent(run.utilisation));
        format!("{:>10} {elapsed:>9} {:>9.2} {used:>12}  {bar}", processors, run.speedup)
    };
    table("processors      time  speed-up  utilisation".to_owned(), runs.iter().map(row))
}

fn critical_path(prediction: &Prediction) -> String {
    let rows = prediction.critical_path.iter().take(MOST_SITES).map(|part| {
        let share = percent(part.ns as f64 / prediction.span_ns as f64);
        format!("{:>10} {share:>9}  {}", time(part.ns), printable(&part.site))
    });
    table("  critical     share  site".to_owned(), rows)
}

fn sparks(prediction: &Prediction) -> String {
    let rows = prediction.sparks.iter().take(MOST_SITES).map(|site| {
        let [median, largest] = [site.median_ns, site.max_ns].map(|ns| or_absent(ns, time));
        let (all, tiny) = (count(site.sparks), count(site.folded));
        format!("{all:>10} {tiny:>9} {median:>12} {largest:>9}  {}", printable(&site.site))
    });
    table("    sparks      tiny  median size   largest  site".to_owned(), rows)
}

fn statistics(runs: &[SimulatedRun]) -> String {
    type Figure = (&'static str, fn(&Statistics) -> u64);
    const FIGURES: [Figure; 9] = [
        ("stolen sparks", |it| it.steals),
        ("withered sparks", |it| it.withered),
        ("migrations", |it| it.migrations),
        ("fishes", |it| it.fishes),
        ("fetches", |it| it.fetches),
        ("packets", |it| it.packets),
        ("blocks", |it| it.blocks),
        ("blocking queues", |it| it.blocking_queues),
        ("longest of those", |it| it.longest_blocking_queue),
    ];
    let row = |title: &str, cell: &dyn Fn(&SimulatedRun) -> String| {
        format!(
            "{title:<16}{}",
            String::from_iter(runs.iter().map(|run| format!("{:>8}", cell(run))))
        )
    };
    let rows =
        FIGURES.iter().map(|(title, figure)| row(title, &|run| count(figure(&run.statistics))));
    table(row("processors", &|run| run.processors.to_string()), rows)
}

fn processors(run: &SimulatedRun) -> String {
    let rows = run.by_processor.iter().enumerate().map(|(number, it)| {
        let sparks = &it.sparks;
        let counts =
            [it.threads, sparks.created, sparks.converted, sparks.pruned + sparks.overflowed];
        let counts = String::from_iter(counts.map(|value| format!("{:>10}", count(value))));
        format!("{number:>10}{:>10}{counts}", time(it.work_ns))
    });
    table(" processor      work   threads    sparks converted   dropped".to_owned(), rows)
}
