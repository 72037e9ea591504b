//! `workloads`: the list of what `watch` can run.

use serde_json::json;
use sparktop_workloads::{WORKLOADS, Workload};

use crate::cli::Format;
use crate::console::Console;

const ADVICE: &str =
    "Run one with `sparktop watch WORKLOAD`. `sparktop watch WORKLOAD --help` has its options.";

pub fn list(format: Option<Format>, console: &Console) {
    if format == Some(Format::Json) {
        WORKLOADS.iter().for_each(|workload| console.print(as_json(workload)));
        return;
    }
    let width = WORKLOADS.iter().map(|workload| workload.name.len()).max().unwrap_or(0);
    for Workload { name, about, .. } in WORKLOADS {
        console.print(console.look.text(format!("{name:width$}  {about}")));
    }
    console.print(format!("\n{ADVICE}"));
}

fn as_json(workload: &Workload) -> String {
    let settings = workload.settings.iter().map(|setting| {
        json!({
            "name": setting.name,
            "help": setting.help,
            "default": setting.default,
            "min": setting.accepted.start(),
            "max": setting.accepted.end(),
        })
    });
    let Workload { name, about, round, .. } = workload;
    json!({ "name": name, "about": about, "round": round, "settings": Vec::from_iter(settings) })
        .to_string()
}
