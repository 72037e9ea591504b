//! The list as text or JSON.

use std::thread;
use std::time::{Duration, Instant};

use serde_json::json;
use sparktop_model::units::{bytes, count, or_absent, percent, printable};
use sparktop_tools::machine::{Machine, ProcessRow};

use super::FIRST_INTERVAL;
use crate::cli::{Format, Options};
use crate::console::{Console, unless_stopped};
use crate::error::Error;
use crate::fail_on::FailOn;

/// For so long those that give cause are looked into.
const CHECKUP: Duration = Duration::from_millis(2500);

pub fn run(
    mut machine: Machine,
    format: Format,
    options: &Options,
    console: &Console,
) -> Result<(), Error> {
    let (began, duration) = (Instant::now(), options.duration);
    let listing = unless_stopped(console, move || {
        machine.read(None);
        // The time spent waiting for a CPU is read only of those that have been seen to run.
        let mut has_rates = false;
        loop {
            thread::sleep(FIRST_INTERVAL);
            let listing = machine.read(None);
            let wanted = duration.or(machine.is_checking().then_some(CHECKUP)).unwrap_or_default();
            if std::mem::replace(&mut has_rates, true) && began.elapsed() >= wanted {
                return Ok(listing);
            }
        }
    })?;
    let Some(listing) = listing else { return Ok(()) };
    listing.refusal.map_or(Ok(()), |why| Err(Error::Failed(why)))?;
    if format == Format::Text {
        console.print(line(
            [
                "PID",
                "RUNTIME",
                "CPU",
                "WAIT",
                "THROTTLED",
                "BUSY",
                "TASKS",
                "MEMORY",
                "NAME",
                "FINDING",
            ]
            .map(String::from),
        ));
    }
    let mut fail_on = FailOn::new(&options.fail_on);
    for row in &listing.rows {
        row.worst_finding().into_iter().for_each(|it| fail_on.weigh(std::slice::from_ref(it)));
        console.print(if format == Format::Json {
            as_json(row)
        } else {
            console.look.text(line(cells(row)))
        });
    }
    fail_on.outcome()
}

fn line(
    [pid, runtime, cpu, waiting, throttled, busy, tasks, memory, name, finding]: [String; 10],
) -> String {
    let line = format!(
        "{pid:>7} {runtime:<8} {cpu:>5} {waiting:>5} {throttled:>9} {busy:>5} {tasks:>5} {memory:>7} {name:<15} {finding}"
    );
    line.trim_end().to_owned()
}

fn cells(row: &ProcessRow) -> [String; 10] {
    let checked = row.checked.clone().unwrap_or_default();
    let unseen = checked.unseen.map(|_| "(not all of it can be read)".to_owned());
    [
        row.pid.to_string(),
        or_absent(row.runtime, str::to_owned),
        or_absent(row.cpu, percent),
        or_absent(row.waiting, percent),
        or_absent(row.throttled, percent),
        or_absent(checked.workers, |(busy, all)| format!("{busy}/{all}")),
        or_absent(checked.tasks, count),
        bytes(row.rss_bytes),
        printable(&row.name),
        printable(&row.finding_in_brief().or(unseen).unwrap_or_default()),
    ]
}

fn as_json(row: &ProcessRow) -> String {
    let checked = row.checked.clone().unwrap_or_default();
    json!({
        "pid": row.pid,
        "parent": row.parent,
        "name": row.name,
        "command": row.command,
        "user": row.user,
        "state": row.state,
        "runtime": row.runtime,
        "threads": row.threads,
        "rss_bytes": row.rss_bytes,
        "cpu_ns": row.cpu_ns,
        "cpu": row.cpu,
        "waiting": row.waiting,
        "throttled": row.throttled,
        "checked": row.checked.is_some(),
        "busy_workers": checked.workers.map(|it| it.0),
        "workers": checked.workers.map(|it| it.1),
        "tasks": checked.tasks,
        "finding": checked.finding,
        "unseen": checked.unseen,
    })
    .to_string()
}
