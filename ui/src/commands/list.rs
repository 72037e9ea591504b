//! `list`: the programs that publish.

use serde_json::json;
use sparktop_model::catalogue::Gauge;
use sparktop_model::units;
use sparktop_model::units::{or_absent, printable};
use sparktop_tools::sources::socket::{Program, Survey};

use crate::cli::Format;
use crate::console::Console;

pub fn run(format: Option<Format>, verbose: bool, console: &Console) {
    let survey = Survey::of_machine();
    if format == Some(Format::Json) {
        survey.programs.iter().for_each(|program| console.print(as_json(program)));
    } else if !survey.programs.is_empty() {
        console.print(row(
            ["PID", "ID", "RUNTIME", "PROCESSORS", "TASKS", "UP", "NAME"].map(String::from)
        ));
        survey.programs.iter().for_each(|it| console.print(console.look.text(row(cells(it)))));
    }
    if survey.programs.is_empty() {
        console.report("sparktop: no program publishes".to_owned());
    }
    if verbose || survey.programs.is_empty() {
        for folder in &survey.looked_in {
            console.report(printable(&format!("sparktop: looked in {}", folder.display())));
        }
    }
    for (path, reason) in &survey.refusals {
        console.report(printable(&format!("sparktop: cannot use {}: {reason}", path.display())));
    }
}

/// The name comes last, because it may hold spaces.
fn row([pid, id, runtime, processors, tasks, up, name]: [String; 7]) -> String {
    format!("{pid:>7}  {id:<16}  {runtime:<8}  {processors:>10}  {tasks:>5}  {up:>7}  {name}")
}

fn cells(program: &Program) -> [String; 7] {
    let frame = program.frame.as_ref();
    [
        or_absent(program.pid, |pid| pid.to_string()),
        or_absent(program.id(), printable),
        or_absent(frame, |frame| printable(frame.source.runtime.name())),
        or_absent(frame, |frame| frame.processors.len().to_string()),
        or_absent(frame.and_then(|frame| frame.gauges.get(Gauge::TasksAlive)), units::count),
        or_absent(frame, |frame| units::time(frame.elapsed_ns)),
        program.name().map_or("(does not answer; stopped?)".to_owned(), printable),
    ]
}

fn as_json(program: &Program) -> String {
    let frame = program.frame.as_ref();
    json!({
        "pid": program.pid,
        "id": program.id(),
        "name": program.name(),
        "runtime": frame.map(|frame| &frame.source.runtime),
        "processors": frame.map(|frame| frame.processors.len()),
        "elapsed_ns": frame.map(|frame| frame.elapsed_ns),
        "socket": program.socket.to_string_lossy(),
    })
    .to_string()
}
